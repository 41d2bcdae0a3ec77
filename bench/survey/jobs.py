"""The survey's jobs, as flags. Each adds one feature to another job, which a peer does by itself."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
from scipy.stats import qmc

from bench.places import BENCH
from bench.survey.timing import Call

MODEL = BENCH / "models/effect.ode"
SAVED_VALUES = 22  # of a run: two states at eleven times
SAMPLES_PER_RUN, DOSES_PER_RUN = 3, 2

Flags = dict[str, str]
Columns = dict[str, Any]


def tables(runs: int) -> dict[str, Columns]:
    random = np.random.default_rng(1)

    def by_run(each: int) -> Columns:
        return {"run": np.repeat(np.arange(runs), each), "t": np.tile(np.linspace(0, 2, each), runs)}

    doses = runs * DOSES_PER_RUN
    return {
        "table": {"clearance": random.uniform(0.5, 0.501, runs), "delay": random.uniform(2, 2.002, runs)},
        "input": by_run(SAMPLES_PER_RUN) | {"infusion": random.random(runs * SAMPLES_PER_RUN).round(4)},
        "doses": by_run(DOSES_PER_RUN)
        | {"state": np.full(doses, "level"), "amount": random.random(doses).round(4)},
    }


def write_tables(runs: int) -> None:
    for name, columns in tables(runs).items():
        plain = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(pyarrow.table(columns), f"{name}-{runs}.csv", plain)
        np.savez(f"{name}-{runs}.npz", **columns)


@dataclass
class Peer:
    name: str
    prepare: Callable[[int], Call]


def _on_values(name: str, rows: int, work: Callable[[Any], object]) -> Peer:
    def prepare(runs: int) -> Call:
        values = np.random.default_rng(1).random((rows, runs))
        return lambda: work(values)

    return Peer(name, prepare)


def _reading(name: str) -> Peer:
    serial = pyarrow.csv.ReadOptions(use_threads=False)
    return Peer("pyarrow.csv", lambda runs: lambda: pyarrow.csv.read_csv(f"{name}-{runs}.csv", serial))


def _loading(name: str) -> Peer:
    return Peer("numpy.load", lambda runs: lambda: dict(np.load(f"{name}-{runs}.npz")))


def _printing(rows_per_run: int, whole: int, real: int) -> Peer:
    def prepare(runs: int) -> Call:
        rows, random = runs * rows_per_run, np.random.default_rng(1)
        columns = [np.arange(rows)] * whole + [random.random(rows)] * real
        frame = pyarrow.table(columns, names=[str(i) for i in range(len(columns))])
        return lambda: pyarrow.csv.write_csv(frame, os.devnull)

    return Peer("pyarrow.csv", prepare)


def _save(values: Any) -> None:
    with open("peer.npy", "wb") as file:
        np.save(file, values)
        os.fdatasync(file)


@dataclass
class Job:
    name: str
    base: str
    added: Flags  # N stands for the number of runs
    peer: Peer | None = None

    def flags(self, runs: int) -> Flags:
        earlier = next((job.flags(runs) for job in JOBS if job.name == self.base), {"duration": "2"})
        flags = earlier | {flag: text.replace("N", str(runs)) for flag, text in self.added.items()}
        return {flag: text for flag, text in flags.items() if text}


# Values lie close to the defaults, so that the solve itself costs the same with and without them.
_DRAWS = {"sample": "clearance=uniform(0.5,0.501),delay=lognormal(0.693,0.001)"}
_QUANTILES = [0.05, 0.5, 0.95]
_BANDS = {"reduce": ",".join(f"quantile({q})" for q in _QUANTILES)}
_NUMPY_BANDS = _on_values("numpy.quantile", SAVED_VALUES, lambda v: np.quantile(v, _QUANTILES, 1))

JOBS = [
    Job("repeats", "", {"runs": "N"}),
    Job("sweep", "", {"sweep": "clearance=linspace(0.1,1,N)"}),
    Job(
        "samples",
        "repeats",
        _DRAWS,
        _on_values("numpy.random", 2, lambda v: np.random.default_rng().lognormal(size=v.shape)),
    ),
    Job(
        "Sobol samples",
        "repeats",
        _DRAWS | {"sobol": "true"},
        Peer("scipy.stats.qmc", lambda runs: lambda: qmc.Sobol(2).random_base2(runs.bit_length())),
    ),
    Job("table, CSV", "repeats", {"runs": "", "table": "table-N.csv"}, _reading("table")),
    Job("table, npz", "repeats", {"runs": "", "table": "table-N.npz"}, _loading("table")),
    Job("one input", "repeats", {"input": "input-1.csv"}),
    Job("inputs by run, CSV", "one input", {"input": "input-N.csv"}, _reading("input")),
    Job("inputs by run, npz", "one input", {"input": "input-N.npz"}, _loading("input")),
    Job("one dosing", "repeats", {"doses": "doses-1.csv"}),
    Job("doses by run, CSV", "one dosing", {"doses": "doses-N.csv"}, _reading("doses")),
    Job("doses by run, npz", "one dosing", {"doses": "doses-N.npz"}, _loading("doses")),
    Job("summary", "sweep", {"summary": "max(effect)"}),
    Job(
        "best 100",
        "summary",
        {"keep-best": "100"},
        _on_values("numpy.argpartition", 1, lambda v: v.argpartition(100)),
    ),
    Job("series", "sweep", {"save-every": "0.2"}, _on_values("numpy.copy", SAVED_VALUES, np.copy)),
    Job(
        "mean and std",
        "series",
        {"reduce": "mean,std"},
        _on_values("numpy", SAVED_VALUES, lambda v: (v.mean(1), v.std(1))),
    ),
    Job("quantiles of a sweep", "series", _BANDS, _NUMPY_BANDS),
    Job("series of samples", "samples", {"save-every": "0.2"}),
    Job("quantiles of samples", "series of samples", _BANDS, _NUMPY_BANDS),
    Job("event log", "sweep", {"log-events": "true"}),
    Job("print events", "event log", {"print": "events"}, _printing(1, 3, 2)),
    Job("print final", "sweep", {"print": "final"}, _printing(1, 4, 3)),
    Job("print series", "series", {"print": "series"}, _printing(SAVED_VALUES // 2, 2, 2)),
    Job(
        "folder",
        "series",
        {"output": "series-N", "force": "true"},
        _on_values("numpy.save and sync", SAVED_VALUES + 5, _save),
    ),
    Job("resume a finished one", "series", {"output": "series-N", "resume": "true"}),
    Job("continue", "", {"continue-from": "series-N"}),
]
