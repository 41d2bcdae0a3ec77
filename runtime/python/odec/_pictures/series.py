"""Values over time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._arrays import ResultArrays
from .scales import CURVES, FAILED, failed_label, is_logarithmic, note_left_out, run_colours, some, time_label


def over_time(result: ResultArrays, axes: Axes, name: str, values: Any, times: Any) -> None:
    values = values.reshape(len(times), -1)
    axes.set(xlabel=time_label(result), ylabel=name, xscale="log" if is_logarithmic(times) else "linear")
    if values.shape[1] <= CURVES:
        _curves(result, axes, values, times)
        return
    runs = some(values.shape[1], max(1000, 10_000_000 // len(times)))
    sample = values[:, runs[result.ok.ravel()[runs]]]
    reached = np.isfinite(sample).any(axis=1)
    if reached.any():
        low, lower, median, upper, high = np.nanquantile(
            sample[reached], [0.05, 0.25, 0.5, 0.75, 0.95], axis=1
        )
        axes.fill_between(times[reached], low, high, color="C0", alpha=0.2, lw=0, label="5% to 95%")
        axes.fill_between(times[reached], lower, upper, color="C0", alpha=0.35, lw=0, label="25% to 75%")
        axes.plot(times[reached], median, color="C0", label="median")
    note_left_out(result, axes)


def _curves(result: ResultArrays, axes: Axes, values: Any, times: Any) -> None:
    shades = run_colours(result, axes)
    label: str | None = failed_label(result)
    for curve, shade, ok in zip(values.T, shades, result.ok.ravel(), strict=True):
        axes.plot(times, curve, color=shade, lw=1.2, marker="o" if len(times) == 1 else None)
        if not ok:
            last = np.flatnonzero(np.isfinite(curve))[-1:]
            axes.plot(times[last], curve[last], "x", color=FAILED, label=label)
            label = None


def statistics(result: ResultArrays, axes: Axes, name: str, values: dict[str, Any]) -> None:
    note_left_out(result, axes)
    # The count has a scale of its own.
    values = {statistic: line for statistic, line in values.items() if statistic != "count"} or values
    if np.size(next(iter(values.values()))) == 1:
        axes.plot(np.ravel(list(values.values())), list(values), "o")
        axes.set_xlabel(name)
        return
    times: Any = result.times if name in result._native.series_names else result.window_ends
    axes.set(xlabel=time_label(result), ylabel=name, xscale="log" if is_logarithmic(times) else "linear")
    left = dict(values)
    if "mean" in left and "std" in left:
        mean, spread = left["mean"], left.pop("std")
        axes.fill_between(
            times, mean - spread, mean + spread, color="C1", alpha=0.2, lw=0, label="mean ± std"
        )
    ordered = sorted(set(left) - {"mean", "std"}, key=lambda key: (np.nansum(left[key]), key))
    for depth in range(len(ordered) // 2):
        low, high, alpha = ordered[depth], ordered[-1 - depth], min(0.2 + 0.15 * depth, 1)
        axes.fill_between(
            times, left.pop(low), left.pop(high), color="C0", alpha=alpha, lw=0, label=f"{low} to {high}"
        )
    for statistic, line in left.items():
        axes.plot(times, line, color="C1" if statistic in ("mean", "std") else "C0", label=statistic)
