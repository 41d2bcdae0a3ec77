"""The interface that odec and each peer have here."""

import math
import resource
import time
import timeit
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from bench.workload import Batch, Floats, Workload

CLOCKS = {"cpu": time.process_time, "gpu": time.perf_counter}
LARGEST_DENSE = 100  # states, for a solver with dense LU
INSTANT = 1e-9  # a share of a run that is so short that it costs only what Python adds to every run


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
    tightest = 2.3e-16  # of the tolerances in f64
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

    def time_without_overhead(self, solve: Callable[[float], object], repeats: int) -> float:
        """For a solver that Python calls for each run. `solve` is given a share of the duration."""
        overhead = self.best_time(lambda: solve(INSTANT), repeats)
        return self.best_time(lambda: solve(1), repeats) - overhead


def children_time() -> float:
    """The processor time of all child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def is_plain(workload: Workload) -> bool:
    """Whether it needs nothing but a solver for smooth, deterministic equations."""
    return not (workload.equations.is_paced or workload.equations.noise or workload.sensitivity)
