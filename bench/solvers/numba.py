"""Embedded Runge-Kutta methods in Numba, with SciPy's coefficients, around rates that call BLAS."""

from collections.abc import Callable
from functools import cached_property

import numba
import numpy as np
from scipy.integrate import DOP853, RK45

from bench.solver import Setting, Solution, Solver
from bench.workload import Batch, Floats

Rates = Callable[[Floats, Floats], Floats]  # of the states and the coefficients


def _kuramoto(size: int) -> Rates:
    def fraction(n: Floats) -> Floats:
        return n * 0.7548776662466927 % 1

    i = np.arange(1.0, size + 1)
    frequencies, weights = 2 * fraction(i) - 1, fraction((size * i[:, None] + i) ** 2 % 9973) / size

    def rates(x: Floats, p: Floats) -> Floats:
        sines, cosines = np.sin(x), np.cos(x)
        return frequencies + p[0] * (cosines * (weights @ sines) - sines * (weights @ cosines))  # type: ignore[no-any-return]

    return rates


MODELS = {"kuramoto": _kuramoto}
# The stages' weights, those of the result, and those of a fine and a coarse estimate of the error.
TABLEAUS = {
    "dopri5": (np.pad(RK45.A, ((0, 0), (0, 1))), RK45.B, RK45.E, 0 * RK45.E, 5),
    "dop853": (DOP853.A, DOP853.B, DOP853.E5, DOP853.E3, 8),
}


def _integrate(
    rates: Rates, tableau: tuple[Floats, Floats, Floats, Floats, int], y: Floats, p: Floats, job: Floats
) -> Floats:
    (a, b, fine, coarse, order), (duration, rtol, atol) = tableau, job
    slopes = np.empty((len(b) + 1, len(y)))
    slopes[0] = rates(y, p)
    t, h = 0.0, 0.01 * duration
    while t < duration and h > 0:
        h = min(h, duration - t)
        for s in range(1, len(b)):
            slopes[s] = rates(y + h * (a[s, :s] @ slopes[:s]), p)
        reached = y + h * (b @ slopes[:-1])
        slopes[-1] = rates(reached, p)
        weights = h / (atol + rtol * np.maximum(np.abs(y), np.abs(reached)))
        squares = np.mean((weights * (fine @ slopes)) ** 2) + 1e-100
        error = squares / np.sqrt(squares + 0.01 * np.mean((weights * (coarse @ slopes)) ** 2))
        if error <= 1:
            t, y, slopes[0] = t + h, reached, slopes[-1]
        h *= min(max(0.9 * error ** (-1 / order), 0.2), 10)
    return y


_compiled = numba.njit(_integrate, fastmath=True)


class Numba(Solver):
    def version(self) -> str:
        return str(numba.__version__)

    def methods(self) -> list[str]:
        return list(TABLEAUS) if self.workload.model.stem in MODELS and self.workload.samples == 1 else []

    @cached_property
    def _rates(self) -> Rates:
        size = len(self.workload.equations.states)
        rates: Rates = numba.njit(MODELS[self.workload.model.stem](size), fastmath=True)
        return rates

    def solve(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        workload = self.workload
        initial, values = workload.inputs(batch.runs)
        *arrays, order = TABLEAUS[setting.method]
        tableau = *map(np.ascontiguousarray, arrays), order
        job = np.array([workload.duration, setting.rtol, setting.rtol * workload.atol_ratio])
        out = np.empty_like(initial)

        def solve_runs(count: int) -> None:
            for run in range(count):
                out[run] = _compiled(self._rates, tableau, initial[run], values[run], job)

        solve_runs(1)  # which compiles
        seconds = self.best_time(lambda: solve_runs(len(out)), repeats)
        failed = int(np.isnan(out).any(1).sum())
        return Solution(out[batch.scored][:, workload.watched_places], failed, seconds)
