"""A model's array as a whole: a space-time plot, a field, a profile, or a curve for each element."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import _native
from .._arrays import ResultArrays, Variables
from .scales import PIXELS, cell_edges, colour_bar, mark_failures, parameters_of, set_axis, time_label


def of_one_run(
    result: ResultArrays,
    axes: Axes,
    table: Variables,
    name: str,
    times: Any,
    run: int | None,
    time: float | None,
) -> None:
    """`times` is None for a table without them."""
    values = _of_run(result, axes, table[name], run)
    if times is not None and (time is not None or values.ndim > 2 or len(times) == 1):
        row = -1 if time is None else int(np.argmin(np.abs(times - time)))
        axes.set_title(f"t = {times[row]:g}", loc="right", fontsize="small")
        values, times = values[..., row], None
    rank = values.ndim - (times is not None)
    if rank > 2:
        raise _native.Error(f"`{name}` has {rank} indices, and a picture two; save a slice of it")
    indices = _indices(table, name, values.shape[:rank])
    if times is not None:
        _image(axes, name, values, (time_label(result), times), ("index", indices[0]))
    elif rank == 2:
        _image(axes, name, values.T, ("first index", indices[0]), ("second index", indices[1]))
        if max(values.shape) <= 4 * min(values.shape):
            axes.set_aspect("equal")
    else:
        axes.plot(indices[0], values, marker="o" if len(values) <= 100 else None, markersize=3)
        axes.set(xlabel="index", ylabel=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def elements_against(
    result: ResultArrays, axes: Axes, table: Variables, name: str, parameter: str, x: Any
) -> None:
    order = np.argsort(x)
    rows = np.reshape(table[name], (-1, len(x)))
    for label, row in zip(_labels(table, name), rows, strict=True):
        axes.plot(x[order], row[order], lw=1, label=label)
    mark_failures(result, axes, x)
    set_axis(axes, "x", parameter, x)
    axes.set_ylabel(name)


def _of_run(result: ResultArrays, axes: Axes, values: Any, run: int | None) -> Any:
    """By default the first that did not fail."""
    numbers = result.run_numbers.ravel()
    if run is not None and run not in numbers:
        raise _native.Error(f"the result has no run {run}")
    place = int(np.argmax(result.ok.ravel() if run is None else numbers == run))
    if len(numbers) > 1:
        given = [f"{name} = {varied[place]:g}" for name, varied in list(parameters_of(result).items())[:3]]
        axes.set_title(", ".join([f"run {numbers[place]}", *given]), loc="left", fontsize="small")
    return values[(..., *np.unravel_index(place, result.shape))]


def _labels(table: Variables, name: str) -> list[str]:
    labels = list(table)
    return [labels[row] for row in table._rows(name, table._groups())]


def _indices(table: Variables, name: str, shape: tuple[int, ...]) -> list[Any]:
    """An array's range may start anywhere, which only its first label tells."""
    subscripts = re.search(r"\[([-\d,]+)\]", _labels(table, name)[0])
    first = [int(index) for index in subscripts[1].split(",")] if subscripts else []
    return [
        np.arange(size) + (first[axis] if len(first) == len(shape) else 1) for axis, size in enumerate(shape)
    ]


def _image(axes: Axes, name: str, values: Any, x: tuple[str, Any], y: tuple[str, Any]) -> None:
    """`values` is [y, x]."""
    rows, columns = (slice(None, None, -(-len(along) // PIXELS)) for _, along in (y, x))
    values = values[rows, columns]
    across = cell_edges(x[1][columns]) if len(x[1]) > 1 else x[1] + [-0.5, 0.5]
    up = np.linspace(y[1][0] - 0.5, y[1][-1] + 0.5, len(values) + 1)
    colour_bar(axes, axes.pcolormesh(across, up, values, rasterized=True), name, values)
    set_axis(axes, "x", *x)
    axes.set_ylabel(y[0])
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
