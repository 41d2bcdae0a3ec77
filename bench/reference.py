"""True results from other solvers at a tight tolerance, and the error against them."""

import ctypes
import itertools

import numpy as np
from scipy.integrate import ode

from bench import native
from bench.equations import Equations
from bench.places import cached
from bench.solver import Setting
from bench.solvers.compiled import CompiledSolver
from bench.solvers.cvode import Cvode
from bench.workload import Batch, Floats, Workload

MARGIN = 1e-6  # rtol over the error limit
ATOL_RATIO = 1e-4
TIGHTEST_IN_DOUBLE, RTOL_IN_LONG_DOUBLE = 1e-14, 3e-19
EXPORT = """extern "C" void evaluate(const double* in, double* out) {
  rates(in[0], in + 2, in + 2 + %d, out, in[1]);
}"""


class Reference:
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        if workload.limit * MARGIN < TIGHTEST_IN_DOUBLE:
            self._outputs = _solve_with(_Extended(workload, "cpu"), "fehlberg78", RTOL_IN_LONG_DOUBLE)
        elif workload.stiff and workload.by_hand:  # too large for LSODA's dense LU
            self._outputs = _solve_with(Cvode(workload, "cpu"), "klu", workload.limit * MARGIN)
        else:
            self._outputs = self._from_scipy()

    def _from_scipy(self) -> Floats:
        workload = self._workload
        equations, names = workload.equations, workload.recorded
        if workload.sensitivity:
            equations = equations.with_sensitivities(workload.sensitivity)
        if equations.noise:
            equations, names = equations.moments(), names + [f"cov({x},{x})" for x in names]
        samples = _solve_scored(workload, equations)
        return np.asarray(
            workload.outputs(samples[:, :, [list(equations.states).index(name) for name in names]])
        )

    def error(self, outputs: Floats, batch: Batch) -> float:
        """The 95th percentile of a run's worst output, each relative to its largest magnitude in any run."""
        if self._workload.equations.noise:
            return self._error_of_moments(outputs, batch)
        worst = (np.abs(outputs - self._outputs) / np.abs(self._outputs).max(0)).max(1)
        return float(np.quantile(np.nan_to_num(worst, nan=1, posinf=1), 0.95))

    def _error_of_moments(self, outputs: Floats, batch: Batch) -> float:
        """How far the paths' standard scores are from a mean of 0 and a deviation of 1."""
        known = self._workload.blocks(1).runs
        moments = np.stack(
            [np.interp(batch.runs[batch.scored], known, column) for column in self._outputs.T], 1
        )
        mean, variance = np.split(moments, 2, axis=1)
        scores = (outputs - mean) / np.sqrt(variance)
        return float(max(np.abs(scores.mean(0)).max(), np.abs(scores.std(0) - 1).max()))


class _Extended(CompiledSolver):
    driver = "extended.cpp.in"

    def methods(self) -> list[str]:
        return ["fehlberg78"]

    def model_code(self) -> str:
        return native.model_code(self.workload)


def _solve_with(solver: CompiledSolver, method: str, rtol: float) -> Floats:
    workload = solver.workload
    batch = workload.blocks(1)
    problem = solver.model_code(), [array.tolist() for array in workload.inputs(batch.runs)]
    path = cached(
        ".npy", problem, workload.times.tolist(), workload.watched, method, rtol, workload.atol_ratio
    )
    if not path.exists():
        np.save(path, solver.solve(Setting(method, rtol, ""), batch, 1).outputs)
    return np.asarray(np.load(path))


def _solve_scored(workload: Workload, equations: Equations) -> Floats:
    """Every state of the scored runs: [run, time, state]."""
    initial, coefficients = workload.inputs(workload.blocks(1).runs, equations)
    code = (
        native.model_code(workload)
        if workload.by_hand
        else native.function("rates", equations, equations.rates)
    )
    problem = code, initial.tolist(), coefficients.tolist(), workload.times.tolist()
    path = cached(".npy", problem, workload.limit, MARGIN, ATOL_RATIO)
    if not path.exists():
        rates = _Rates(code, equations)
        runs = zip(initial, coefficients, strict=True)
        np.save(path, [_solve_run(rates, y, p, workload) for y, p in runs])
    return np.asarray(np.load(path))


class _Rates:
    """Compiled, because SciPy asks for millions of values. `arguments` holds t, pace, y and p."""

    def __init__(self, code: str, equations: Equations) -> None:
        size = len(equations.states)
        library = native.load_library(code + EXPORT % size)
        self.arguments, self._out = np.zeros(2 + size + len(equations.coefficients)), np.zeros(size)
        self._y, self._evaluate = self.arguments[2 : 2 + size], library.evaluate
        self._addresses = [ctypes.c_void_p(array.ctypes.data) for array in (self.arguments, self._out)]

    def __call__(self, t: float, y: Floats) -> Floats:
        self.arguments[0], self._y[:] = t, y
        self._evaluate(*self._addresses)
        return self._out.copy()


def _pieces(workload: Workload) -> list[tuple[float, float, int]]:
    """The start, the end and the value of `pace` for each stretch between the edges of the stimuli."""
    edges = [0.0]
    if workload.equations.is_paced:
        start, width, period = (
            workload.equations.defaults[f"pace_{x}"] for x in ("start", "width", "period")
        )
        edges += [float(on) + lag for on in np.arange(start, workload.duration, period) for lag in (0, width)]
    return [(a, b, i % 2) for i, (a, b) in enumerate(itertools.pairwise([*edges, workload.duration]))]


def _solve_run(rates: _Rates, y: Floats, p: Floats, workload: Workload) -> list[Floats]:
    times, rtol = workload.times, workload.limit * MARGIN
    # Left to choose its first step, LSODA may never notice that a model is stiff.
    method = {"name": "lsoda", "first_step": 1e-9} if workload.stiff else {"name": "dop853"}
    solver = ode(rates).set_integrator(**method, rtol=rtol, atol=rtol * ATOL_RATIO, nsteps=10**6)
    rates.arguments[-len(p) :] = p
    reached = {0.0: y}
    for start, end, pace in _pieces(workload):
        rates.arguments[1] = pace
        solver.set_initial_value(reached[start], start)
        for time in [*times[(times > start) & (times < end)], end]:
            reached[time] = solver.integrate(time).copy()
            if not solver.successful():
                raise RuntimeError(f"SciPy found no reference for {workload.name}")
    return [reached[time] for time in times]
