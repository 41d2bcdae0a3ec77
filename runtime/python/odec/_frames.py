"""A result in host memory as the objects of xarray and pandas."""

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import ResultArrays

if TYPE_CHECKING:
    import pandas
    import xarray


def to_xarray(result: ResultArrays) -> "xarray.Dataset":
    import xarray

    # A table's rows and `runs` can both be axes.
    dims = [name for name, _ in result.axes]
    for count, axis in enumerate([axis for axis, name in enumerate(dims) if name == "run"][1:], 1):
        dims[axis] = "repeat" if count == 1 else f"repeat{count}"
    windows = ["window"] if result.window_ends is not None else []
    coords: dict[str, Any] = {"t": result.times} if len(result.times) else {}
    if windows:
        coords["window"] = result.window_ends
    if result.final and dims == ["run"]:
        coords["run"] = result.run_numbers
    data: dict[str, Any] = {}

    def free(name: str, suffix: str) -> str:
        """A model may use the name of an axis, or one name in several tables."""
        return f"{name}.{suffix}" if name in data or name in coords or name in dims else name

    for name, values in result.varied.items():
        if name in dims and result.axes[dims.index(name)][0] != "run":
            coords[name] = result._axis_values(dims.index(name))
        else:
            coords[free(name, "varied")] = (dims, values)
    for name, values in result.series.items():
        data[free(name, "series")] = (["t", *dims], values)
    for name, values in result.summaries.items():
        data[free(name, "summary")] = ([*windows, *dims], values)
    for name, values in result.final.items():
        data[f"{name}.final"] = (dims, values)
    if result.final:
        data[free("status", "run")] = (dims, result.status)
        data[free("steps", "run")] = (dims, result.steps)
        if result.ids is not None:
            coords[free("id", "run")] = (dims, result.ids)
    for name, statistics in result.reduced.items():
        for statistic, values in statistics.items():
            data[f"{name}.{statistic}"] = (["t"] if name in result._native.series_names else windows, values)
    return xarray.Dataset(data, coords, {"method": result.method, "device": result.device})


def column_values(column: _native.ResultColumn) -> Any:
    return np.array(column.labels)[column.values] if column.labels else column.values


def to_pandas(native: _native.Result, table: str) -> "pandas.DataFrame":
    import pandas

    def values(column: _native.ResultColumn) -> Any:
        is_status = column.labels == _native.status_names
        return (
            pandas.Categorical.from_codes(column.values, column.labels)
            if is_status
            else column_values(column)
        )

    columns = native.table_columns(table)
    if not columns[0].values.size and table in ("series", "summaries"):
        raise _native.Error(f"the result has no table `{table}`")
    # By position, since two columns may have one heading.
    frame = pandas.DataFrame(dict(enumerate(map(values, columns))), copy=False)
    return frame.set_axis([column.heading for column in columns], axis=1)
