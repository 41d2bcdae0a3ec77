from collections.abc import Callable
from os import PathLike
from typing import Any

status_names: list[str]

class Error(ValueError): ...
class CompileError(Error): ...

class Options:
    model: str | PathLike[str]
    source: str | None
    compiler: str | PathLike[str]
    stream: int | None
    def copy(self) -> Options: ...
    def reset(self, name: str, /) -> None: ...
    def add(self, name: str, text: str, /) -> None: ...
    def add_column(self, table: str, name: str, values: Any, labels: list[str], /) -> None: ...
    def add_array_column(self, name: str, rows: Any, shape: tuple[int, ...], /) -> None: ...
    def set_array(self, name: str, values: Any, shape: tuple[int, ...], /) -> None: ...
    def add_sweep(self, flag: str, name: str, values: Any, /) -> None: ...
    def set_earlier(self, flag: str, result: Result) -> None: ...
    def set_save_at(self, times: Any, /) -> None: ...

class ColumnGroup:
    name: str
    shape: list[int]
    offset: int
    size: int
    derivative_of: str
    by: str

class ColumnGroups:
    varied: list[ColumnGroup]
    final: list[ColumnGroup]
    series: list[ColumnGroup]
    summaries: list[ColumnGroup]
    predictions: list[ColumnGroup]

class ResultColumn:
    heading: str
    labels: list[str]
    values: Any

class VerifiedOutput:
    table: str
    name: str
    absolute: float
    relative: float
    run: int
    digits: int

class Verification:
    method: str
    rtol: float
    runs: int
    unverified_runs: int
    outputs: list[VerifiedOutput]
    doubts: str

class Result:
    # Each array is None, a NumPy array or a DLPack producer, and may be padded along its last axis.
    status: Any
    steps: Any
    reached: Any
    recording: Any
    varied: Any
    final: Any
    series: Any
    summaries: Any
    event_counts: Any
    event_log: Any
    times: Any
    window_ends: Any
    run_numbers: Any
    predictions: Any
    reduced: Any
    reduced_times: Any
    varied_names: list[str]
    final_names: list[str]
    series_names: list[str]
    summaries_names: list[str]
    event_names: list[str]
    reduced_names: list[str]
    statistics: list[str]
    predictions_names: list[str]
    observed_names: list[str]
    warnings: list[str]
    groups: ColumnGroups
    ids: list[str]
    verification: Verification | None
    runs: int
    kept_runs: int
    model_warnings: list[str]
    failed: int
    method: str
    device: str
    quantile_rank_error: float
    times_are_relative: bool
    grid: list[tuple[str, int]]
    timing: dict[str, float]
    def on_host(self) -> Result: ...
    def status_on_host(self) -> Any: ...
    def main_table(self) -> str: ...
    def has_table(self, table: str, /) -> bool: ...
    def table_columns(self, table: str, /) -> list[ResultColumn]: ...
    def describe_failures(self) -> str: ...
    def describe_profile(self) -> str: ...
    def preview(self) -> str: ...
    def write_csv(self, table: str, write: Callable[[str], object], /) -> None: ...

class Value:
    name: str
    default: float | None
    array: str

class ModelInfo:
    name: str
    parameters: list[Value]
    states: list[Value]
    summaries: list[str]

class Solver:
    def __init__(self, options: Options, /) -> None: ...
    def model(self) -> ModelInfo: ...
    def compile(self, options: Options, /) -> None: ...
    def plan(self, options: Options, /) -> str: ...
    def tune(self, options: Options, /) -> list[tuple[str, str]]: ...
    def solve(self, options: Options, progress: Callable[[float, str], None] | None) -> Result: ...

def is_option(name: str, /) -> bool: ...
def is_repeatable(name: str, /) -> bool: ...
def open_result(folder: str | PathLike[str], /) -> Result: ...
