"""The one way in which the survey takes its times."""

import math
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Call = Callable[[], object]
Key = TypeVar("Key")

PASSES = 3
SECONDS_PER_PASS = 0.03


def best_ms(calls: Mapping[Key, Call]) -> dict[Key, float]:
    """Each call's shortest wall time. They take turns, so that a busy moment spoils none for good."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(PASSES):
        for key, call in calls.items():
            call()  # fills the caches
            end = time.perf_counter() + SECONDS_PER_PASS
            while (start := time.perf_counter()) < end:
                call()
                best[key] = min(best[key], 1e3 * (time.perf_counter() - start))
    return best
