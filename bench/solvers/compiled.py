"""What the peers written in C or C++ share: a driver that is built around the model and solves a batch."""

import ctypes
from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from string import Template

import numpy as np

from bench import native
from bench.solver import Setting, Solution, Solver
from bench.workload import Batch

DRIVERS = Path(__file__).parent


class Job(ctypes.Structure):
    """As in job.h.in."""

    _fields_ = (
        *((name, ctypes.c_long) for name in ("runs", "states", "coefficients", "samples", "watched")),
        *((name, ctypes.c_void_p) for name in ("initial", "values", "times", "places", "out")),
        *((name, ctypes.c_double) for name in ("rtol", "atol")),
    )


class CompiledSolver(Solver):
    """The driver exports `version()`, and a function for each method that takes a Job."""

    driver: str
    libraries: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()

    @abstractmethod
    def model_code(self) -> str:
        """What stands for $model in the driver."""

    @cached_property
    def library(self) -> ctypes.CDLL:
        template = Template((DRIVERS / self.driver).read_text())
        source = template.substitute(job=(DRIVERS / "job.h.in").read_text(), model=self.model_code())
        return native.load_library(source, [*self.flags, *(f"-l{name}" for name in self.libraries)])

    def version(self) -> str:
        self.library.version.restype = ctypes.c_char_p
        return str(self.library.version().decode())

    def entry(self, setting: Setting) -> str:
        """Does all that must not be timed, and names the function to call."""
        return setting.method

    def solve(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        workload = self.workload
        initial, values = workload.inputs(batch.runs)
        out = np.full((len(batch.runs), workload.samples, len(workload.watched)), np.nan)
        arrays = initial, values, workload.times, np.array(workload.watched_places), out
        sizes = *initial.shape, values.shape[1], *out.shape[1:]
        job = Job(
            *sizes, *(array.ctypes.data for array in arrays), setting.rtol, setting.rtol * workload.atol_ratio
        )
        function = self.library[self.entry(setting)]
        seconds = self.best_time(lambda: function(ctypes.byref(job)), repeats)
        failed = int((~np.isfinite(out).all((1, 2))).sum())
        return Solution(workload.outputs(out[batch.scored]), failed, seconds)
