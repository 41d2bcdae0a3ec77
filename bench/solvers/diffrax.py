"""Diffrax, vectorised over the batch. The tolerance is an argument, so that JAX compiles it once."""

from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import sympy

from bench.equations import TIME
from bench.sharing import share_work
from bench.solver import Setting, Solution, Solver
from bench.workload import Batch, Workload

METHODS = {
    "tsit5": diffrax.Tsit5,
    "dopri8": diffrax.Dopri8,
    "kvaerno5": diffrax.Kvaerno5,
    "euler": diffrax.Euler,
}
MAX_STEPS = 2**16
MAX_STEPS_IN_REVERSE = 256  # each has a checkpoint, so that none is taken twice


class Diffrax(Solver):
    lanes = 8

    def __init__(self, workload: Workload, device: str) -> None:
        super().__init__(workload, device)
        self._compiled: dict[tuple[str, str], Callable[..., Any]] = {}

    def version(self) -> str:
        return f"{diffrax.__version__} on JAX {jax.__version__}"

    def methods(self) -> list[str]:
        workload = self.workload
        if workload.equations.is_paced:
            return []
        if workload.fixed:
            return [name for name in METHODS if name == workload.fixed["method"]]
        return ["kvaerno5"] if workload.stiff else ["tsit5", "dopri8"]

    def tunings(self) -> list[str]:
        return ["forward", "reverse"] if self.workload.sensitivity else [""]

    def solve(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        key = setting.method, setting.tuning
        if key not in self._compiled:
            self._compiled[key] = jax.jit(_batch_function(self.workload, *key))
        with (
            jax.enable_x64(self.workload.precision == "f64"),
            jax.default_device(jax.devices(self.device)[0]),
        ):
            seeds = jax.random.split(jax.random.key(0), len(batch.runs))
            arguments = *map(jnp.asarray, self.workload.inputs(batch.runs)), seeds, jnp.asarray(setting.rtol)
            results, succeeded = jax.block_until_ready(self._compiled[key](*arguments))
            seconds = self.best_time(lambda: jax.block_until_ready(self._compiled[key](*arguments)), repeats)
            scored = np.asarray(results[batch.scored], np.float64)
            outputs = scored if self.workload.summarised else self.workload.outputs(scored)
            return Solution(outputs, int((~succeeded).sum()), seconds)


def _batch_function(workload: Workload, method: str, mode: str) -> Callable[..., Any]:
    equations = workload.equations
    symbols = [equations.parameters[name] for name in workload.sensitivity]
    chosen = np.array([list(equations.coefficients).index(symbol) for symbol in symbols], int)
    solve_run = _run_function(workload, method, mode)

    def with_gradient(y: Any, p: Any, seed: Any, rtol: Any) -> Any:
        def by_chosen(values: Any) -> Any:
            samples, succeeded = solve_run(y, p.at[chosen].set(values), seed, rtol)
            return samples, (samples, succeeded)

        differentiate = jax.jacrev if mode == "reverse" else jax.jacfwd
        gradient, (samples, succeeded) = differentiate(by_chosen, has_aux=True)(p[chosen])
        return jnp.concatenate([samples, gradient.reshape(workload.samples, -1)], 1), succeeded

    def solve_batch(*arguments: Any) -> Any:
        samples, succeeded = jax.vmap(with_gradient if symbols else solve_run, (0, 0, 0, None))(*arguments)
        return workload.outputs(samples) if workload.summarised else samples, succeeded

    return solve_batch


def _run_function(workload: Workload, method: str, mode: str) -> Callable[..., Any]:
    equations, watched = workload.equations, np.array(workload.watched_places)
    drift = diffrax.ODETerm(_field(workload, equations.drift()))
    reverses = mode == "reverse"

    def solve_run(y: Any, p: Any, seed: Any, rtol: Any) -> Any:
        terms = drift
        if equations.noise:
            path = diffrax.UnsafeBrownianPath((), seed)
            terms = diffrax.MultiTerm(
                drift, diffrax.ControlTerm(_field(workload, equations.diffusion()), path)
            )
        when = {"ts": workload.times} if workload.samples > 1 else {"t1": True}
        adaptive = diffrax.PIDController(rtol, rtol * workload.atol_ratio)
        solution = diffrax.diffeqsolve(
            terms,
            METHODS[method](),
            t0=0,
            t1=workload.duration,
            dt0=workload.fixed["step"] if workload.fixed else None,
            y0=y,
            args=p,
            saveat=diffrax.SaveAt(**when, fn=lambda t, y, p: y[watched]),
            stepsize_controller=diffrax.ConstantStepSize() if workload.fixed else adaptive,
            adjoint=diffrax.RecursiveCheckpointAdjoint(MAX_STEPS_IN_REVERSE)
            if reverses
            else diffrax.ForwardMode(),
            max_steps=MAX_STEPS_IN_REVERSE if reverses else MAX_STEPS,
            throw=False,
        )
        return solution.ys, solution.result == diffrax.RESULTS.successful

    return solve_run


def _field(workload: Workload, values: list[sympy.Expr]) -> Callable[..., Any]:
    arguments = TIME, workload.equations.y, list(workload.equations.coefficients)
    formulas = sympy.lambdify(arguments, values, "jax", cse=share_work)
    return lambda t, y, p: jnp.array(formulas(t, y, p), y.dtype)
