"""A result's arrays by name. Nothing is copied, and nothing is prepared before it is asked for."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native


def missing(name: str, known: list[str]) -> KeyError:
    import difflib

    near = difflib.get_close_matches(str(name), known, 1)
    hint = f"did you mean `{near[0]}`?" if near else f"there are {known[:20]}"
    return KeyError(f"there is no `{name}`; {hint}")


class Variables(Mapping[str, Any]):
    """Arrays by name. The name of a model's array gives all its elements, along new first axes."""

    __slots__ = ("_array", "_groups", "_names", "_shape")

    def __init__(
        self,
        names: list[str],
        groups: Callable[[], list[_native.ColumnGroup]],
        array: Any,
        shape: tuple[int, ...],
    ) -> None:
        """`array` ends with the axes [name, run], and `shape` is what the runs form."""
        self._names = {name: row for row, name in enumerate(names)} if array is not None else {}
        self._groups, self._array, self._shape = groups, array, shape

    def __getitem__(self, name: str) -> Any:
        names = self._names
        values = self._array[..., names[name], :] if name in names else self._elements(name)
        return values if len(self._shape) == 1 else values.reshape((*values.shape[:-1], *self._shape))

    def derivatives(self) -> dict[tuple[str, str], str]:
        """The name of each sensitivity, by the output and by the parameter or state that it is of."""
        names = list(self._names)
        groups = self._groups() if names else []
        return {
            (names[of], by): names[row]
            for name, (output, by) in {g.name: (g.derivative_of, g.by) for g in groups if g.by}.items()
            for of, row in zip(self._rows(output, groups), self._rows(name, groups), strict=True)
        }

    def _rows(self, name: str, groups: list[_native.ColumnGroup]) -> list[int]:
        if name in self._names:
            return [self._names[name]]
        return [row for g in groups if g.name == name for row in range(g.offset, g.offset + g.size)]

    def _elements(self, name: str) -> Any:
        groups = self._groups() if self._names else []
        rows = self._rows(name, groups)
        if not rows:
            raise missing(name, list(self._names))
        adjacent = rows[-1] - rows[0] + 1 == len(rows)
        values = self._array[..., slice(rows[0], rows[-1] + 1) if adjacent else rows, :].swapaxes(0, -2)
        shape = next(group.shape for group in groups if group.name == name)
        is_whole = len(shape) > 1 and math.prod(shape) == len(rows)
        return values.reshape((*shape, *values.shape[1:])) if is_whole else values

    def __contains__(self, name: object) -> bool:
        return name in self._names or (
            bool(self._names) and any(group.name == name for group in self._groups())
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<arrays {', '.join(self._names)}>"


class ResultArrays:
    """The part of a `Result` that data frames and pictures are made from."""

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
        return self._variables("final", self._native.final_names, self._by_run(self._native.final))

    @property
    def series(self) -> Variables:
        """[time, run]"""
        return self._variables("series", self._native.series_names, self._by_run(self._native.series))

    @property
    def summaries(self) -> Variables:
        """[run], or [window, run] with `summary_every`."""
        array, names = self._by_run(self._native.summaries), self._native.summaries_names
        single = array is not None and names and self._native.window_ends is None
        return self._variables("summaries", names, array[0] if single else array)

    @property
    def predictions(self) -> Variables:
        """The saved names at the observations: [row], with the rows of `Result.observations`."""
        native, array = self._native, self._native.predictions
        if array is not None and self._from_dlpack is not None:
            array = self._from_dlpack(array)
        rows = 0 if array is None else array.shape[-1]
        return Variables(native.predictions_names, lambda: native.groups.predictions, array, (rows,))

    @property
    def varied(self) -> Variables:
        """What was swept, tabulated or sampled: [run]. An initial value is called `x(0)`."""
        return self._variables("varied", self._native.varied_names, self._by_run(self._native.varied))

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
    def ids(self) -> NDArray[np.str_] | None:
        """Each run's subject, if a table had a column `id`."""
        ids = np.array(self._native.ids)
        return ids[self.run_numbers // (self.runs // len(ids))] if len(ids) else None

    @property
    def verification(self) -> _native.Verification | None:
        """With `verify`: the error of each output in some of the runs."""
        return self._native.verification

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

    def _axis_values(self, axis: int) -> Any:
        """The values along an axis that is a sweep."""
        index = tuple(slice(None) if other == axis else 0 for other in range(len(self.shape)))
        return self.varied[self.axes[axis][0]][index]

    def _variables(self, table: str, names: list[str], array: Any) -> Variables:
        native = self._native
        return Variables(names, lambda: getattr(native.groups, table), array, self.shape)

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
