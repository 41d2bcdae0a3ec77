"""One run of each model in a folder of PEtab problems, beside libRoadRunner."""

import csv
import json
import math
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.dom import minidom

import numpy as np

from bench.places import BIN, cached
from bench.report import number, table
from bench.solver import INSTANT
from bench.workload import Floats

FEWEST_STATES, MOST_STATES = 20, 500
SAMPLES = 20
LIMIT, TARGET = 1e-5, 2
TOLERANCES = [10 ** (-k / 2) for k in range(6, 21)]
ATOL_RATIOS = [1, 1e-3, 1e-6]  # the peer gets the best, and odec its default
NEGLIGIBLE = 1e-6  # of the largest value of all
REPEATS = 7


@dataclass(frozen=True)
class Run:
    values: Floats  # [sample, state]
    seconds: float
    method: str


def petab_models() -> str:
    folder = os.environ.get("ODEC_BENCH_PETAB")
    if not folder:
        return "`ODEC_BENCH_PETAB` names no folder of PEtab problems."
    rows = [row for path in sorted(Path(folder).glob("*/model_*.xml")) if (row := _race(path))]
    head = ["Model", "States", "Method", "odec", "roadrunner", "Ratio", "Met"]
    title = f"Milliseconds for one run, at an error of {LIMIT}. The target is a ratio of {TARGET}."
    return f"{title}\n\n{table(head, rows)}"


def _race(path: Path) -> list[str]:
    model, duration = _experiment(path)
    peer = _Roadrunner(model, duration)
    if not FEWEST_STATES <= len(peer.names) <= MOST_STATES or duration == 0:
        return []
    reference = peer.solve(1e-6, 1e-11, 1).values
    ours, method = _time_at_limit(partial(_odec, model, peer), reference)
    theirs = min(_time_at_limit(partial(peer.solve, ratio), reference)[0] for ratio in ATOL_RATIOS)
    times = [number(ours * 1e3), number(theirs * 1e3), number(theirs / ours)]
    return [
        path.parent.name,
        str(len(peer.names)),
        method,
        *times,
        "yes" if theirs >= TARGET * ours else "no",
    ]


def _experiment(path: Path) -> tuple[Path, float]:
    """The model at its nominal values and in its most measured condition, and that one's last time."""

    def rows(kind: str) -> list[dict[str, str]]:
        text = min(path.parent.glob(f"{kind}*.tsv")).read_text("utf-8-sig")
        return list(csv.DictReader(text.splitlines(), delimiter="\t"))

    measurements = rows("measurement")
    [(condition, _)] = Counter(row["simulationConditionId"] for row in measurements).most_common(1)
    values = {row["parameterId"]: row["nominalValue"] for row in rows("parameters")}
    [settings] = (row for row in rows("experimentalCondition") if row["conditionId"] == condition)
    values |= {name: values.get(value, value) for name, value in settings.items() if value}
    document = minidom.parse(str(path))
    for parameter in document.getElementsByTagName("parameter"):
        if value := values.get(parameter.getAttribute("id")):
            parameter.setAttribute("value", value)
    text = document.toxml()
    cached(".xml", text).write_text(text)
    times = [float(row["time"]) for row in measurements if row["simulationConditionId"] == condition]
    return cached(".xml", text), max(filter(math.isfinite, times), default=0)


def _time_at_limit(solve: Callable[[float, int], Run], reference: Floats) -> tuple[float, str]:
    """At the loosest tolerance that meets the limit."""
    sizes = np.abs(reference).max(0)
    sizes = np.maximum(sizes, NEGLIGIBLE * sizes.max())
    for rtol in TOLERANCES:
        if (np.abs(solve(rtol, 1).values - reference) / sizes).max() <= LIMIT:
            timed = solve(rtol, REPEATS)
            return timed.seconds, timed.method
    return math.inf, ""


class _Roadrunner:
    def __init__(self, path: Path, duration: float) -> None:
        import roadrunner

        roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
        self.duration = duration
        self._runner = roadrunner.RoadRunner(str(path))
        self._runner.integrator.maximum_num_steps = 10**6
        species = [*self._runner.model.getFloatingSpeciesIds(), *self._runner.model.getBoundarySpeciesIds()]
        ruled = self._runner.getRateRuleIds()
        states = list(dict.fromkeys([*self._runner.getIndependentFloatingSpeciesIds(), *ruled]))
        self._runner.timeCourseSelections = states
        self.names = [f"{state}.amount" if state in species else state for state in states]

    def solve(self, atol_ratio: float, rtol: float, repeats: int) -> Run:
        """The time of an empty run is subtracted, to leave out Python."""
        self._runner.integrator.relative_tolerance = rtol
        self._runner.integrator.absolute_tolerance = rtol * atol_ratio
        overhead = min(self._simulate(INSTANT, 1).seconds for _ in range(repeats))
        best = min((self._simulate(1, SAMPLES) for _ in range(repeats)), key=lambda run: run.seconds)
        return Run(best.values, best.seconds - overhead, best.method)

    def _simulate(self, share: float, samples: int) -> Run:
        self._runner.resetAll()
        before = time.process_time()
        try:
            values = np.array(self._runner.simulate(0, share * self.duration, samples + 1))
        except RuntimeError:
            values = np.full((samples + 1, len(self.names)), np.nan)
        return Run(values, time.process_time() - before, "cvode")


def _odec(path: Path, peer: _Roadrunner, rtol: float, repeats: int) -> Run:
    flags = [f"--duration={peer.duration}", f"--save-every={peer.duration / SAMPLES}", f"--rtol={rtol}"]
    flags += [f"--repeat={repeats}", "--device=cpu", "--threads=1", f"--save={','.join(peer.names)}"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "result")
        subprocess.run([BIN / "oderun", path, *flags, "-o", folder], capture_output=True, check=False)
        record = json.loads((folder / "result.json").read_text())
        values = np.load(folder / "series.npy")[..., 0]
    return Run(values, record["timing"]["kernel_ms"] / 1e3, record["method"])
