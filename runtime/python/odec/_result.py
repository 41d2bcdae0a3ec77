"""What a solve returns: its arrays, and their tables and pictures."""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from numpy.typing import NDArray

from . import _frames, _native
from ._arrays import ResultArrays, missing
from ._display import html_table, shortened

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.figure import Figure


class Result(ResultArrays):
    """What a solve returns.

    The runs form the last axes of every array, in `shape`: one axis for each sweep, and one for the rows of a
    table or for `runs`. If the inputs were on a GPU, the arrays are too, and of the inputs' kind.
    """

    def __getitem__(self, name: str) -> Any:
        """From the first of `series`, `summaries`, `reduced`, `final` and `varied` that has the name.

        "t" is the times of the series, or without one the time at which each run ended.
        """
        if name == "t":
            return self.times if len(self.times) else self.reached
        for table in self._tables().values():
            if name in table:
                return table[name]
        raise missing(name, list(self))

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for table in (["t"], *self._tables().values()) for name in table))

    def __contains__(self, name: object) -> bool:
        return name == "t" or any(name in table for table in self._tables().values())

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def _tables(self) -> dict[str, Mapping[str, Any]]:
        return {name: getattr(self, name) for name in ("series", "summaries", "reduced", "final", "varied")}

    @cached_property
    def events(self) -> dict[str, NDArray[Any]]:
        """With `log_events`: the columns run, event, t and the states, with an entry for each firing."""
        if not self._native.has_table("events"):
            raise _native.Error("the result has no events; solve with log_events=True")
        return self._columns("events")

    @cached_property
    def observations(self) -> dict[str, NDArray[Any]]:
        """The columns run, id, t, the saved names and the data, with an entry for each run's each row."""
        if not self._native.has_table("observations"):
            raise _native.Error(
                "the result has no observations; solve with observe or records, and predict=True"
            )
        return self._columns("observations")

    def _columns(self, table: str) -> dict[str, NDArray[Any]]:
        columns = self.on_host()._native.table_columns(table)
        return {column.heading: _frames.column_values(column) for column in columns}

    def on_host(self) -> "Result":
        """This result in NumPy arrays: itself, or a copy if it is on a GPU."""
        return self if self._from_dlpack is None else Result(self._native.on_host())

    def to_xarray(self) -> "xarray.Dataset":
        """All arrays, with the sweeps as coordinates. The series of x is `x`, its final value `x.final`."""
        return _frames.to_xarray(self.on_host())

    def to_pandas(self, table: str | None = None) -> "pandas.DataFrame":
        """One of the tables of `oderun --print`, such as "final", "series" or "observations"."""
        return _frames.to_pandas(self.on_host()._native, table or self._native.main_table())

    def to_csv(self, table: str, file: str | os.PathLike[str] | TextIO) -> None:
        """Writes one of those tables in round-trip precision."""
        if not self._native.has_table(table):
            raise _native.Error(f"the result has no table `{table}`")
        if isinstance(file, (str, os.PathLike)):
            with Path(file).open("w", encoding="utf-8") as opened:
                self.to_csv(table, opened)
        else:
            self.on_host()._native.write_csv(table, file.write)

    def plot(
        self,
        *names: str,
        kind: str | None = None,
        against: str | None = None,
        event: str | None = None,
        run: int | None = None,
        time: float | None = None,
    ) -> "Figure":
        """Draws the picture that suits this result, of the given names or of the first few.

        Args:
            kind: "bifurcation", "fit", "phase" or "section", in place of what suits each name.
            against: the name on the horizontal axis, by default the one value that varies.
            event: draws the states at the firings of this event.
            run: the run whose array is drawn, by default the first that did not fail.
            time: draws an array at the nearest saved time.
        """
        # Only now, since it needs Matplotlib.
        from ._plot import Picture

        return Picture(self.on_host(), kind, against, event, run, time).draw(names)

    def __repr__(self) -> str:
        return f"<{self._title()}>\n{self._preview()}".rstrip()

    def _repr_html_(self) -> str:
        rows = [
            ("axes", ", ".join(f"{name}: {size}" for name, size in self._native.grid)),
            (
                "times",
                f"{len(self.times)}, from {self.times[0]:g} to {self.times[-1]:g}" if len(self.times) else "",
            ),
            *((kind, shortened(list(table))) for kind, table in self._tables().items()),
        ]
        return f"{html_table(self._title(), rows)}<pre>{escape(self._preview())}</pre>"

    def _title(self) -> str:
        return f"odec.Result: {self.runs} runs, {self.failed} failed, {self.method} on {self.device}"

    def _preview(self) -> str:
        """Showing a result never copies it from a GPU."""
        return self._native.preview() if self._from_dlpack is None else ""


def open(folder: str | os.PathLike[str]) -> Result:
    """A result folder, mapped into memory."""
    return Result(_native.open_result(folder))
