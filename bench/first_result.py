"""The time from an SBML file to its first trajectory, with nothing cached, beside libRoadRunner's."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.places import BIN, cached
from bench.sbml import as_sbml
from bench.solver import children_time
from bench.workload import Workload

USUAL = ["robertson", "hires", "pollution"]
OTHERS_DURATION = 100  # of the files in $ODEC_BENCH_SBML
SAMPLES, REPEATS = 100, 3


def first_results(workloads: dict[str, Workload]) -> dict[str, tuple[float, float]]:
    """For each file, the processor time of odec and of libRoadRunner."""
    jobs = {}
    for workload in map(workloads.__getitem__, USUAL):
        text = as_sbml(workload.equations)
        cached(".xml", text).write_text(text)
        jobs[workload.name] = cached(".xml", text), workload.duration
    if folder := os.environ.get("ODEC_BENCH_SBML"):
        jobs |= {path.stem: (path, OTHERS_DURATION) for path in sorted(Path(folder).glob("*.xml"))}
    return {
        name: (min(_odec(*job) for _ in range(REPEATS)), min(_roadrunner(*job) for _ in range(REPEATS)))
        for name, job in jobs.items()
    }


def _odec(model: Path, duration: float) -> float:
    """The whole command, with the start of its processes."""
    flags = [f"--duration={duration}", f"--save-every={duration / SAMPLES}", "--print=series", "--device=cpu"]
    with tempfile.TemporaryDirectory() as cache:
        before = children_time()
        environment = os.environ | {"ODEC_CACHE": cache}
        subprocess.run([BIN / "oderun", model, *flags], env=environment, capture_output=True, check=True)
        return children_time() - before


def _roadrunner(model: Path, duration: float) -> float:
    """Without the start of Python and the import."""
    import roadrunner

    roadrunner.Config.setValue(roadrunner.Config.LOADSBMLOPTIONS_RECOMPILE, True)
    before = time.process_time()
    roadrunner.RoadRunner(str(model)).simulate(0, duration, SAMPLES + 1)
    return time.process_time() - before
