"""Bifurcation diagrams, phase portraits and Poincaré sections."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .. import _native
from .._arrays import ResultArrays
from .scales import CURVES, dot_size, mark_failures, note_left_out, run_colours, set_axis, some

_DOTS = 1_000_000


class Dots(NamedTuple):
    """Any number of values from each run."""

    runs: Any  # the place of each value's run in the flattened batch
    values: Any
    label: str


def dots_of_table(result: ResultArrays, values: Any, label: str) -> Dots:
    """Of an array whose last axes are the runs."""
    rows = np.reshape(values, (-1, result.ok.size))
    return Dots(np.tile(np.arange(rows.shape[1]), len(rows)), rows.ravel(), label)


def dots_of_events(result: ResultArrays, name: str, event: str | None) -> Dots:
    """A state after each firing, or for an event's own name the intervals between its firings."""
    native = result._native
    columns = {column.heading: column.values for column in native.table_columns("events")}
    is_interval = name not in native.final_names and name != "t"
    wanted = name if is_interval else event
    events = native.event_names
    if wanted is not None and wanted not in events:
        raise _native.Error(f"the result has no event `{wanted}`; it has {', '.join(events[:20])}")
    if not is_interval and name not in columns:
        raise _native.Error(f"the log of events holds only the states, and `{name}` is none")
    runs = np.repeat(np.arange(result.ok.size), result._per_run(native.event_counts).ravel())
    chosen = slice(None) if wanted is None else columns["event"] == events.index(wanted)
    runs, values = runs[chosen], columns["t" if is_interval else name][chosen]
    if not is_interval:
        return Dots(runs, values, f"{name} at {wanted or (events[0] if len(events) == 1 else 'events')}")
    follows = runs[1:] == runs[:-1]
    return Dots(runs[1:][follows], np.abs(np.diff(values))[follows], f"intervals of {name}")


def bifurcation(result: ResultArrays, axes: Axes, dots: Dots, parameter: str, x: Any) -> None:
    shown = some(len(dots.values), _DOTS)
    # Where there are many, the density shows.
    axes.plot(
        x[dots.runs[shown]],
        dots.values[shown],
        ".",
        color="black",
        markersize=1.6 * dot_size(len(shown)),
        markeredgewidth=0,
        alpha=1 if len(shown) < 50_000 else 0.5,
        rasterized=True,
    )
    mark_failures(result, axes, x)
    set_axis(axes, "x", parameter, x)
    axes.set_ylabel(dots.label)


def section(result: ResultArrays, axes: Axes, coordinates: Sequence[Dots]) -> None:
    runs = coordinates[0].runs
    shown = some(len(runs), _DOTS)
    shades = run_colours(result, axes) if result.ok.size <= CURVES else None
    for run, shade in enumerate(shades or ["black"]):
        own = shown if shades is None else shown[runs[shown] == run]
        axes.plot(
            *(dots.values[own] for dots in coordinates),
            ".",
            color=shade,
            markersize=2 * dot_size(len(shown)),
            markeredgewidth=0,
            rasterized=True,
        )
    _label(result, axes, [dots.label for dots in coordinates])


def phase_portrait(result: ResultArrays, axes: Axes, names: Sequence[str]) -> None:
    """A dot marks where each curve ends."""
    paths = [result.series[name].reshape(len(result.times), -1) for name in names]
    shades = run_colours(result, axes)
    runs = some(len(shades), 10 * CURVES)
    width = 1.2 if len(runs) * len(result.times) < 5000 else 0.5
    for run in runs:
        ends = np.flatnonzero(np.isfinite(paths[0][:, run]))[-1:].tolist()
        axes.plot(
            *(path[:, run] for path in paths),
            color=shades[run],
            lw=width,
            marker="o",
            markersize=3,
            markevery=ends,
        )
    _label(result, axes, names)


def _label(result: ResultArrays, axes: Axes, labels: Sequence[str]) -> None:
    axes.set(**{f"{which}label": label for which, label in zip("xyz", labels, strict=False)})
    note_left_out(result, axes)
