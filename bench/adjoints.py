"""The gradients of published PEtab problems, beside AMICI's adjoint at equal error.

It runs in AMICI's environment, as `python -m bench.adjoints FOLDER DEVICE`, and prints its table.
"""

import logging
import math
import sys
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import petab.v1
from amici.importers.petab.v1 import import_petab_problem
from amici.sim.sundials import SensitivityMethod, SensitivityOrder
from amici.sim.sundials.petab.v1 import RDATAS, SLLH, create_edatas, simulate_petab
from amici.sim.sundials.petab.v1._parameter_mapping import create_parameter_mapping

import odec
from bench.places import CACHE, cached
from bench.solver import CLOCKS

ERROR_LIMIT = 1e-4  # of the largest derivative, on the parameters' scales
TOLERANCES = [10.0**-k for k in range(3, 10)]
REFERENCE_TOLERANCE = 1e-10
ATOLS_PER_RTOL = [1, 1e-4]  # of which AMICI gets the better
# The nominal values are an optimum, where the gradient is all cancellation. This is in decades.
DISTANCE_FROM_NOMINAL = 0.1
LEAST_SECONDS = 0.5  # of repeats
TURNS = 10  # of the value and the gradient
TARGET_RATIO, TARGET_SOLVES = 2, 5

Gradient = Callable[[], tuple[float, Any]]  # gives its seconds too


def with_odec(path: Path, point: Any, device: str, rtol: float) -> Gradient:
    problem = odec.petab(path, rtol=rtol, device=device, threads=1)
    problem.objective(point)
    clock = CLOCKS[device]

    def gradient() -> tuple[float, Any]:
        start = clock()
        slopes = problem.objective(point)[1]
        return clock() - start, slopes

    return gradient


def cost_in_solves(path: Path, point: Any, device: str, rtol: float) -> float:
    problem = odec.petab(path, rtol=rtol, device=device, threads=1)
    calls = [partial(problem.objective, point), partial(problem.value, point)]
    turns = [[timeit.timeit(call, timer=CLOCKS[device], number=1) for call in calls] for _ in range(TURNS)]
    gradient, value = np.min(turns, axis=0)
    return float(gradient / value)


class Amici:
    def __init__(self, path: Path) -> None:
        self.tables = petab.v1.Problem.from_yaml(path)
        self._model = import_petab_problem(self.tables, CACHE / "amici" / path.stem, verbose=False)
        self._prepared = {
            "edatas": create_edatas(self._model, self.tables),
            "parameter_mapping": create_parameter_mapping(self.tables, None, True, self._model),
        }

    def gradient(self, point: Any, atol_per_rtol: float, rtol: float) -> Gradient:
        """Its time is that of its C++ alone."""
        solver = self._model.create_solver()
        solver.set_sensitivity_method(SensitivityMethod.adjoint)
        solver.set_sensitivity_order(SensitivityOrder.first)
        solver.set_max_steps(10**5)
        solver.set_relative_tolerance(rtol)
        solver.set_absolute_tolerance(atol_per_rtol * rtol)
        solver.set_relative_tolerance_quadratures(rtol)
        solver.set_absolute_tolerance_quadratures(atol_per_rtol * rtol)
        values = dict(zip(self.tables.x_free_ids, point, strict=True))

        def gradient() -> tuple[float, Any]:
            result = simulate_petab(
                self.tables,
                amici_model=self._model,
                solver=solver,
                problem_parameters=values,
                scaled_parameters=True,
                scaled_gradients=True,
                **self._prepared,
            )
            slopes = result[SLLH] or {}
            seconds = sum(each.cpu_time_total for each in result[RDATAS]) / 1e3
            return seconds, -np.array([slopes.get(name, np.nan) for name in values])

        return gradient


def at_the_limit(solver_at: Callable[[float], Gradient], reference: Any) -> tuple[float, float, float]:
    """The seconds at the loosest tolerance whose error is within the limit, that tolerance, and the error."""
    for rtol in TOLERANCES:
        gradient = solver_at(rtol)
        seconds, slopes = gradient()
        if (error := np.abs(slopes - reference).max() / np.abs(reference).max()) <= ERROR_LIMIT:
            repeats = [gradient()[0] for _ in range(min(int(LEAST_SECONDS / seconds), 5))]
            return min([seconds, *repeats]), rtol, error
    return math.inf, math.nan, math.nan


def race(path: Path, device: str) -> str:
    amici = Amici(path)
    nominal = np.array(amici.tables.x_nominal_free_scaled)
    point = nominal + np.random.default_rng(0).normal(0, DISTANCE_FROM_NOMINAL, len(nominal))
    stored = cached(".npy", path.stem, point.tolist(), REFERENCE_TOLERANCE)
    if not stored.exists():
        np.save(stored, amici.gradient(point, min(ATOLS_PER_RTOL), REFERENCE_TOLERANCE)()[1])
    reference = np.load(stored)
    ours = at_the_limit(partial(with_odec, path, point, device), reference)
    theirs = min(at_the_limit(partial(amici.gradient, point, share), reference) for share in ATOLS_PER_RTOL)
    cells = [f"{1e3 * seconds:.1f} | {rtol:.0e} | {error:.0e}" for seconds, rtol, error in (ours, theirs)]
    cells.append(f"{theirs[0] / ours[0]:.1f} | {TARGET_RATIO}")
    cells.append(f"{cost_in_solves(path, point, device, ours[1]):.1f} | {TARGET_SOLVES}")
    return f"| {path.stem} | {len(point)} | {' | '.join(cells)} |"


def main() -> None:
    logging.disable()
    warnings.filterwarnings("ignore", "Adjoint sensitivity analysis for models with discontinuous")
    folder, device = sys.argv[1:]
    rows = [race(path, device) for path in sorted(Path(folder).glob("*/*.yaml"))]
    print("Milliseconds for one gradient of a PEtab problem, over all its conditions.\n")
    head = "| Problem | Parameters | odec | rtol | Error | AMICI | rtol | Error | Ratio | Target |"
    print(f"{head} Solves | Target |")
    print("|---" * 12 + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
