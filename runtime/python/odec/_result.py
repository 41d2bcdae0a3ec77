"""What a solve returns: its arrays, and their tables and pictures."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from numpy.typing import NDArray

from . import _frames, _native
from ._arrays import ResultArrays

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.figure import Figure


class Result(ResultArrays):
    """What a solve returns.

    The runs form the last axes of every array, in `shape`: one axis for each sweep, and one for the rows of a
    table or for `runs`. If the inputs were on a GPU, the arrays are too, and of the inputs' kind.
    """

    @cached_property
    def events(self) -> dict[str, NDArray[Any]]:
        """With `log_events`: the columns run, event, t and the states, with an entry for each firing."""
        if not self._native.has_table("events"):
            raise _native.Error("the result has no events; solve with log_events=True")
        columns = self.on_host()._native.table_columns("events")
        return {column.heading: _frames.column_values(column) for column in columns}

    def on_host(self) -> "Result":
        """This result in NumPy arrays: itself, or a copy if it is on a GPU."""
        return self if self._from_dlpack is None else Result(self._native.on_host())

    def to_xarray(self) -> "xarray.Dataset":
        """All arrays, with the sweeps as coordinates. The series of x is `x`, its final value `x.final`."""
        return _frames.to_xarray(self.on_host())

    def to_pandas(self, table: str | None = None) -> "pandas.DataFrame":
        """The table "final", "series", "summaries", "events" or "reduced", as `oderun --print` has it."""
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

    def plot(self, *names: str) -> "Figure":
        """Draws the picture that suits this result, of the given names or of the first few."""
        # Only now, since it needs Matplotlib.
        from ._plot import plot

        return plot(self.on_host(), names)

    def __repr__(self) -> str:
        head = f"<odec.Result: {self.runs} runs, {self.failed} failed, {self.method} on {self.device}>"
        return head if self._from_dlpack is not None else f"{head}\n{self._native.preview().rstrip()}"


def open(folder: str | os.PathLike[str]) -> Result:
    """A result folder, mapped into memory."""
    return Result(_native.open_result(folder))
