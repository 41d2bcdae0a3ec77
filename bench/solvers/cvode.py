"""CVODE, from SUNDIALS."""

import sys

from bench import native
from bench.solver import LARGEST_DENSE, is_plain
from bench.solvers.compiled import CompiledSolver


class Cvode(CompiledSolver):
    driver = "cvode.cpp.in"
    libraries = ("sundials_cvode", "sundials_sunlinsolklu", "sundials_core")
    flags = (f"-isystem{sys.prefix}/include/suitesparse",)

    def methods(self) -> list[str]:
        if not self.workload.stiff or not is_plain(self.workload):
            return []
        is_small = len(self.workload.equations.states) <= LARGEST_DENSE
        return ["dense", "klu"] if is_small else ["klu", "gmres5", "gmres20"]

    def model_code(self) -> str:
        return native.model_code(self.workload, with_jacobian=True)
