"""Delay equations: Mackey-Glass beside JiTCDDE, and a brain network beside The Virtual Brain."""

import contextlib
import importlib.metadata
import logging
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import odec
from bench.places import BENCH
from bench.workload import Floats

TARGET = 10  # times as fast

DELAYS = np.linspace(10, 20, 256)
SCORED = slice(None, None, 16)  # the runs that the peer solves
DURATION = 300.0
ERROR_LIMIT = 1e-4
TOLERANCES = 10 ** -np.arange(3, 9, 0.5)

REGIONS, EDGES, LONGEST_TRACT = 76, 1560, 150.0  # as in the peer's own connectome
STEP, NETWORK_DURATION, SIGMA = 0.1, 200.0, 0.01
COUPLINGS, SPEEDS = np.linspace(0, 0.05, 16), np.array([2.0, 4.0])
AGREEMENT = 1e-4  # the peer keeps its past in f32

Timed = tuple[Floats, float]  # the results, and the processor's seconds for each run


@dataclass(frozen=True)
class Row:
    job: str
    peer: str
    setting: str
    own_seconds: float
    peer_seconds: float


def delay_study(device: str) -> str:
    """A table of the times for each run."""
    lines = [
        "## Delay equations\n",
        "| Job | Peer | Settings | odec | The peer | Ratio | Target |",
        "|---|---|---|--:|--:|--:|--:|",
    ]
    for row in (_mackey_glass(device), *_brain(device)):
        lines.append(
            f"| {row.job} | {row.peer} {importlib.metadata.version(row.peer)} | {row.setting} "
            f"| {1e3 * row.own_seconds:.3g} ms | {1e3 * row.peer_seconds:.3g} ms "
            f"| {row.peer_seconds / row.own_seconds:.3g} | {TARGET} |"
        )
    return "\n".join(lines)


def _best_of_three(solver: odec.Solver, runs: int, device: str) -> tuple[odec.Result, float]:
    seconds = []
    for _ in range(3):
        start = time.process_time()
        result = solver.solve()
        seconds.append(time.process_time() - start if device == "cpu" else result.timing["kernel_ms"] / 1e3)
    return result, min(seconds) / runs


def _resources(device: str) -> dict[str, object]:
    return {"device": device, "threads": 1} if device == "cpu" else {"device": device}


def _mackey_glass(device: str) -> Row:
    model = odec.load(BENCH / "models/mackey_glass.ode")

    def own(rtol: float) -> Timed:
        solver = model.compile(
            duration=DURATION, table={"tau": DELAYS}, rtol=rtol, atol=rtol, **_resources(device)
        )
        result, seconds = _best_of_three(solver, len(DELAYS), device)
        return np.asarray(result.final["x"])[SCORED], seconds

    peer = _jitcdde()
    reference = peer(1e-11)[0]

    def at_limit(solve: Callable[[float], Timed]) -> tuple[float, float]:
        for rtol in TOLERANCES:
            values, seconds = solve(rtol)
            if np.abs(values - reference).max() <= ERROR_LIMIT:
                return rtol, seconds
        raise RuntimeError("no tolerance reaches the error limit on Mackey-Glass")

    (own_rtol, own_seconds), (peer_rtol, peer_seconds) = at_limit(own), at_limit(peer)
    setting = f"error {ERROR_LIMIT:.0e}, at rtol {own_rtol:.0e} and {peer_rtol:.0e}"
    return Row("Mackey-Glass", "jitcdde", setting, own_seconds, peer_seconds)


def _jitcdde() -> Callable[[float], Timed]:
    import symengine  # noqa: PLC0415
    from jitcdde import jitcdde, t, y  # noqa: PLC0415

    tau = symengine.Symbol("tau")
    past = y(0, t - tau)
    equation = jitcdde(
        [0.2 * past / (1 + past**10) - 0.1 * y(0)], control_pars=[tau], max_delay=DELAYS.max(), verbose=False
    )
    # It builds with setuptools, which would read the project's own pyproject.toml.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        equation.compile_C()

    def solve(rtol: float) -> Timed:
        values, seconds = [], 0.0
        for delay in DELAYS[SCORED]:
            equation.purge_past()
            equation.constant_past([1.2])
            equation.set_integration_parameters(rtol=rtol, atol=rtol, min_step=1e-14)
            equation.set_parameters(delay)
            equation.adjust_diff(1e-10)
            start = time.process_time()
            values.append(equation.integrate(DURATION)[0])
            seconds += time.process_time() - start
        return np.array(values), seconds / len(values)

    return solve


def _connectome() -> tuple[Floats, Floats]:
    """Random weights and tract lengths. The peer rounds delays to whole steps, so these are whole already."""
    random = np.random.default_rng(1)
    weights = np.zeros(REGIONS**2)
    pairs = np.flatnonzero(~np.eye(REGIONS, dtype=bool))
    weights[random.choice(pairs, EDGES, replace=False)] = random.uniform(0.5, 3, EDGES)
    grain = STEP * SPEEDS.max()
    lengths = grain * np.round(random.uniform(10, LONGEST_TRACT, REGIONS**2) / grain)
    return weights.reshape(REGIONS, REGIONS), lengths.reshape(REGIONS, REGIONS)


def _brain(device: str) -> list[Row]:
    """Neighbouring runs read their past fastest if they share their delays, so both orders are timed."""
    weights, lengths = _connectome()
    peer_seconds = min(_virtual_brain(weights, lengths, SIGMA)[1] for _ in range(3))
    reference = _virtual_brain(weights, lengths, 0)[0]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        np.save(Path(scratch, "weights.npy"), weights)
        np.save(Path(scratch, "lengths.npy"), lengths)
        model = odec.load(shutil.copy(BENCH / "models/brain.ode", scratch))
        for sweep in ({"speed": SPEEDS, "coupling": COUPLINGS}, {"coupling": COUPLINGS, "speed": SPEEDS}):
            solver = model.compile(
                duration=NETWORK_DURATION,
                dt=STEP,
                method="euler_maruyama",
                sweep=sweep,
                set={"sigma": SIGMA},
                **_resources(device),
            )
            own_seconds = _best_of_three(solver, COUPLINGS.size * SPEEDS.size, device)[1]
            quiet = np.asarray(solver.solve(set={"sigma": 0}).final["V"]).reshape(REGIONS, -1)[:, -1]
            difference = np.abs(quiet - reference).max()
            if not difference <= AGREEMENT:
                raise RuntimeError(f"without noise, the two networks differ by {difference}")
            setting = f"{NETWORK_DURATION / STEP:,.0f} Euler-Maruyama steps; {' by '.join(sweep)}"
            job = f"{REGIONS} regions, {EDGES:,} delays"
            rows.append(Row(job, "tvb-library", setting, own_seconds, peer_seconds))
    return rows


def _virtual_brain(weights: Floats, lengths: Floats, sigma: float) -> Timed:
    """The batch's last run."""
    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):
        from tvb.simulator import lab  # noqa: PLC0415

    network = lab.connectivity.Connectivity(
        weights=weights,
        tract_lengths=lengths,
        speed=SPEEDS[-1:],
        region_labels=np.arange(REGIONS).astype("U128"),
        centres=np.zeros((REGIONS, 3)),
    )
    past = np.zeros((round(lengths.max() / SPEEDS[-1] / STEP) + 1, 2, REGIONS, 1))
    past[:, 0, :, 0] = np.sin(np.arange(1, REGIONS + 1))
    simulator = lab.simulator.Simulator(
        model=lab.models.Generic2dOscillator(),
        connectivity=network,
        conduction_speed=float(SPEEDS[-1]),
        coupling=lab.coupling.Linear(a=COUPLINGS[-1:]),
        integrator=lab.integrators.EulerStochastic(
            dt=STEP, noise=lab.noise.Additive(nsig=np.array([sigma**2 / 2]))
        ),
        monitors=[lab.monitors.SubSample(period=NETWORK_DURATION)],
        initial_conditions=past,
    ).configure()
    start = time.process_time()
    simulator.run(simulation_length=NETWORK_DURATION)
    return simulator.current_state[0, :, 0], time.process_time() - start
