"""Myokit's Simulation, which is CVODES with a pacing protocol."""

import sys
from functools import cached_property

import myokit
import numpy as np
import sympy

from bench.formulas import Printer
from bench.sharing import share_work
from bench.solver import INSTANT, Setting, Solution, Solver
from bench.workload import Batch, Floats


class Myokit(Solver):
    def version(self) -> str:
        return str(myokit.__version__)

    def methods(self) -> list[str]:
        return ["cvodes"] if self.workload.equations.is_paced else []

    def solve(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        workload = self.workload
        self._simulation.set_tolerance(abs_tol=setting.rtol * workload.atol_ratio, rel_tol=setting.rtol)
        initial, values = workload.inputs(batch.runs)
        out = np.full((len(batch.runs), workload.samples, len(workload.watched)), np.nan)

        def solve_all(share: float) -> None:
            for run in range(len(out)):
                # A sample at the very end of a run is not logged.
                self._solve_run(
                    initial[run], values[run], share * workload.duration * (1 + INSTANT), out[run]
                )

        seconds = self.time_without_overhead(solve_all, repeats)
        failed = int(np.isnan(out).any((1, 2)).sum())
        return Solution(workload.outputs(out[batch.scored]), failed, seconds)

    def _solve_run(self, initial: Floats, values: Floats, duration: float, out: Floats) -> None:
        simulation, workload = self._simulation, self.workload
        simulation.reset()
        simulation.set_state(initial)
        for symbol, value in zip(workload.equations.coefficients, values, strict=True):
            simulation.set_constant(f"cell.{symbol}", value)
        names = [f"cell.y{place}" for place in workload.watched_places]
        try:
            log = simulation.run(duration, log=names, log_times=workload.times)
        except myokit.SimulationError:
            return
        for column, name in enumerate(names):
            out[: len(log[name]), column] = log[name]

    @cached_property
    def _simulation(self) -> myokit.Simulation:
        myokit.SUNDIALS_INC, myokit.SUNDIALS_LIB = [f"{sys.prefix}/include"], [f"{sys.prefix}/lib"]
        equations = self.workload.equations
        parts, rates = share_work(equations.rates)
        lines = ["[[model]]", *(f"cell.{y} = 0" for y in equations.y)]
        lines += ["[cell]", "t = 0 bind time", "pace = 0 bind pace"]
        lines += [f"{symbol} = 0" for symbol in equations.coefficients]
        lines += [f"{symbol} = {_formula(value)}" for symbol, value in parts]
        lines += [f"dot({y}) = {_formula(rate)}" for y, rate in zip(equations.y, rates, strict=True)]
        start, width, period = (equations.defaults[f"pace_{x}"] for x in ("start", "width", "period"))
        protocol = myokit.pacing.blocktrain(period, width, offset=start)
        return myokit.Simulation(myokit.parse_model("\n".join(lines)), protocol)


class _Mmt(Printer):
    number, choice = "({})", "if({}, {}, {})"

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str:
        return f"(1 / {self(base)})" if exponent == -1 else f"({self(base)}^{self(exponent)})"


_formula = _Mmt()
