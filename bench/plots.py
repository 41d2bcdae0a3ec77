"""The results as pictures."""

import itertools
import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bench.race import Race
from bench.scaling import Curves

COLOURS = {
    "odec": "tab:red",
    "heyoka": "tab:blue",
    "odeint": "tab:green",
    "cvode": "tab:purple",
    "baseline": "tab:grey",
    "roadrunner": "tab:olive",
    "numba": "tab:pink",
    "myokit": "tab:brown",
    "diffrax": "tab:orange",
    "cubie": "tab:cyan",
    "modax": "black",
}
COLUMNS = 4


def work_precision(races: list[Race], path: Path) -> None:
    columns, rows = min(len(races), COLUMNS), math.ceil(len(races) / COLUMNS)
    figure = Figure((4.2 * columns, 3.9 * rows), layout="constrained")
    for place, race in enumerate(races, 1):
        _draw_race(figure.add_subplot(rows, columns, place), race)
    figure.supxlabel("Dotted: the error limit. ◇: the time there, tuned. Faint: other methods.", size="small")
    figure.savefig(path, dpi=110)


def _draw_race(axes: Axes, race: Race) -> None:
    for name, standing in race.standings.items():
        for method, curve in standing.curves.items():
            points = [point for point in curve if point.error < math.inf]
            is_best = standing.best is not None and standing.best.setting.method == method
            axes.plot(
                [point.error for point in points],
                [point.seconds * 1e6 for point in points],
                ".-",
                color=COLOURS[name],
                alpha=1 if is_best else 0.2,
                label=f"{name} {method}" if is_best else None,
            )
        axes.plot(
            race.workload.limit, standing.seconds * 1e6, "D", color=COLOURS[name], markerfacecolor="white"
        )
    axes.axvline(race.workload.limit, color="grey", linestyle=":", zorder=0)
    axes.set(title=race.workload.name, xlabel="error", xscale="log")
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, race.workload.limit / 10), max(high, race.workload.limit * 10))
    axes.xaxis.set_minor_formatter(NullFormatter())
    _finish(axes, "µs per run")


def scaling(curves: Curves, title: str, size_name: str, path: Path) -> None:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.add_subplot()
    for name, curve in curves.items():
        axes.plot(
            list(curve), [seconds * 1e9 for seconds in curve.values()], ".-", color=COLOURS[name], label=name
        )
    axes.set(title=title, xlabel=size_name, xscale="log")
    sizes = sorted(set(itertools.chain(*curves.values())))
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes], fontsize="small")
    axes.set_xticks([], minor=True)
    _finish(axes, "ns")
    figure.savefig(path, dpi=110)


def _finish(axes: Axes, unit: str) -> None:
    axes.set(ylabel=unit, yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, -0.17),
        ncols=3,
        fontsize="small",
        frameon=False,
        columnspacing=0.8,
        handlelength=1,
    )
