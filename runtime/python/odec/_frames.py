"""A result in host memory as the objects of xarray and pandas."""

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native

if TYPE_CHECKING:
    import pandas
    import xarray

    from ._result import Result


def axis_values(result: "Result", axis: int) -> Any:
    """The values along an axis that is a sweep."""
    index = tuple(slice(None) if other == axis else 0 for other in range(len(result.shape)))
    return result.varied[result.axes[axis][0]][index]


def to_xarray(result: "Result") -> "xarray.Dataset":
    import xarray

    # A table's rows and `runs` can both be axes.
    dims = [name for name, _ in result.axes]
    if dims.count("run") > 1:
        dims[-1] = "repeat"
    windows = ["window"] if result.window_ends is not None else []
    data: dict[str, Any] = {name: (["t", *dims], values) for name, values in result.series.items()}
    coords: dict[str, Any] = {"t": result.times} if len(result.times) else {}
    if windows:
        coords["window"] = result.window_ends
    for name, values in result.varied.items():
        coords[name] = axis_values(result, dims.index(name)) if name in dims else (dims, values)

    def add(name: str, suffix: str, variable: Any) -> None:
        data[f"{name}.{suffix}" if name in data or name in coords else name] = variable

    for name, values in result.summaries.items():
        add(name, "summary", ([*windows, *dims], values))
    for name, values in result.final.items():
        data[f"{name}.final"] = (dims, values)
    if result.final:
        add("status", "run", (dims, result.status))
        add("steps", "run", (dims, result.steps))
        if dims == ["run"]:
            coords["run"] = result.run_numbers
    for name, statistics in result.reduced.items():
        for statistic, values in statistics.items():
            data[f"{name}.{statistic}"] = (["t"] if name in result._native.series_names else windows, values)
    return xarray.Dataset(data, coords, {"method": result.method, "device": result.device})


def to_pandas(result: "Result", table: str) -> "pandas.DataFrame":
    import pandas

    native = result._native
    columns: list[tuple[str, Any]]
    if table == "events":
        columns = list(result.events.items())
    elif table == "reduced" and result.reduced:
        statistics = zip(native.statistics, native.reduced.T, strict=True)
        columns = [("name", native.reduced_names), ("t", native.reduced_times), *statistics]
    elif table in ("final", "series", "summaries") and getattr(result, table):
        columns = _by_run_columns(result, table)
    else:
        raise _native.Error(f"the result has no table `{table}`")
    frame = pandas.DataFrame({i: values for i, (_, values) in enumerate(columns)})
    return frame.set_axis([name for name, _ in columns], axis=1)


def _by_run_columns(result: "Result", table: str) -> list[tuple[str, Any]]:
    import pandas

    runs = result.run_numbers.size
    values = [(name, array.reshape(-1, runs).T.ravel()) for name, array in getattr(result, table).items()]
    parts = len(values[0][1]) // runs

    def repeated(*per_run: tuple[str, Any]) -> list[tuple[str, Any]]:
        return [(name, np.repeat(array, parts)) for name, array in per_run]

    run = ("run", result.run_numbers)
    if table == "series":
        relative = result._native.times_are_relative
        starts = result._by_run(result._native.recording)[0] if relative else np.zeros(runs)
        return [*repeated(run), ("t", np.add.outer(starts, result.times).ravel()), *values]
    codes = np.repeat(result._by_run(result._native.status), parts)
    status = ("status", pandas.Categorical.from_codes(codes, _native.status_names))
    varied = result.varied.items()
    if table == "final":
        return [
            *repeated(run),
            status,
            *repeated(("steps", result.steps), *varied, ("t", result.reached)),
            *values,
        ]
    return [*repeated(run), status, *repeated(*varied), ("window", np.tile(np.arange(parts), runs)), *values]
