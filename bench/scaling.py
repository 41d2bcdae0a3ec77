"""How the time grows with the batch and with the model."""

import math
from dataclasses import replace

import numpy as np

from bench.race import Race, Rules, run_race
from bench.workload import Batch, Workload

Curves = dict[str, dict[int, float]]  # for each solver, seconds by size

STATE_COUNTS = [4, 8, 16, 32, 64, 128, 256, 512]
LARGEST_CPU_BATCH = 4**8


def by_batch_size(race: Race, rules: Rules) -> Curves:
    """The time per run with each solver's best setting, for ever finer samples of the workload's sweep."""
    total = race.workload.size
    largest = total if rules.device == "gpu" else LARGEST_CPU_BATCH
    sizes = [4**power for power in range(int(math.log(largest, 4) + 0.5) + 1) if 4**power <= largest]
    batches = {n: Batch((2 * np.arange(n) + 1) * total // (2 * n), np.arange(1)) for n in sizes}
    return {
        name: {
            n: race.solvers[name].solve(standing.best.setting, batch, rules.effort.final_repeats).seconds / n
            for n, batch in batches.items()
        }
        for name, standing in race.standings.items()
        if standing.best
    }


def by_state_count(ring: Workload, rules: Rules) -> Curves:
    """The time per run and state at the error limit, for a model whose size is its constant N."""
    rules = replace(rules, effort=replace(rules.effort, span=1, tunes=rules.device == "gpu"))
    curves: Curves = {}
    for states in STATE_COUNTS:
        for name, standing in run_race(replace(ring, constants={"N": states}), rules).standings.items():
            curves.setdefault(name, {})[states] = standing.seconds / states
    return curves
