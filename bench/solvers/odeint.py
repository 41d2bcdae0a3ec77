"""Boost.odeint."""

from bench import native
from bench.equations import TIME
from bench.solver import LARGEST_DENSE, is_plain
from bench.solvers.compiled import CompiledSolver


class Odeint(CompiledSolver):
    driver = "odeint.cpp.in"

    def version(self) -> str:
        return super().version().replace("_", ".")

    def methods(self) -> list[str]:
        if self.workload.fixed or not is_plain(self.workload):
            return []
        if self.workload.stiff:
            return ["rosenbrock4"] if len(self.workload.equations.states) <= LARGEST_DENSE else []
        single = ["dopri5_f32", "cash_karp_f32"] if self.workload.precision == "f32" else []
        return ["dopri5", "cash_karp", "fehlberg78", *single]

    def model_code(self) -> str:
        equations = self.workload.equations
        code = f"constexpr int states = {len(equations.states)};\n"
        code += native.model_code(self.workload)
        if not self.workload.stiff:
            return code + ("#define SINGLE\n" if self.workload.precision == "f32" else "")
        code += native.function("jacobian_by_rows", equations, list(equations.jacobian()))
        code += native.function("time_derivative", equations, [rate.diff(TIME) for rate in equations.rates])
        return code + "#define STIFF\n"
