"""Solves very large batches of ordinary differential equations on GPUs and CPUs.

model = odec.load("lorenz.ode")
result = model.solve(duration=10, sweep={"rho": np.linspace(0, 28, 1000)}, summary="max(z)")
result.summaries["max(z)"]
"""

import os
from typing import TYPE_CHECKING, Any

from ._model import Inaccurate, Model, RowsLeftOut, RunsFailed, Solver, load, parse
from ._native import CompileError, Error
from ._result import Result, open

if TYPE_CHECKING:
    from ._petab import Problem


def petab(path: str | os.PathLike[str], **settings: Any) -> "Problem":
    """Reads a PEtab problem from its YAML file. The keywords are those of `Model.solve`."""
    # Only now, since it needs the package `petab`.
    from ._petab import Problem

    return Problem(path, settings)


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
    "petab",
]
