"""What is solved, and how its error is measured."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import sympy
import tomllib
from numpy.typing import NDArray

from bench.equations import Equations, read_equations
from bench.places import BENCH, cached

Floats = NDArray[np.floating]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Batch:
    runs: Indices  # places in the workload's whole batch
    scored: Indices  # places in `runs` of those whose results are wanted


@dataclass
class Workload:
    name: str
    model: Path
    duration: float
    limit: float  # the error at which times are compared
    targets: dict[str, float]  # for each device that it runs on, the best peer's time over odec's
    h100_ms: float | None = None  # a further target, for the whole batch on that GPU
    precision: str = "f64"
    atol_ratio: float = 1  # atol over rtol
    stiff: bool = False  # told to the peers only
    fixed: dict[str, Any] | None = None  # the method and the step that all must take
    cpu_peers: list[str] | None = None  # in place of the usual ones
    constants: dict[str, int] = field(default_factory=dict)  # in place of the model's own
    by_hand: bool = (
        False  # the peers' equations are loops in a file beside the model, and not derived from it
    )
    scored: int = 128  # runs that have a reference
    single: bool = False  # each run is solved alone

    # The batch is a grid of [spacing, first, last, count], or run i gets low + (high - low)*frac(i*stride).
    sweep: dict[str, tuple[str, float, float, int]] = field(default_factory=dict)
    scatter: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    scattered_runs: int = 0

    watch: list[str] | None = None  # the states that are recorded; by default all
    sensitivity: list[str] = field(default_factory=list)  # also record derivatives by these
    samples: int = 1  # evenly spaced, with the last at the end and none at the start
    scored_samples: list[int] | None = None  # counted from 1; by default all
    summarised: bool = False  # only the mean and the maximum of the samples count

    @cached_property
    def source(self) -> Path:
        """The model with its constants."""
        text = self.model.read_text()
        for name, value in self.constants.items():
            text = re.sub(rf"const {name} = \d+", f"const {name} = {value}", text)
        path = cached(".ode", text)
        path.write_text(text)
        return path

    @cached_property
    def equations(self) -> Equations:
        return read_equations(self.source, with_rates=not self.by_hand)

    @property
    def size(self) -> int:
        return self.scattered_runs or math.prod(count for *_, count in self.sweep.values())

    @property
    def times(self) -> Floats:
        return np.arange(1, self.samples + 1) * (self.duration / self.samples)

    @property
    def watched(self) -> list[str]:
        return self.watch or list(self.equations.states)

    @property
    def watched_places(self) -> list[int]:
        places = {name: place for place, name in enumerate(self.equations.states)}
        return [places[name] for name in self.watched]

    @property
    def recorded(self) -> list[str]:
        return self.watched + [f"d({x})/d({k})" for x in self.watched for k in self.sensitivity]

    def blocks(self, length: int) -> Batch:
        """Each scored run with the neighbours that follow it, so that lanes differ as in the whole batch."""
        starts = np.arange(self.scored) * (self.size - 1) // (self.scored - 1)
        return Batch(
            (starts[:, None] + np.arange(length)).ravel() % self.size, np.arange(self.scored) * length
        )

    def whole(self) -> Batch:
        return Batch(np.arange(self.size), self.blocks(1).runs)

    def varied(self, runs: Indices) -> dict[str, Floats]:
        if self.scatter:
            return {name: a + (b - a) * (runs * stride % 1) for name, (a, b, stride) in self.scatter.items()}
        places = np.unravel_index(runs, [count for *_, count in self.sweep.values()])
        axes = zip(self.sweep.items(), places, strict=True)
        return {name: _spaced(*axis, place) for (name, axis), place in axes}

    def inputs(self, runs: Indices, equations: Equations | None = None) -> tuple[Floats, Floats]:
        """The initial values [run, state] and the coefficients [run, coefficient]."""
        equations = equations or self.equations
        values = {name: np.full(len(runs), value) for name, value in equations.defaults.items()}
        values |= self.varied(runs)
        formulas = sympy.lambdify(list(equations.parameters.values()), list(equations.coefficients.values()))
        coefficients = formulas(*(values[name] for name in equations.parameters))
        return np.stack([values[name] for name in equations.states], 1), np.stack(coefficients, 1)

    def outputs(self, samples: Any) -> Any:
        """From samples [run, time, recorded], in NumPy or JAX, to what is scored [run, output]."""
        if self.summarised:
            return samples.__array_namespace__().concat([samples.mean(1), samples.max(1)], axis=1)
        if self.scored_samples:
            samples = samples[:, np.array(self.scored_samples) - 1]
        return samples.reshape(len(samples), -1)


def _spaced(spacing: str, first: float, last: float, count: int, places: NDArray[np.intp]) -> Floats:
    share = places / (count - 1)
    return np.asarray(
        first * (last / first) ** share if spacing == "geomspace" else first + (last - first) * share
    )


def load_workloads() -> dict[str, Workload]:
    workloads: dict[str, Workload] = {}
    for name, table in tomllib.loads((BENCH / "workloads.toml").read_text()).items():
        if "like" in table:
            workloads[name] = replace(workloads[table.pop("like")], name=name, **table)
        else:
            workloads[name] = Workload(name, BENCH / "models" / f"{table.pop('model', name)}.ode", **table)
    return workloads
