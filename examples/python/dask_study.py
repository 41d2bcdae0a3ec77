"""Spreads a study over a Dask cluster: each task takes the solver along, and solves one batch with it."""

import sys

import numpy as np
from distributed import Client

import odec

OSCILLATOR = """
param damping = 0.1, frequency = 1
state x = 0, v = 0
x' = v
v' = cos(frequency*t) - damping*v - x
summary speed = max(v)
"""


def resonance_peak(damping: float, solver: odec.Solver) -> float:
    return float(solver.solve(set={"damping": damping}).summaries["speed"].max())


def main() -> None:
    frequencies = np.linspace(0.5, 1.5, 101)
    solver = odec.parse(OSCILLATOR).compile(warmup=100, duration=15, sweep={"frequency": frequencies})
    dampings = [0.2, 0.4, 0.5, 1.0]
    # With a scheduler's address as the argument, this uses that cluster.
    client = Client(sys.argv[1]) if len(sys.argv) > 1 else Client(n_workers=2, dashboard_address=None)
    with client:
        peaks = client.gather(client.map(resonance_peak, dampings, solver=solver))
    for damping, peak in zip(dampings, peaks, strict=True):
        print(f"damping {damping}: {peak:.2f}")


if __name__ == "__main__":
    main()
