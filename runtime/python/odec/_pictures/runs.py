"""One value of each run, over the values that vary."""

from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes

from .._arrays import ResultArrays
from .scales import (
    FAILED,
    PIXELS,
    cell_edges,
    colour_bar,
    dot_size,
    failed_label,
    mark_failures,
    note_left_out,
    parameters_of,
    set_axis,
    some,
)

_JOINED = 1000  # more runs than this are points
_CATEGORIES = 16  # in a map of whole numbers
_COVERED = 0.95  # the share of a map that so many must fill


def per_run(result: ResultArrays, axes: Axes, name: str, values: Any) -> None:
    parameters = parameters_of(result)
    long_axes = [axis for axis, size in enumerate(result.shape) if size > 1]
    is_grid = all(result.axes[axis][0] != "run" for axis in long_axes)
    if is_grid and len(long_axes) == 2:
        _map(result, axes, name, values, long_axes)
    elif len(parameters) == 1:
        against_one(result, axes, name, values.ravel(), parameters, joined=is_grid)
    elif parameters and values.size > 2:
        _against_two(result, axes, name, values.ravel(), parameters)
    else:
        axes.hist(values[np.isfinite(values)], bins=min(60, int(np.sqrt(values.size)) + 1))
        axes.set(xlabel=name, ylabel="runs")
        note_left_out(result, axes)


def against_one(
    result: ResultArrays, axes: Axes, name: str, values: Any, parameters: dict[str, Any], joined: bool
) -> None:
    ((parameter, x),) = parameters.items()
    rises = np.diff(x) > 0
    turns = np.flatnonzero(rises[1:] != rises[:-1]) + 1
    if not joined or len(x) > _JOINED or (len(x) > 200 and not turns.size):
        runs = some(len(x))
        axes.plot(x[runs], values[runs], ".", markersize=dot_size(len(runs)), rasterized=True)
    elif 0 < turns.size <= len(x) // 4:
        _there_and_back(axes, x, values, rises, turns)
    else:
        order = np.argsort(x)
        axes.plot(x[order], values[order], marker="o", markersize=3)
    mark_failures(result, axes, x)
    set_axis(axes, "x", parameter, x)
    axes.set_ylabel(name)


def _there_and_back(axes: Axes, x: Any, values: Any, rises: Any, turns: Any) -> None:
    """A sweep that turns round is drawn in its order, which shows hysteresis."""
    labels = {True: "rising", False: "falling"}
    for first, last in zip([0, *turns], [*turns, len(x) - 1], strict=True):
        up = bool(rises[first])
        leg = slice(first, last + 1)
        axes.plot(
            x[leg],
            values[leg],
            color="C0" if up else "C1",
            marker=">" if up else "<",
            markersize=3,
            lw=1,
            label=labels.pop(up, None),
        )


def _against_two(
    result: ResultArrays, axes: Axes, name: str, values: Any, parameters: dict[str, Any]
) -> None:
    """Of more than two parameters, those that say most about the values."""
    runs = some(values.size)
    known = runs[np.isfinite(values[runs])]

    def explained(parameter: str) -> float:
        groups = np.array_split(values[known][np.argsort(parameters[parameter][known])], 10)
        return float(np.var([group.mean() for group in groups])) if known.size >= 10 else 0.0

    first, second = list(parameters) if len(parameters) == 2 else sorted(parameters, key=explained)[:-3:-1]
    x, y = parameters[first], parameters[second]
    size = min(36, max(1.5, 40_000 / len(runs)))
    points = axes.scatter(x[runs], y[runs], c=values[runs], s=size, lw=0, rasterized=True)
    colour_bar(axes, points, name, values[runs])
    failed = np.flatnonzero(~result.ok.ravel())
    if failed.size:
        failed = failed[some(failed.size)]
        axes.scatter(
            x[failed], y[failed], marker="x", color=FAILED, s=size, lw=0.8, label=failed_label(result)
        )
    set_axis(axes, "x", first, x)
    set_axis(axes, "y", second, y)


def _map(result: ResultArrays, axes: Axes, name: str, values: Any, long_axes: list[int]) -> None:
    x, y = (result._axis_values(axis) for axis in long_axes)
    i, j = (np.argsort(along)[: np.isfinite(along).sum() : -(-len(along) // PIXELS)] for along in (x, y))
    shown = np.ix_(i, j)
    values, failed = values.reshape(len(x), len(y))[shown].T, ~result.ok.reshape(len(x), len(y))[shown].T
    edges = cell_edges(x[i]), cell_edges(y[j])
    if (kinds := _categories(values)) is not None:
        _categorical_map(axes, edges, name, values, failed, kinds)
    else:
        colour_bar(axes, axes.pcolormesh(*edges, values, rasterized=True), name, values)
    if result.failed:
        axes.pcolormesh(
            *edges, np.where(failed, 1, np.nan), cmap=colors.ListedColormap([FAILED]), rasterized=True
        )
        axes.plot([], [], "s", color=FAILED, label=failed_label(result))
    set_axis(axes, "x", result.axes[long_axes[0]][0], x)
    set_axis(axes, "y", result.axes[long_axes[1]][0], y)


def _categories(values: Any) -> Any:
    """The commonest values, if all are whole numbers and those fill most of the map."""
    finite = values[np.isfinite(values)]
    if not finite.size or (finite != np.round(finite)).any() or np.abs(finite).max() > 1e6:
        return None
    kinds, counts = np.unique(finite, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_CATEGORIES]
    return np.sort(kinds[commonest]) if counts[commonest].sum() >= _COVERED * finite.size else None


def _categorical_map(
    axes: Axes, edges: tuple[Any, Any], name: str, values: Any, failed: Any, kinds: Any
) -> None:
    """Neighbouring numbers get unlike colours. Red is kept for failures, and grey for NaN."""
    shades = [colormaps["tab20"](i) for i in (0, 2, 4, 8, 18, 16, 12, 10, 1, 3, 5, 9, 19, 17, 13, 11)][
        : len(kinds)
    ]
    labels = [f"{kind:g}" for kind in kinds]
    place = np.searchsorted(kinds, values).clip(max=len(kinds) - 1).astype(float)
    is_rare = np.isfinite(values) & ~np.isin(values, kinds)
    for cells, label, shade in ((is_rare, "other", "black"), (~np.isfinite(values) & ~failed, "NaN", "0.88")):
        if cells.any():
            place[cells] = len(labels)
            labels.append(label)
            shades.append(colors.to_rgba(shade))
    mesh = axes.pcolormesh(
        *edges, place, cmap=colors.ListedColormap(shades), vmin=-0.5, vmax=len(labels) - 0.5, rasterized=True
    )
    axes.figure.colorbar(mesh, ax=axes, label=name).set_ticks(range(len(labels)), labels=labels)
