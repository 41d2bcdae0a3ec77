"""A result's arrays by name. Nothing is copied, and nothing is prepared before it is asked for."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from numpy.typing import NDArray

from . import _native

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.figure import Figure


class Variables(Mapping[str, Any]):
    """Arrays by name. The name of a model's array gives all its elements, along a new first axis."""

    __slots__ = ("_array", "_names", "_shape")

    def __init__(self, names: list[str], array: Any, shape: tuple[int, ...]) -> None:
        """`array` ends with the axes [name, run], and `shape` is what the runs form."""
        self._names = {name: row for row, name in enumerate(names)} if array is not None else {}
        self._array, self._shape = array, shape

    def __getitem__(self, name: str) -> Any:
        names = self._names
        values = self._array[..., names[name], :] if name in names else self._elements(name)
        return values if len(self._shape) == 1 else values.reshape((*values.shape[:-1], *self._shape))

    def _elements(self, name: str) -> Any:
        rows = [i for known, i in self._names.items() if known.startswith(f"{name}[") and known[-1] == "]"]
        if not rows:
            import difflib

            near = difflib.get_close_matches(str(name), list(self._names), 1)
            hint = f"did you mean `{near[0]}`?" if near else f"there are {list(self._names)[:20]}"
            raise KeyError(f"there is no `{name}`; {hint}")
        adjacent = rows[-1] - rows[0] + 1 == len(rows)
        return self._array[..., slice(rows[0], rows[-1] + 1) if adjacent else rows, :].swapaxes(0, -2)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<arrays {', '.join(self._names)}>"


class Result:
    """What a solve returns.

    The runs form the last axes of every array, in `shape`: one axis for each sweep, and one for the rows of a
    table or for `runs`. If the inputs were on a GPU, the arrays are too, and of the inputs' kind.
    """

    def __init__(self, native: _native.Result, from_dlpack: Callable[[Any], Any] | None = None) -> None:
        self._native, self._from_dlpack = native, from_dlpack

    @property
    def runs(self) -> int:
        """How many were solved; `reduce` and `keep_best` keep fewer."""
        return self._native.runs

    @property
    def failed(self) -> int:
        return self._native.failed

    @property
    def method(self) -> str:
        return self._native.method

    @property
    def device(self) -> str:
        return self._native.device

    @property
    def timing(self) -> dict[str, float]:
        return self._native.timing

    @property
    def axes(self) -> list[tuple[str, int]]:
        """The name and size of each axis that the runs form. One that is no sweep is called "run"."""
        native = self._native
        grid = native.grid
        return (
            grid
            if len(grid) > 0 and native.run_numbers is None and native.kept_runs
            else [("run", native.kept_runs)]
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple([size for _, size in self.axes])

    @property
    def final(self) -> Variables:
        """The states and other saved names at the end: [run]."""
        return Variables(self._native.final_names, self._by_run(self._native.final), self.shape)

    @property
    def series(self) -> Variables:
        """[time, run]"""
        return Variables(self._native.series_names, self._by_run(self._native.series), self.shape)

    @property
    def summaries(self) -> Variables:
        """[run], or [window, run] with `summary_every`."""
        array, names = self._by_run(self._native.summaries), self._native.summaries_names
        single = array is not None and names and self._native.window_ends is None
        return Variables(names, array[0] if single else array, self.shape)

    @property
    def varied(self) -> Variables:
        """What was swept, tabulated or sampled: [run]. An initial value is called `x(0)`."""
        return Variables(self._native.varied_names, self._by_run(self._native.varied), self.shape)

    @property
    def times(self) -> NDArray[np.float64]:
        """Of the series. Where the runs start recording at different times, they count from that start."""
        times: NDArray[np.float64] = self._native.times
        return times

    @property
    def window_ends(self) -> NDArray[np.float64] | None:
        ends: NDArray[np.float64] | None = self._native.window_ends
        return ends

    @property
    def steps(self) -> Any:
        return self._per_run(self._native.steps)

    @property
    def reached(self) -> Any:
        """The time at which each run ended."""
        return self._per_run(self._native.reached)

    @property
    def ok(self) -> Any:
        """Whether each run finished or was stopped by an event."""
        return self._per_run(self._native.status) <= _native.status_names.index("stopped")

    @cached_property
    def status(self) -> NDArray[np.str_]:
        """For each run "ok", "stopped" or the name of its failure. Always in host memory."""
        status: NDArray[np.str_] = np.array(_native.status_names)[
            self._per_run(self._native.status_on_host())
        ]
        return status

    @property
    def run_numbers(self) -> NDArray[np.int64]:
        """Of the runs that the arrays hold; with `keep_best`, the best first."""
        numbers = self._native.run_numbers
        return (
            np.arange(self._native.kept_runs).reshape(self.shape) if numbers is None else np.asarray(numbers)
        )

    @cached_property
    def reduced(self) -> dict[str, dict[str, Any]]:
        """`reduced[name][statistic]`: [time] for a series, [window] with `summary_every`, else a number."""
        native = self._native
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(native.reduced_names):
            rows.setdefault(name, []).append(row)
        listed = native.series_names if native.window_ends is None else rows
        return {
            name: dict(zip(native.statistics, native.reduced[at if name in listed else at[0]].T, strict=True))
            for name, at in rows.items()
        }

    @property
    def quantile_rank_error(self) -> float:
        """A bound on how far the rank of any reduced quantile is off, as a fraction of the runs."""
        return self._native.quantile_rank_error

    @cached_property
    def events(self) -> dict[str, NDArray[Any]]:
        """With `log_events`: the columns run, event, t and the states, with an entry for each firing."""
        host = self.on_host()
        log, counts = host._by_run(host._native.event_log), host._by_run(host._native.event_counts)
        if log is None:
            raise _native.Error("the result has no events; solve with log_events=True")
        run, slot = np.nonzero(np.arange(len(log)) < counts[:, None])
        event, t, *states = log[slot, :, run].T
        names = np.array(self._native.event_names)[event.astype(int)]
        return {
            "run": self.run_numbers.ravel()[run],
            "event": names,
            "t": t,
            **dict(zip(self._native.final_names, states, strict=False)),
        }

    def on_host(self) -> "Result":
        """This result in NumPy arrays: itself, or a copy if it is on a GPU."""
        return self if self._from_dlpack is None else Result(self._native.on_host())

    def to_xarray(self) -> "xarray.Dataset":
        """All arrays, with the sweeps as coordinates. The series of x is `x`, its final value `x.final`."""
        from ._frames import to_xarray

        return to_xarray(self.on_host())

    def to_pandas(self, table: str | None = None) -> "pandas.DataFrame":
        """The table "final", "series", "summaries", "events" or "reduced", as `oderun --print` has it."""
        from ._frames import to_pandas

        return to_pandas(self.on_host(), table or self._native.main_table())

    def to_csv(self, table: str, file: str | os.PathLike[str] | TextIO) -> None:
        """Writes one of those tables in round-trip precision."""
        if isinstance(file, (str, os.PathLike)):
            self._require(table)
            with Path(file).open("w", encoding="utf-8") as opened:
                self.to_csv(table, opened)
        else:
            self.on_host()._native.write_csv(table, file.write)

    def plot(self, *names: str) -> "Figure":
        """Draws the picture that suits this result, of the given names or of the first few."""
        from ._plot import plot

        return plot(self.on_host(), names)

    def _require(self, table: str) -> None:
        arrays = {
            "events": "event_log",
            **{name: name for name in ("final", "series", "summaries", "reduced")},
        }
        if table not in arrays or getattr(self._native, arrays[table]) is None:
            raise _native.Error(f"the result has no table `{table}`")

    def _by_run(self, padded: Any) -> Any:
        if padded is None:
            return None
        if self._from_dlpack is not None and not isinstance(padded, np.ndarray):
            padded = self._from_dlpack(padded)
        runs = self._native.kept_runs
        return padded if padded.shape[-1] == runs else padded[..., :runs]

    def _per_run(self, padded: Any) -> Any:
        if padded is None:
            raise _native.Error("this reduced result keeps nothing about single runs")
        return self._by_run(padded).reshape(self.shape)

    def __repr__(self) -> str:
        head = f"<odec.Result: {self.runs} runs, {self.failed} failed, {self.method} on {self.device}>"
        return head if self._from_dlpack is not None else f"{head}\n{self._native.preview().rstrip()}"


def open(folder: str | os.PathLike[str]) -> Result:
    """A result folder, mapped into memory."""
    return Result(_native.open_result(folder))
