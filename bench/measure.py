"""Finds each solver's time at a workload's error limit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bench.reference import Reference
from bench.solver import Setting, Solver
from bench.workload import Batch

LOOSEST = 0.5
TIGHTEST_IN_F32 = 1.2e-7
LONGEST_BLOCK = 512
NOISY_BLOCK = 32  # 4,096 paths, whose mean score has a standard error of 0.016


@dataclass(frozen=True)
class Effort:
    span: float  # the curves reach this factor beyond the limit on both sides
    seconds: float  # what one timed solve on the CPU should take
    repeats: int  # on the curves
    final_repeats: int  # at the limit
    tunes: bool


FULL = Effort(span=10, seconds=0.02, repeats=2, final_repeats=5, tunes=True)
QUICK = Effort(span=1, seconds=0.005, repeats=1, final_repeats=3, tunes=False)


@dataclass(frozen=True)
class Point:
    setting: Setting
    error: float  # infinite if too many runs failed
    seconds: float  # per run
    method: str  # as used


@dataclass(frozen=True)
class Standing:
    curves: dict[str, list[Point]]  # for each method, from loose to tight
    best: Point | None  # the fastest within the limit
    seconds: float  # per run at the limit; infinite if no setting reaches it


class Trial:
    """One solver on one workload."""

    def __init__(self, solver: Solver, reference: Reference, effort: Effort) -> None:
        self._solver, self._reference, self._effort = solver, reference, effort
        self._workload, self._limit = solver.workload, solver.workload.limit

    def standing(self) -> Standing:
        solver = self._solver
        starts = [Setting(method, self._limit, solver.tunings()[0]) for method in solver.methods()]
        batch = self._batch(starts[0])
        curves = {start.method: self._curve(start, batch) for start in starts}
        bracket = min((self._bracket(curve) for curve in curves.values()), key=self._seconds_at_limit)
        if not bracket:
            return Standing(curves, None, math.inf)
        tunings = solver.tunings() if self._effort.tunes else solver.tunings()[:1]
        finals = [bracket, *(self._timed_again(bracket, tuning, batch) for tuning in tunings)]
        final = min(finals, key=self._seconds_at_limit)
        return Standing(curves, final[-1], self._seconds_at_limit(final))

    def _batch(self, setting: Setting) -> Batch:
        workload, lanes = self._workload, self._solver.lanes
        on_gpu = self._solver.device == "gpu"
        if workload.equations.noise:  # every path counts
            runs = (workload.whole() if on_gpu else workload.blocks(NOISY_BLOCK)).runs
            return Batch(runs, np.arange(len(runs)))
        if on_gpu:
            return workload.whole()
        if workload.single:
            return workload.blocks(1)
        seconds = self._point(setting, workload.blocks(lanes), 1).seconds * lanes * workload.scored
        return workload.blocks(min(lanes * max(1, round(self._effort.seconds / seconds)), LONGEST_BLOCK))

    def _point(self, setting: Setting, batch: Batch, repeats: int) -> Point:
        solution = self._solver.solve(setting, batch, repeats)
        is_whole = solution.failed <= self._solver.may_fail * len(batch.runs)
        error = self._reference.error(solution.outputs, batch) if is_whole else math.inf
        return Point(setting, error, solution.seconds / len(batch.runs), solution.method or setting.method)

    def _curve(self, start: Setting, batch: Batch) -> list[Point]:
        """Walks from `start` to tighter and to looser tolerances, until the errors span the limit."""
        effort, step = self._effort, self._solver.ladder_step

        def at(rtol: float) -> Point:
            return self._point(replace(start, rtol=rtol), batch, effort.repeats)

        points = [at(start.rtol)]
        if self._workload.fixed:
            return points
        while points[0].error <= self._limit * effort.span and points[0].setting.rtol * step < LOOSEST:
            points.insert(0, at(points[0].setting.rtol * step))
        while self._is_worth_tightening(points):
            points.append(at(points[-1].setting.rtol / step))
        return points

    def _is_worth_tightening(self, points: list[Point]) -> bool:
        last = points[-1]
        has_stalled = len(points) > 3 and points[-4].error <= 1.5 * last.error < 1.5  # at the rounding error
        tightest = TIGHTEST_IN_F32 if self._workload.precision == "f32" else self._solver.tightest
        if has_stalled or last.setting.rtol / self._solver.ladder_step < tightest:
            return False
        is_gaining = len(points) > 1 and last.seconds < 0.97 * points[-2].seconds  # as a rising order may
        return is_gaining or last.error > self._limit / self._effort.span

    def _bracket(self, curve: list[Point]) -> list[Point]:
        """The points on either side of the limit, or a tighter one if that is faster still."""
        passing = [i for i, point in enumerate(curve) if point.error <= self._limit]
        choices = [curve[max(i - 1, 0) : i + 1] for i in passing[:1]] + [[curve[i]] for i in passing[1:]]
        return min(choices, key=self._seconds_at_limit, default=[])

    def _timed_again(self, bracket: list[Point], tuning: str, batch: Batch) -> list[Point]:
        repeats = self._effort.final_repeats
        return [self._point(replace(point.setting, tuning=tuning), batch, repeats) for point in bracket]

    def _seconds_at_limit(self, bracket: list[Point]) -> float:
        """Interpolates on logarithmic axes, so that nobody gains by where the tolerances happen to fall."""
        if not bracket or bracket[-1].error > self._limit:
            return math.inf
        loose, tight = bracket[0], bracket[-1]
        if not self._limit < loose.error < math.inf or loose.seconds >= tight.seconds:
            return tight.seconds
        share = math.log(self._limit / tight.error) / math.log(loose.error / tight.error)
        return float(tight.seconds * (loose.seconds / tight.seconds) ** share)
