import ctypes
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["ODEC_BUILD_DIR"])


class Commands:
    """Runs the built executables in a scratch folder that holds model.ode."""

    bin = BUILD / "bin"

    def __init__(self, folder):
        self.folder = folder

    def start(self, line, *, program="oderun", prefix=(), **options):
        environment = {**os.environ, "ODEC_CACHE": str(self.folder / "cache"), **options.pop("env", {})}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [*prefix, self.bin / program, *line.split()]
        return subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **pipes)

    def run(self, line, status=0, **options):
        process = self.start(line, **options)
        out, err = process.communicate(timeout=300)
        assert process.returncode == status, err
        return subprocess.CompletedProcess(line, status, out, err)

    def arrays(self, name):
        assert (self.folder / name / "result.json").exists()
        assert not (self.folder / name / "unfinished").exists()
        return {file.name: file.read_bytes() for file in (self.folder / name).glob("*.npy")}


@pytest.fixture
def cli(tmp_path):
    (tmp_path / "model.ode").write_text(
        "param mu = 1\nstate x = 1, v = 0\nx' = v\nv' = mu*(1 - x^2)*v - x\nsummary top = max(v)\n"
    )
    return Commands(tmp_path)


@pytest.fixture
def simulator():
    """For tests that need a driver which fails, or has more devices, on request."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        pytest.skip("no CUDA driver")
    maps = Path("/proc/self/maps").read_text().splitlines()
    driver = next(Path(line.split()[-1]) for line in maps if "libcuda.so" in line)
    if b"CUDA_SIM_FAIL" not in driver.read_bytes():
        pytest.skip("the CUDA driver is not the simulated one")
