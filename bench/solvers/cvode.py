"""CVODE, from SUNDIALS."""

from bench import native
from bench.solver import is_plain
from bench.solvers.compiled import CompiledSolver


class Cvode(CompiledSolver):
    driver = "cvode.cpp.in"
    libraries = ("sundials_cvode", "sundials_core")

    def methods(self) -> list[str]:
        return ["bdf"] if self.workload.stiff and is_plain(self.workload) else []

    def model_code(self) -> str:
        equations = self.workload.equations
        jacobian = native.function("jacobian_by_columns", equations, list(equations.jacobian().T))
        return native.function("rates", equations, equations.rates) + jacobian
