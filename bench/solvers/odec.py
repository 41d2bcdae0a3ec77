"""odec, through `oderun` with its default method."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.places import BIN
from bench.solver import Setting, Solution, Solver, children_time
from bench.workload import Batch, Floats

SOME_RUNS_FAILED = 3
FEWEST_FINAL_REPEATS = 3  # of a timing that counts
BUSY_SECONDS = 0.15


class Odec(Solver):
    lanes = 32
    may_fail = 0

    def version(self) -> str:
        return subprocess.check_output([BIN / "odec", "--version"], text=True).strip()

    def methods(self) -> list[str]:
        if self.workload.equations.noise:
            return ["euler_maruyama"]
        return [self.workload.fixed["method"] if self.workload.fixed else "auto"]

    def solve(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        if not self.workload.single:
            return self._solve_together(setting, batch, repeats)
        each = [self._solve_together(setting, Batch(run[None], np.arange(1)), repeats) for run in batch.runs]
        outputs = np.concatenate([one.outputs for one in each])[batch.scored]
        return Solution(
            outputs, sum(one.failed for one in each), sum(one.seconds for one in each), each[0].method
        )

    def _solve_together(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        """On a busy machine, more repeats find an undisturbed one, or outweigh the start of the command."""
        solution = self._command(setting, batch, repeats)
        if (
            self.device != "cpu"
            or repeats < FEWEST_FINAL_REPEATS
            or os.getloadavg()[0] < len(os.sched_getaffinity(0)) + 1
        ):
            return solution
        return self._command(
            setting, batch, min(max(round(BUSY_SECONDS / solution.seconds), 2 * repeats), 100)
        )

    def _command(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "result")
            flags = {"--repeat": repeats, "-o": folder, **self._accuracy(setting), **self._resources()}
            command = [str(word) for pair in flags.items() for word in pair]
            command += self._batch(batch, Path(scratch)) + self._recording()
            command += shlex.split(os.environ.get("ODEC_FLAGS", ""))
            before = children_time()
            done = subprocess.run(
                [BIN / "oderun", self.workload.source, *command], capture_output=True, text=True
            )
            if done.returncode not in (0, SOME_RUNS_FAILED):
                raise RuntimeError(done.stderr.strip() or f"oderun ended with status {done.returncode}")
            record = json.loads((folder / "result.json").read_text())
            outputs = self._outputs(folder, record, batch)
        seconds = record["timing"]["kernel_ms"] / 1e3
        if self.device == "cpu":  # on a busy machine, the whole command's processor time is the closer bound
            seconds = min(seconds, (children_time() - before) / repeats)
        return Solution(outputs, record["failed"], seconds, record["method"])

    def _accuracy(self, setting: Setting) -> dict[str, object]:
        workload = self.workload
        flags: dict[str, object] = {"--duration": workload.duration, "--precision": workload.precision}
        if workload.fixed:
            return flags | {"--method": setting.method, "--dt": workload.fixed["step"]}
        return flags | {"--rtol": setting.rtol, "--atol": setting.rtol * workload.atol_ratio}

    def _resources(self) -> dict[str, object]:
        return {"--device": "cpu", "--threads": 1} if self.device == "cpu" else {"--device": "gpu"}

    def _batch(self, batch: Batch, scratch: Path) -> list[str]:
        workload = self.workload
        if workload.sweep and len(batch.runs) == workload.size:
            return [f"--sweep={name}={kind}({a},{b},{n})" for name, (kind, a, b, n) in workload.sweep.items()]
        np.savez(scratch / "runs.npz", allow_pickle=False, **workload.varied(batch.runs))
        return [f"--table={scratch / 'runs.npz'}"]

    def _recording(self) -> list[str]:
        workload = self.workload
        interval = workload.duration / workload.samples
        if workload.summarised:
            summaries = [f"--summary={kind}({x})" for kind in ("mean", "max") for x in workload.watched]
            return [f"--sample-every={interval}", *summaries]
        if workload.samples > 1:
            return [f"--save-every={interval}", *(f"--save={name}" for name in workload.watch or [])]
        return [f"--sensitivity={name}" for name in workload.sensitivity]

    def _outputs(self, folder: Path, record: dict[str, list[str]], batch: Batch) -> Floats:
        def scored(table: str) -> Floats:
            return np.array(np.load(folder / f"{table}.npy", mmap_mode="r")[..., batch.scored], np.float64)

        workload = self.workload
        if workload.summarised:
            return np.asarray(scored("summaries")[0].T)
        table = "series" if workload.samples > 1 else "final"
        samples = scored(table)[1:] if workload.samples > 1 else scored(table)[None]
        places = {name: place for place, name in enumerate(record[table])}
        columns = [places[name] for name in workload.recorded]
        return np.asarray(workload.outputs(samples[:, columns].transpose(2, 0, 1)))
