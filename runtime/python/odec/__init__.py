"""Solves very large batches of ordinary differential equations on GPUs and CPUs.

model = odec.load("lorenz.ode")
result = model.solve(duration=10, sweep={"rho": np.linspace(0, 28, 1000)}, summary="max(z)")
result.summaries["max(z)"]
"""

from ._model import Inaccurate, Model, RowsLeftOut, RunsFailed, Solver, load, parse
from ._native import CompileError, Error
from ._result import Result, open

__all__ = [
    "CompileError",
    "Error",
    "Inaccurate",
    "Model",
    "Result",
    "RowsLeftOut",
    "RunsFailed",
    "Solver",
    "load",
    "open",
    "parse",
]
