"""The one way in which the survey takes a time."""

import time
from collections.abc import Callable

Call = Callable[[], object]

FEWEST_ROUNDS, MOST_ROUNDS = 3, 50
SECONDS = 0.15


def best_ms(call: Call) -> float:
    """The shortest wall time, after one call that fills the caches."""
    call()
    times: list[float] = []
    while len(times) < FEWEST_ROUNDS or (len(times) < MOST_ROUNDS and sum(times) < SECONDS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)
