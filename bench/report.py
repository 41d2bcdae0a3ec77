"""The results as Markdown."""

import math
import platform
import re
import statistics
import subprocess
from pathlib import Path

from bench.race import Race
from bench.scaling import Curves


def summary(races: list[Race], device: str) -> str:
    names = list(dict.fromkeys(name for race in races for name in race.standings))
    head = ["Workload", *names, "Ratio", "Target", "Met"] + (["Target on an H100"] if device == "gpu" else [])
    rows = [_summary_row(race, names, device) for race in races]
    unit = (
        "Microseconds per run on one core" if device == "cpu" else "Milliseconds for the batch on the device"
    )
    text = f"{unit}, at equal error. The ratio is the best peer's time over odec's.\n\n{table(head, rows)}"
    ratios = [race.ratio for race in races if race.ratio > 0]
    return text + (
        f"\n\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}" if ratios else ""
    )


def _summary_row(race: Race, names: list[str], device: str) -> list[str]:
    workload = race.workload
    scale = 1e6 if device == "cpu" else 1e3 * workload.size
    times = [number(race.standings[name].seconds * scale) if name in race.standings else "" for name in names]
    target = workload.targets.get(device, math.nan)
    verdict = "yes" if race.ratio >= target else "no" if race.ratio < target else ""
    row = [workload.name, *times, number(race.ratio), number(target), verdict]
    return row + ([number(workload.h100_ms or math.nan)] if device == "gpu" else [])


def settings(races: list[Race]) -> str:
    rows = [
        [
            race.workload.name,
            name,
            f"{best.method} {best.setting.tuning}".strip(),
            "" if race.workload.fixed else f"{best.setting.rtol:.1e}",
            f"{best.error:.1e}",
            f"{race.workload.limit:.0e}",
        ]
        for race in races
        for name, standing in race.standings.items()
        if (best := standing.best)
    ]
    head = ["Workload", "Solver", "Method", "rtol", "Error", "Limit"]
    return f"The fastest setting within the limit.\n\n{table(head, rows)}"


def scaling(title: str, size_name: str, curves: Curves) -> str:
    sizes = next(iter(curves.values()))
    rows = [[str(size), *(number(curve[size] * 1e9) for curve in curves.values())] for size in sizes]
    return f"{title}, in nanoseconds.\n\n{table([size_name, *curves], rows)}"


def overheads(seconds: dict[str, float], target: float) -> str:
    rows = [
        [call, number(s * 1e6), number(target), "yes" if s * 1e6 < target else "no"]
        for call, s in seconds.items()
    ]
    head = ["Call with", "odec", "Target", "Met"]
    return f"Microseconds that `solver.solve()` takes in Python beyond its kernel.\n\n{table(head, rows)}"


def first_results(seconds: dict[str, tuple[float, float]]) -> str:
    rows = [
        [name, *(number(s * 1e3) for s in pair), number(pair[1] / pair[0])] for name, pair in seconds.items()
    ]
    head = ["Model", "odec", "roadrunner", "Ratio"]
    title = "Milliseconds from an SBML file to its first trajectory. The target is a ratio of 0.5."
    return f"{title}\n\n{table(head, rows)}"


def machine(races: list[Race], device: str) -> str:
    solvers = {name: solver for race in races for name, solver in race.solvers.items()}
    if device == "gpu":
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader", "--id=0"]
        hardware = subprocess.check_output(query, text=True).strip()
    else:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        hardware = model[1] if model else platform.machine()
    return "; ".join([hardware, *(f"{name} {solver.version()}" for name, solver in solvers.items())]) + "."


def number(value: float) -> str:
    if not math.isfinite(value):
        return "" if math.isnan(value) else "misses the limit"
    return f"{float(f'{value:.3g}'):,g}"


def table(head: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = [head, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
