"""Axes, colours and labels that all pictures share."""

from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from .._arrays import ResultArrays

CURVES = 40  # more runs than this are drawn as bands
POINTS = 50_000  # of a scatter plot, and runs behind a band
PIXELS = 1500  # along one axis of a map
FAILED = "tab:red"


def some(count: int, limit: int = POINTS) -> Any:
    """Indices of at most `limit` runs, the same every time."""
    return (
        np.arange(count)
        if count <= limit
        else np.sort(np.random.default_rng(0).choice(count, limit, replace=False))
    )


def is_logarithmic(values: Any) -> bool:
    finite = values[np.isfinite(values)]
    if finite.size < 3 or finite.min() <= 0 or finite.max() < 20 * finite.min():
        return False
    middle = np.median(finite)
    return bool(
        abs(middle - np.sqrt(finite.min() * finite.max())) < abs(middle - (finite.min() + finite.max()) / 2)
    )


def set_axis(axes: Axes, which: str, name: str, values: Any) -> None:
    axes.set(**{f"{which}label": name, f"{which}scale": "log" if is_logarithmic(values) else "linear"})


def colour_bar(axes: Axes, drawn: ScalarMappable, name: str, values: Any) -> None:
    """A few outliers must not take up most of the scale."""
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.01, 0.99]) if finite.size else (0, 0)
    is_cut = low < high and np.ptp(finite) > 3 * (high - low)
    if is_cut:
        drawn.set_clim(low, high)
    axes.figure.colorbar(drawn, ax=axes, label=name, extend="both" if is_cut else "neither")


def failed_label(result: ResultArrays) -> str:
    return f"{result.failed} failed"


def note_left_out(result: ResultArrays, axes: Axes) -> None:
    if result.failed:
        axes.set_title(f"{failed_label(result)} and left out", loc="left", color=FAILED, fontsize="small")


def parameters_of(result: ResultArrays) -> dict[str, Any]:
    """The varied values that do vary, each with one entry for each run."""
    flat = {name: values.ravel() for name, values in result.varied.items()}
    return {name: values for name, values in flat.items() if (values != values[:1]).any()}


def cell_edges(centres: Any) -> Any:
    logarithmic = is_logarithmic(centres)
    points = np.pad(np.log(centres) if logarithmic else centres, 1, "reflect", reflect_type="odd")
    edges = (points[1:] + points[:-1]) / 2
    return np.exp(edges) if logarithmic else edges


def run_colours(result: ResultArrays, axes: Axes) -> list[Any]:
    """By the varied value, with a colour bar, if there is just one."""
    parameters = parameters_of(result)
    if len(parameters) != 1:
        return [f"C{run % 10}" for run in range(result.ok.size)]
    ((name, shade),) = parameters.items()
    scale = colors.LogNorm() if is_logarithmic(shade) else colors.Normalize()
    scale.autoscale(np.ma.masked_invalid(shade))
    # Without its yellow end, in which a thin line is hard to see.
    shades = colors.ListedColormap(colormaps["viridis"](np.linspace(0, 0.8, 256)))
    axes.figure.colorbar(ScalarMappable(scale, shades), ax=axes, label=name)
    return list(shades(scale(shade)))


def dot_size(count: int) -> float:
    return float(min(5, max(0.7, 80 / np.sqrt(max(count, 1)))))


def mark_failures(result: ResultArrays, axes: Axes, x: Any) -> None:
    """Along the horizontal axis, where `x` has each run's place."""
    failed = x[~result.ok.ravel()]
    if failed.size:
        failed = failed[some(failed.size)]
        on_axis = axes.get_xaxis_transform()
        axes.plot(
            failed,
            np.full(failed.size, 0.02),
            "|",
            color=FAILED,
            transform=on_axis,
            label=failed_label(result),
        )


def time_label(result: ResultArrays) -> str:
    return "intervals of saving" if is_stroboscopic(result) else "t"


def is_stroboscopic(result: ResultArrays) -> bool:
    """Whether the series' times count each run's own intervals."""
    recording = result._native.recording
    return bool(result._native.times_are_relative and recording is not None and len(recording) > 2)
