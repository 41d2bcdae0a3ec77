"""modax, whose CUDA kernels JAX calls. It solves in f64 only, and stores every state at every sample."""

import functools
import importlib.metadata
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import sympy
from modax import rodas5P, tsit5

from bench.equations import Equations
from bench.sharing import share_work
from bench.solver import Setting, Solution, Solver, is_plain
from bench.workload import Batch

MAX_STEPS = 100_000


class Modax(Solver):
    def version(self) -> str:
        return importlib.metadata.version("modax-solvers")

    def methods(self) -> list[str]:
        workload = self.workload
        if not is_plain(workload) or workload.fixed or workload.summarised:
            return []
        return ["rodas5p-fp32", "rodas5p-fp64"] if workload.stiff else ["tsit5"]  # the precision of the LU

    def solve(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        workload = self.workload
        method = self._method(setting.method)

        def solve_batch(initial: Any, values: Any) -> Any:
            return method(
                self._rates,
                initial,
                np.concatenate([[0], workload.times]),
                values,
                rtol=setting.rtol,
                atol=setting.rtol * workload.atol_ratio,
                max_steps=MAX_STEPS,
                return_stats=True,
            )

        compiled = jax.jit(solve_batch)
        arguments = [jnp.asarray(array) for array in workload.inputs(batch.runs)]
        states, counts = jax.block_until_ready(compiled(*arguments))
        seconds = self.best_time(lambda: jax.block_until_ready(compiled(*arguments)), repeats)
        failed = (counts["loop_steps"] >= MAX_STEPS) | ~jnp.isfinite(states[:, -1]).all(1)
        samples = np.asarray(states[batch.scored])[:, 1:, workload.watched_places]
        return Solution(workload.outputs(samples), int(failed.sum()), seconds)

    def _method(self, name: str) -> Callable[..., Any]:
        if name == "tsit5":
            return functools.partial(tsit5.solve)
        equations = self.workload.equations
        pattern = np.array([[rate.has(y) for y in equations.y] for rate in equations.rates])
        return functools.partial(rodas5P.solve, lu_precision=name.partition("-")[2], sparsity=pattern)

    @functools.cached_property
    def _rates(self) -> Callable[..., Any]:
        return rates_function(self.workload.equations)


def rates_function(equations: Equations) -> Callable[..., Any]:
    """Plain Python from (y, t, p) to a tuple of floats, which is what Numba compiles for the device."""
    parts, rates = share_work(equations.rates)
    lines = [f"{symbol} = y[{i}]" for i, symbol in enumerate(equations.y)]
    lines += [f"{symbol} = p[{i}]" for i, symbol in enumerate(equations.coefficients)]
    lines += [f"{symbol} = {sympy.pycode(value)}" for symbol, value in parts]
    lines.append("return (" + "".join(f"{sympy.pycode(rate.evalf(17))}, " for rate in rates) + ")")
    scope: dict[str, Callable[..., Any]] = {}
    exec("import math\ndef rates(y, t, p):\n    " + "\n    ".join(lines), scope)
    return scope["rates"]
