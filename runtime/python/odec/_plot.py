"""Chooses a picture for a result, and draws it with one panel for each name."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._arrays import ResultArrays

try:
    from matplotlib import colormaps, colors, pyplot
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("pictures need Matplotlib: pip install matplotlib") from missing

_PANELS = 4
_CURVES = 40  # more runs than this are drawn as bands
_POINTS = 50_000  # of a scatter plot, and runs behind a band
_PIXELS = 1500  # along one axis of a map
_FAILED = "tab:red"

Panel = Callable[[Axes], None]


def plot(result: ResultArrays, names: Sequence[str]) -> Figure:
    panels = _panels(result)
    for name in names:
        if name not in panels:
            raise _native.Error(f"the result has no `{name}` to draw; it has {', '.join(list(panels)[:20])}")
    chosen = list(names) or _default_names(result)[:_PANELS]
    if not chosen:
        raise _native.Error("the result holds nothing to draw")
    columns = 1 if len(chosen) == 1 else 2
    rows = -(-len(chosen) // columns)
    size = (7.0, 4.6) if len(chosen) == 1 else (11.0, 3.8 * rows)
    figure = pyplot.figure(figsize=size, layout="constrained")
    # Names are text, even if they hold dollar signs.
    with pyplot.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        for place, name in enumerate(chosen, 1):
            axes = figure.add_subplot(rows, columns, place)
            panels[name](axes)
            if axes.get_legend_handles_labels()[0]:
                axes.legend(
                    loc="lower right",
                    bbox_to_anchor=(1, 1),
                    ncols=2,
                    fontsize="small",
                    frameon=False,
                    borderaxespad=0,
                )
    return figure


def _default_names(result: ResultArrays) -> list[str]:
    for group in (result.summaries if result.varied else {}, result.reduced, result.series, result.summaries):
        if group:
            return list(group)
    return list(result.final)


def _panels(result: ResultArrays) -> dict[str, Panel]:
    """Where a name is in several tables, the later one wins."""
    panels: dict[str, Panel] = {}

    def add(table: Mapping[str, Any], draw: Callable[..., None], label: str = "{}", **more: Any) -> None:
        panels.update(
            {
                name: partial(draw, result, name=label.format(name), values=table[name], **more)
                for name in table
            }
        )

    add(result.final, _per_run, "final {}")
    add(result.series, _over_time, times=result.times)
    add(result.reduced, _statistics)
    if result.window_ends is None:
        add(result.summaries, _per_run)
    else:
        add(result.summaries, _over_time, times=result.window_ends)
    return panels


def _some(count: int, limit: int = _POINTS) -> Any:
    """Indices of at most `limit` runs, the same every time."""
    return (
        np.arange(count)
        if count <= limit
        else np.sort(np.random.default_rng(0).choice(count, limit, replace=False))
    )


def _is_logarithmic(values: Any) -> bool:
    finite = values[np.isfinite(values)]
    if finite.size < 3 or finite.min() <= 0 or finite.max() < 20 * finite.min():
        return False
    middle = np.median(finite)
    return bool(
        abs(middle - np.sqrt(finite.min() * finite.max())) < abs(middle - (finite.min() + finite.max()) / 2)
    )


def _set_axis(axes: Axes, which: str, name: str, values: Any) -> None:
    axes.set(**{f"{which}label": name, f"{which}scale": "log" if _is_logarithmic(values) else "linear"})


def _colour_bar(axes: Axes, drawn: ScalarMappable, name: str, values: Any) -> None:
    """A few outliers must not take up most of the scale."""
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.01, 0.99]) if finite.size else (0, 0)
    is_cut = low < high and np.ptp(finite) > 3 * (high - low)
    if is_cut:
        drawn.set_clim(low, high)
    axes.figure.colorbar(drawn, ax=axes, label=name, extend="both" if is_cut else "neither")


def _failed_label(result: ResultArrays) -> str:
    return f"{result.failed} failed"


def _over_time(result: ResultArrays, axes: Axes, name: str, values: Any, times: Any) -> None:
    values = values.reshape(len(times), -1)
    axes.set(xlabel="t", ylabel=name, xscale="log" if _is_logarithmic(times) else "linear")
    if values.shape[1] <= _CURVES:
        _curves(result, axes, values, times)
        return
    runs = _some(values.shape[1], max(1000, 10_000_000 // len(times)))
    sample = values[:, runs[result.ok.ravel()[runs]]]
    reached = np.isfinite(sample).any(axis=1)
    if reached.any():
        low, lower, median, upper, high = np.nanquantile(
            sample[reached], [0.05, 0.25, 0.5, 0.75, 0.95], axis=1
        )
        axes.fill_between(times[reached], low, high, color="C0", alpha=0.2, lw=0, label="5% to 95%")
        axes.fill_between(times[reached], lower, upper, color="C0", alpha=0.35, lw=0, label="25% to 75%")
        axes.plot(times[reached], median, color="C0", label="median")
    _note_left_out(result, axes)


def _note_left_out(result: ResultArrays, axes: Axes) -> None:
    if result.failed:
        axes.set_title(f"{_failed_label(result)} and left out", loc="left", color=_FAILED, fontsize="small")


def _curves(result: ResultArrays, axes: Axes, values: Any, times: Any) -> None:
    parameters = _parameters(result)
    shades: list[Any] = [f"C{run % 10}" for run in range(values.shape[1])]
    if len(parameters) == 1:
        ((name, shade),) = parameters.items()
        scale = colors.LogNorm() if _is_logarithmic(shade) else colors.Normalize()
        scale.autoscale(np.ma.masked_invalid(shade))
        shades = list(colormaps["viridis"](scale(shade)))
        axes.figure.colorbar(ScalarMappable(scale, "viridis"), ax=axes, label=name)
    label: str | None = _failed_label(result)
    for curve, shade, ok in zip(values.T, shades, result.ok.ravel(), strict=True):
        axes.plot(times, curve, color=shade, lw=1.2, marker="o" if len(times) == 1 else None)
        if not ok:
            last = np.flatnonzero(np.isfinite(curve))[-1:]
            axes.plot(times[last], curve[last], "x", color=_FAILED, label=label)
            label = None


def _statistics(result: ResultArrays, axes: Axes, name: str, values: dict[str, Any]) -> None:
    _note_left_out(result, axes)
    # The count has a scale of its own.
    values = {statistic: line for statistic, line in values.items() if statistic != "count"} or values
    if np.size(next(iter(values.values()))) == 1:
        axes.plot(np.ravel(list(values.values())), list(values), "o")
        axes.set_xlabel(name)
        return
    times: Any = result.times if name in result._native.series_names else result.window_ends
    axes.set(xlabel="t", ylabel=name, xscale="log" if _is_logarithmic(times) else "linear")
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


def _parameters(result: ResultArrays) -> dict[str, Any]:
    """The varied values that do vary, each with one entry for each run."""
    flat = {name: values.ravel() for name, values in result.varied.items()}
    return {name: values for name, values in flat.items() if (values != values[:1]).any()}


def _per_run(result: ResultArrays, axes: Axes, name: str, values: Any) -> None:
    parameters = _parameters(result)
    long_axes = [axis for axis, size in enumerate(result.shape) if size > 1]
    is_grid = all(result.axes[axis][0] != "run" for axis in long_axes)
    if is_grid and len(long_axes) == 2:
        _map(result, axes, name, values, long_axes)
    elif len(parameters) == 1:
        _against_one(result, axes, name, values.ravel(), parameters, joined=is_grid)
    elif parameters and values.size > 2:
        _against_two(result, axes, name, values.ravel(), parameters)
    else:
        axes.hist(values[np.isfinite(values)], bins=min(60, int(np.sqrt(values.size)) + 1))
        axes.set(xlabel=name, ylabel="runs")
        _note_left_out(result, axes)


def _against_one(
    result: ResultArrays, axes: Axes, name: str, values: Any, parameters: dict[str, Any], joined: bool
) -> None:
    ((parameter, x),) = parameters.items()
    runs = _some(len(x))
    if joined and len(x) <= 200:
        order = np.argsort(x)
        axes.plot(x[order], values[order], marker="o", markersize=3)
    else:
        axes.plot(
            x[runs], values[runs], ".", markersize=min(5, max(0.7, 80 / np.sqrt(len(runs)))), rasterized=True
        )
    failed = x[~result.ok.ravel()]
    if failed.size:
        failed = failed[_some(failed.size)]
        on_axis = axes.get_xaxis_transform()
        axes.plot(
            failed,
            np.full(failed.size, 0.02),
            "|",
            color=_FAILED,
            transform=on_axis,
            label=_failed_label(result),
        )
    _set_axis(axes, "x", parameter, x)
    axes.set_ylabel(name)


def _against_two(
    result: ResultArrays, axes: Axes, name: str, values: Any, parameters: dict[str, Any]
) -> None:
    """Of more than two parameters, those that say most about the values."""
    runs = _some(values.size)
    known = runs[np.isfinite(values[runs])]

    def explained(parameter: str) -> float:
        groups = np.array_split(values[known][np.argsort(parameters[parameter][known])], 10)
        return float(np.var([group.mean() for group in groups])) if known.size >= 10 else 0.0

    first, second = list(parameters) if len(parameters) == 2 else sorted(parameters, key=explained)[:-3:-1]
    x, y = parameters[first], parameters[second]
    size = min(36, max(1.5, 40_000 / len(runs)))
    points = axes.scatter(x[runs], y[runs], c=values[runs], s=size, lw=0, rasterized=True)
    _colour_bar(axes, points, name, values[runs])
    failed = np.flatnonzero(~result.ok.ravel())
    if failed.size:
        failed = failed[_some(failed.size)]
        axes.scatter(
            x[failed], y[failed], marker="x", color=_FAILED, s=size, lw=0.8, label=_failed_label(result)
        )
    _set_axis(axes, "x", first, x)
    _set_axis(axes, "y", second, y)


def _map(result: ResultArrays, axes: Axes, name: str, values: Any, long_axes: list[int]) -> None:
    x, y = (result._axis_values(axis) for axis in long_axes)
    i, j = (np.argsort(along)[: np.isfinite(along).sum() : -(-len(along) // _PIXELS)] for along in (x, y))
    shown = np.ix_(i, j)
    values, failed = values.reshape(len(x), len(y))[shown].T, ~result.ok.reshape(len(x), len(y))[shown].T
    edges = _cell_edges(x[i]), _cell_edges(y[j])
    _colour_bar(axes, axes.pcolormesh(*edges, values, rasterized=True), name, values)
    if result.failed:
        axes.pcolormesh(
            *edges, np.where(failed, 1, np.nan), cmap=colors.ListedColormap([_FAILED]), rasterized=True
        )
        axes.plot([], [], "s", color=_FAILED, label=_failed_label(result))
    _set_axis(axes, "x", result.axes[long_axes[0]][0], x)
    _set_axis(axes, "y", result.axes[long_axes[1]][0], y)


def _cell_edges(centres: Any) -> Any:
    logarithmic = _is_logarithmic(centres)
    points = np.pad(np.log(centres) if logarithmic else centres, 1, "reflect", reflect_type="odd")
    edges = (points[1:] + points[:-1]) / 2
    return np.exp(edges) if logarithmic else edges
