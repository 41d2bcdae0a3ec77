"""The interface that odec and each peer have here."""

import math
import time
import timeit
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from bench.workload import Batch, Floats, Workload

CLOCKS = {"cpu": time.process_time, "gpu": time.perf_counter}


@dataclass(frozen=True)
class Setting:
    method: str
    rtol: float
    tuning: str  # changes the time, but not the error


@dataclass(frozen=True)
class Solution:
    outputs: Floats  # [scored run, output]
    failed: int  # among all runs
    seconds: float  # the best of the repeats, without compiling, transfers and Python
    method: str = ""  # where the solver chose one itself


class Solver(ABC):
    lanes = 1  # neighbouring runs that it takes to fill the solver's vectors
    may_fail = 1e-3  # a share of the runs, so that a few lost ones do not put a fast peer out of the race
    ladder_step = math.sqrt(10)  # between the tolerances that are tried

    def __init__(self, workload: Workload, device: str) -> None:
        self.workload, self.device = workload, device

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def methods(self) -> list[str]:
        """Those worth trying on the workload; none if the solver is not made for it."""

    def tunings(self) -> list[str]:
        return [""]

    @abstractmethod
    def solve(self, setting: Setting, batch: Batch, repeats: int) -> Solution: ...

    def best_time(self, action: Callable[[], object], repeats: int) -> float:
        """On the CPU, a peer is not charged for time in which other programs had the core."""
        return min(timeit.repeat(action, timer=CLOCKS[self.device], repeat=repeats, number=1))


def is_plain(workload: Workload) -> bool:
    """Whether it needs nothing but a solver for smooth, deterministic equations."""
    return not (workload.equations.is_paced or workload.equations.noise or workload.sensitivity)
