"""A gradient by 256 parameters, beside Diffrax's and beside the solve alone, at equal error.

See adjoints.py for the optional second part.
"""

import math
import os
import subprocess
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

import odec
from bench import report
from bench.places import BENCH
from bench.solver import CLOCKS

SPECIES = 16
DURATION = 20
RUNS = {"cpu": 256, "gpu": 65536}
ERROR_LIMIT = 1e-5  # of a run's largest derivative
TOLERANCES = [10 ** (-k / 2) for k in range(7, 19)]
REFERENCE_TOLERANCE = 1e-11
REPEATS = 5
KERNEL_REPEATS = 500  # these times are on the wall clock, and short
TARGET_RATIO, TARGET_SOLVES = 2, 5

Gradients = Callable[[float], Any]  # at a tolerance, as [run, parameter]


def gradient_study(device: str) -> str:
    sections = [_beside_diffrax(device)]
    if folder := os.environ.get("ODEC_BENCH_PETAB"):
        tools = os.environ["ODEC_AMICI_BIN"]
        command = [f"{tools}/python", "-m", "bench.adjoints", folder, device]
        path = f"{tools}:{os.environ['PATH']}"
        printed = subprocess.check_output(command, env={**os.environ, "PATH": path}, text=True)
        sections.append(printed[printed.index("Milliseconds") :].strip())  # below the output of its builds
    return "\n\n".join(sections)


def _beside_diffrax(device: str) -> str:
    growth = np.linspace(1, 1.5, RUNS[device])
    model = odec.load(BENCH / "models/competition.ode")
    job: dict[str, Any] = {"duration": DURATION, "table": {"growth": growth}, "device": device, "threads": 1}
    plain, reverse = model.compile(**job), model.compile(**job, sensitivity="a", gradient="loss")

    def ours(rtol: float) -> Any:
        final = reverse.solve(rtol=rtol).final
        return np.stack([final[name] for name in final.derivatives().values()], axis=1)

    def kernel_seconds(rtol: float) -> Any:
        """Of the gradient and of the solve alone. They take turns, so that both meet the same load."""
        turns = [
            [each.solve(rtol=rtol).timing["kernel_ms"] for each in (reverse, plain)]
            for _ in range(KERNEL_REPEATS)
        ]
        return np.min(turns, axis=0) / 1e3

    with jax.enable_x64(True), jax.default_device(jax.devices(device)[0]):
        reference = np.asarray(_diffrax(diffrax.Dopri8(), growth, 1024)(REFERENCE_TOLERANCE))
        theirs = math.inf
        for method in (diffrax.Tsit5(), diffrax.Dopri8()):
            gradients = _diffrax(method, growth, 64)
            call = partial(gradients, _loosest_tolerance(gradients, reference))
            theirs = min(theirs, *timeit.repeat(call, timer=CLOCKS[device], repeat=REPEATS, number=1))

    rtol = _loosest_tolerance(ours, reference)
    seconds, plain_seconds = kernel_seconds(rtol)
    ratio, solves = theirs / seconds, seconds / plain_seconds
    figures = [
        1e6 * seconds / len(growth),
        1e6 * theirs / len(growth),
        ratio,
        TARGET_RATIO,
        solves,
        TARGET_SOLVES,
    ]
    is_met = ratio >= TARGET_RATIO and solves <= TARGET_SOLVES
    head = ["odec", "Diffrax", "Ratio", "Target", "Solves", "Target", "Met"]
    rows = [[*map(report.number, figures), "yes" if is_met else "no"]]
    return f"Microseconds per run for a gradient by {SPECIES**2} parameters.\n\n{report.table(head, rows)}"


def _loosest_tolerance(gradients: Gradients, reference: Any) -> float:
    scales = np.abs(reference).max(axis=1, keepdims=True)
    return next(
        rtol for rtol in TOLERANCES if (np.abs(gradients(rtol) - reference) / scales).max() <= ERROR_LIMIT
    )


def _diffrax(method: Any, growth: Any, max_steps: int) -> Gradients:
    """The model with a matrix product. Each step has a checkpoint, so that none is taken twice."""
    golden, i = (math.sqrt(5) - 1) / 2, np.arange(1, SPECIES + 1)
    interactions = np.eye(SPECIES) + 4 / SPECIES * (golden * np.outer(i, i**2 + 3) % 1)
    initial = 0.1 + 0.5 * (golden * i % 1)

    def rates(_: Any, y: Any, args: Any) -> Any:
        (x, _), (a, r) = y, args
        return x * (r - a @ x), jnp.sum((x - 0.3) ** 2)

    def loss(a: Any, r: Any, rtol: Any) -> Any:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(rates),
            method,
            t0=0,
            t1=DURATION,
            dt0=None,
            y0=(jnp.asarray(initial), jnp.zeros(())),
            args=(a, r),
            stepsize_controller=diffrax.PIDController(rtol, 1e-2 * rtol),
            adjoint=diffrax.RecursiveCheckpointAdjoint(max_steps),
            max_steps=max_steps,
        ).ys[1][0]

    batched = jax.jit(jax.vmap(jax.grad(loss), (None, 0, None)))
    return lambda rtol: np.asarray(batched(interactions, growth, rtol)).reshape(len(growth), -1)
