"""Data against the fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._arrays import ResultArrays

_RUNS = 12  # with more than these, the data are drawn against their predictions
_POINTS = 50_000


def fitted_names(result: ResultArrays, names: Sequence[str]) -> list[str]:
    """The saved name that goes with each column of data. It is empty where that cannot be told."""
    observed, predictions = result._native.observed_names, result.predictions
    derivatives = set(predictions.derivatives().values())
    saved = [name for name in predictions if name not in derivatives]
    if not names and set(observed) <= set(saved):
        return observed
    chosen = list(names) or saved
    return chosen if len(chosen) == len(observed) and set(chosen) <= set(saved) else []


def panels(result: ResultArrays, names: Sequence[str]) -> list[Callable[[Axes], None]]:
    columns = result._native.table_columns("observations")
    data = dict(zip(names, columns[-len(names) :], strict=True))
    if result.runs > _RUNS:
        return [partial(_against_predictions, result, name, column) for name, column in data.items()]
    runs, times = columns[0].values, columns[1 if result.ids is None else 2].values
    return [partial(_over_time, result, run, runs == run, times, data) for run in range(result.runs)]


def _over_time(
    result: ResultArrays, run: int, is_own: Any, times: Any, data: dict[str, Any], axes: Axes
) -> None:
    rows = np.flatnonzero(is_own)[np.argsort(times[is_own], kind="stable")]
    for colour, (name, column) in enumerate(data.items()):
        curve = times[rows], result.predictions[name][rows]
        if name in result.series and not result._native.times_are_relative:
            curve = result.times, result.series[name].reshape(len(result.times), -1)[:, run]
        fit, points = (name, column.heading) if run == 0 else (None, None)
        axes.plot(*curve, color=f"C{colour}", label=fit)
        axes.plot(times[rows], column.values[rows], "o", color=f"C{colour}", markersize=4, label=points)
    axes.set_xlabel("t")
    axes.set_title(f"run {run}" if result.ids is None else f"id {result.ids.flat[run]}", loc="left")


def _against_predictions(result: ResultArrays, name: str, column: Any, axes: Axes) -> None:
    shown = slice(None, None, len(column.values) // _POINTS + 1)
    axes.plot(result.predictions[name][shown], column.values[shown], ".", alpha=0.5)
    ends = [extreme(axes.get_xlim() + axes.get_ylim()) for extreme in (min, max)]
    axes.plot(ends, ends, color="0.4", linewidth=1)
    axes.set(xlabel=f"{name}, predicted", ylabel=column.heading)
