"""What a call of a compiled solver from Python costs beyond its kernel."""

import statistics
import time
from collections.abc import Callable

import numpy as np

import odec
from bench.places import BENCH

TARGET_MICROSECONDS = {"cpu": 20, "gpu": 100}
RUNS = 64
CALLS = 2000


def call_overheads(device: str) -> dict[str, float]:
    """Median seconds, for each way in which a loop may call."""
    table = {"rho": np.linspace(0, 21, RUNS)}
    solver = odec.load(BENCH / "models/lorenz.ode").compile(duration=1, table=table, device=device)
    return {
        "the same again": _overhead(solver.solve),
        "a new value": _overhead(lambda: solver.solve(set={"x": 2.0})),
        f"a new table of {RUNS} runs": _overhead(lambda: solver.solve(table=table)),
        "a new tolerance": _overhead(lambda: solver.solve(rtol=2e-6)),
        "a new duration": _overhead(lambda: solver.solve(duration=0.9)),
    }


def _overhead(call: Callable[[], odec.Result]) -> float:
    def once() -> float:
        start = time.perf_counter()
        result = call()
        return time.perf_counter() - start - result.timing["kernel_ms"] / 1e3

    return statistics.median(once() for _ in range(CALLS))
