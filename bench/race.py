"""Puts odec and its peers side by side on one workload."""

import importlib
import math
from dataclasses import dataclass

from bench.measure import Effort, Standing, Trial
from bench.reference import Reference
from bench.solver import Solver
from bench.workload import Workload

PEERS = {
    "cpu": ["heyoka", "odeint", "cvode", "baseline", "roadrunner", "numba", "myokit", "diffrax"],
    "gpu": ["cubie", "modax", "diffrax"],
}
USUAL_ON_CPU = ["heyoka", "odeint", "cvode", "baseline", "roadrunner"]


@dataclass(frozen=True)
class Rules:
    device: str
    peers: list[str]  # empty for the usual ones
    effort: Effort


@dataclass(frozen=True)
class Race:
    workload: Workload
    solvers: dict[str, Solver]
    standings: dict[str, Standing]

    @property
    def ratio(self) -> float:
        """The best peer's time over odec's; NaN if no peer reached the limit."""
        peers = [standing.seconds for name, standing in self.standings.items() if name != "odec"]
        best = min(peers, default=math.inf)
        return best / self.standings["odec"].seconds if best < math.inf else math.nan


def run_race(workload: Workload, rules: Rules) -> Race:
    usual = PEERS["gpu"] if rules.device == "gpu" else workload.cpu_peers or USUAL_ON_CPU
    solvers = {name: _solver(name, workload, rules.device) for name in ["odec", *(rules.peers or usual)]}
    solvers = {name: solver for name, solver in solvers.items() if solver.methods()}
    reference = Reference(workload)
    standings = {name: Trial(solver, reference, rules.effort).standing() for name, solver in solvers.items()}
    return Race(workload, solvers, standings)


def _solver(name: str, workload: Workload, device: str) -> Solver:
    # Imported on demand: JAX takes seconds to load, and CuBIE and modax are installed only for a GPU.
    solver: Solver = getattr(importlib.import_module(f"bench.solvers.{name}"), name.title())(workload, device)
    return solver
