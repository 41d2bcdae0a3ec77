"""A population with its own doses and sampling times, from a data frame to predictions, beside rxode2."""

import os
import subprocess
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas

import odec
from bench.places import BENCH, CACHE

SUBJECTS, SAMPLES, DOSES, INTERVAL = 3000, 20, 7, 24
ERROR_LIMIT = 1e-5
TARGET_RATIO = 20
MODEL = """
param ka = 1, CL = 3, V = 35, Q = 5, V2 = 60
state gut = 0, central = 0, peripheral = 0
cp = central/V
gut' = -ka*gut
central' = ka*gut - CL*cp - Q*(cp - peripheral/V2)
peripheral' = Q*(cp - peripheral/V2)
"""


def make_trial() -> tuple[pandas.DataFrame, Any]:
    """The records, and the exact concentration at each sample."""
    random = np.random.default_rng(0)
    ka, clearance, volume = np.array([[1], [3], [35]]) * random.lognormal(0, 0.3, (3, SUBJECTS))
    times = np.sort(random.uniform(0.5, DOSES * INTERVAL, (SUBJECTS, SAMPLES)))
    amounts = random.choice([100.0, 200.0, 400.0], SUBJECTS)
    rates = np.zeros((SUBJECTS, 3, 3))
    rates[:, 0, 0], rates[:, 1, 0], rates[:, 1, 1] = -ka, ka, -(clearance + 5) / volume
    rates[:, 2, 1], rates[:, 1, 2], rates[:, 2, 2] = 5 / volume, 5 / 60, -5 / 60
    exponents, modes = np.linalg.eig(rates)
    weights = modes[:, 1, :] * np.linalg.inv(modes)[:, :, 0]
    since = np.maximum(times[..., None] - INTERVAL * np.arange(DOSES), 0)
    response = np.einsum("sk,stdk->st", weights, np.exp(since[..., None] * exponents[:, None, None, :])).real

    def by_subject(of_dose: Any, of_samples: Any) -> Any:
        dose = np.broadcast_to(of_dose, SUBJECTS)
        return np.column_stack([dose, np.broadcast_to(of_samples, times.shape)]).ravel()

    columns = {"TIME": (0, times), "EVID": (1, 0), "AMT": (amounts, 0), "CMT": (1, 2)}
    columns |= {"ADDL": (DOSES - 1, 0), "II": (INTERVAL, 0)}
    constants = {"ID": np.arange(1, SUBJECTS + 1), "ka": ka, "CL": clearance, "V": volume}
    records = {name: values.repeat(1 + SAMPLES) for name, values in constants.items()}
    records |= {name: by_subject(*values) for name, values in columns.items()}
    return pandas.DataFrame(records), response * (amounts / volume)[:, None]


def at_the_limit(solve: Callable[[float], tuple[float, Any]], exact: Any) -> tuple[float, float, float]:
    """The loosest tolerance whose error is within the limit, that error, and the seconds."""
    for rtol in 10 ** -np.arange(4, 10, 0.5):
        seconds, predicted = solve(rtol)
        errors = np.abs(predicted.reshape(exact.shape) - exact).max(axis=1) / exact.max(axis=1)
        if (error := np.quantile(errors, 0.95)) <= ERROR_LIMIT:
            return rtol, error, seconds
    raise RuntimeError(f"no tolerance gives an error within {ERROR_LIMIT}")


def population(device: str) -> str:
    records, exact = make_trial()
    records.to_csv(CACHE / "records.csv", index=False)
    solver = odec.parse(MODEL).compile(records=records, save="cp", predict=True, device=device, threads=1)
    clock = time.process_time if device == "cpu" else time.perf_counter

    def with_odec(rtol: float) -> tuple[float, Any]:
        seconds = np.inf
        for _ in range(5):
            start = clock()
            predicted = solver.solve(records=records, rtol=rtol).predictions["cp"]
            seconds = min(seconds, clock() - start)
        return seconds, predicted

    def with_rxode2(rtol: float) -> tuple[float, Any]:
        command = ["Rscript", BENCH / "population.R", CACHE / "records.csv", str(rtol), CACHE / "rxode2.bin"]
        path = f"{os.environ['ODEC_R_BIN']}:{os.environ['PATH']}"
        printed = subprocess.check_output(
            list(map(str, command)), env={**os.environ, "PATH": path}, text=True
        )
        return float(printed.split()[-1]), np.fromfile(CACHE / "rxode2.bin")

    rows = {"odec": at_the_limit(with_odec, exact), "rxode2": at_the_limit(with_rxode2, exact)}
    return "\n".join(
        [
            f"## {SUBJECTS:,} subjects, each with {DOSES} doses and {SAMPLES} sampling times\n",
            "| Solver | rtol | Error | ms |\n|---|---|---|---|",
            *(
                f"| {name} | {r:.1g} | {e:.1g} | {1e3 * seconds:.1f} |"
                for name, (r, e, seconds) in rows.items()
            ),
            f"\nThe ratio is {rows['rxode2'][2] / rows['odec'][2]:.1f}, and the target {TARGET_RATIO}.",
        ]
    )
