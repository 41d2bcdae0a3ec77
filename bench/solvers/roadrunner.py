"""libRoadRunner, which compiles an SBML model with LLVM and solves it with CVODE."""

from functools import cached_property

import numpy as np
import roadrunner

from bench.sbml import as_sbml
from bench.solver import Setting, Solution, Solver, is_plain
from bench.workload import Batch, Floats


class Roadrunner(Solver):
    def version(self) -> str:
        return str(roadrunner.__version__)

    def methods(self) -> list[str]:
        workload = self.workload
        return ["cvode"] if workload.stiff and is_plain(workload) and not workload.by_hand else []

    def solve(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        workload, integrator = self.workload, self._runner.integrator
        integrator.relative_tolerance = setting.rtol
        integrator.absolute_tolerance = setting.rtol * workload.atol_ratio
        integrator.maximum_num_steps = 10**6
        # The model's parameters are the states, and then the coefficients.
        inputs = np.hstack(workload.inputs(batch.runs))
        out = np.full((len(batch.runs), workload.samples, len(workload.watched)), np.nan)

        def solve_all(share: float) -> None:
            for run in range(len(out)):
                self._solve_run(inputs[run], out[run], share)

        seconds = self.time_without_overhead(solve_all, repeats)
        return Solution(workload.outputs(out[batch.scored]), int(np.isnan(out).any((1, 2)).sum()), seconds)

    def _solve_run(self, inputs: Floats, out: Floats, share: float) -> None:
        runner = self._runner
        runner.reset()
        runner.model.setGlobalParameterValues(self._places, inputs)
        try:
            out[:] = runner.simulate(0, share * self.workload.duration, len(out) + 1)[1:]
        except RuntimeError:
            out[:] = np.nan

    @cached_property
    def _places(self) -> Floats:
        equations, names = self.workload.equations, self._runner.model.getGlobalParameterIds()
        return np.array([names.index(str(s)) for s in [*equations.y, *equations.coefficients]], np.int32)

    @cached_property
    def _runner(self) -> roadrunner.RoadRunner:
        runner = roadrunner.RoadRunner(as_sbml(self.workload.equations))
        runner.timeCourseSelections = [f"y{place}" for place in self.workload.watched_places]
        return runner
