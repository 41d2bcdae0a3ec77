"""Chooses the pictures for a result, and lays them out in a figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._arrays import ResultArrays, Variables
from ._pictures import arrays, attractors, fit, runs, scales, series

# isort: split
from matplotlib import get_backend, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

KINDS = ("bifurcation", "fit", "phase", "section")
_PANELS = 4
_SINGLE_ELEMENTS = 8  # a larger array is drawn as a whole

Panel = Callable[[Axes], None]


class _ShownOnce(Figure):
    """A notebook shows a cell's value, and after the cell every figure that is still open."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if get_backend().endswith("inline"):
            pyplot.close(self)
        return {}


@dataclass
class Picture:
    """See `Result.plot`."""

    result: ResultArrays
    kind: str | None = None
    against: str | None = None
    event: str | None = None
    run: int | None = None
    time: float | None = None

    def draw(self, names: Sequence[str]) -> Figure:
        panels = self._panels(list(names))
        if not panels:
            raise _native.Error("the result holds nothing to draw")
        columns = min(len(panels), 2 if len(panels) <= 6 else 4)
        rows = -(-len(panels) // columns)
        size = (7.0, 4.6) if len(panels) == 1 else (11.0, (3.8 if columns == 2 else 2.6) * rows)
        figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=_ShownOnce)
        projection = "3d" if self.kind in ("phase", "section") and len(names) == 3 else None
        # Names are text, even if they hold dollar signs.
        style: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
        try:
            with pyplot.rc_context(style):
                for place, panel in enumerate(panels, 1):
                    axes = figure.add_subplot(rows, columns, place, projection=projection)
                    panel(axes)
                    _add_legend(axes)
        except _native.Error:
            pyplot.close(figure)
            raise
        return figure

    def _panels(self, names: list[str]) -> list[Panel]:
        result = self.result
        is_each_subject_once = result.runs == max(len(result._native.ids), 1)
        if self.kind == "fit" or (self.kind is None and self.against is None and is_each_subject_once):
            if fitted := fit.fitted_names(result, names):
                return fit.panels(result, fitted)
            if self.kind == "fit":
                raise _native.Error(
                    "a picture of a fit needs predictions, and a saved name for each column of data"
                )
        if self.kind is None:
            return [self._suitable(name) for name in names or self._default_names()[:_PANELS]]
        if self.kind not in KINDS:
            raise _native.Error(f"there is no kind of picture `{self.kind}`; there are {', '.join(KINDS)}")
        recorded = list(result.series) if self.event is None and result.series else list(result.final)
        if self.kind == "bifurcation":
            return [self._bifurcation(name) for name in names or self._peaks()[:_PANELS] or recorded[:1]]
        names = names or recorded[:2]
        if len(names) not in (2, 3):
            raise _native.Error(f"a picture of the kind `{self.kind}` takes two or three names")
        if self.kind == "section":
            return [partial(attractors.section, result, coordinates=[self._dots(name) for name in names])]
        for name in names:
            if name not in list(result.series):
                raise _native.Error(f"a phase portrait needs a series of `{name}`; solve with save_every")
        return [partial(attractors.phase_portrait, result, names=names)]

    def _default_names(self) -> list[str]:
        result = self.result
        if result.varied and result.summaries:
            return _whole_names(result.summaries)
        if result.reduced:
            return list(result.reduced)
        return _whole_names(result.series or result.summaries or result.final)

    def _suitable(self, name: str) -> Panel:
        """A name that is in several tables goes by the first of them here."""
        result = self.result
        has_one_axis = self.against is not None or len(scales.parameters_of(result)) == 1
        if name in result.summaries:
            if name in self._peaks():
                return self._bifurcation(name) if has_one_axis else self._suitable(f"{name}.value[1]")
            return self._of_table(result.summaries, name, name, result.window_ends)
        if name in result.reduced:
            return partial(series.statistics, result, name=name, values=result.reduced[name])
        is_logged = result._native.has_table("events")
        if is_logged and name not in result.final and name in result._native.event_names:
            return self._bifurcation(name)
        is_dotted = scales.is_stroboscopic(result) if name in result.series else is_logged
        if self.event is not None or (is_dotted and has_one_axis and name in list(result.final)):
            return self._bifurcation(name)
        if name in result.series:
            return self._of_table(result.series, name, name, result.times)
        if name in result.final:
            return self._of_table(result.final, name, f"final {name}", None)
        known = dict.fromkeys([*result.final, *result.series, *result.reduced, *result.summaries])
        raise _native.Error(f"the result has no `{name}` to draw; it has {', '.join(list(known)[:20])}")

    def _of_table(self, table: Variables, name: str, label: str, times: Any) -> Panel:
        result, values = self.result, table[name]
        if name not in list(table):
            is_few = values.size <= _SINGLE_ELEMENTS * result.ok.size
            if times is None and is_few and self.run is None and len(scales.parameters_of(result)) == 1:
                parameter, x = self._horizontal()
                return partial(
                    arrays.elements_against, result, table=table, name=name, parameter=parameter, x=x
                )
            return partial(
                arrays.of_one_run, result, table=table, name=name, times=times, run=self.run, time=self.time
            )
        if times is not None:
            return partial(series.over_time, result, name=label, values=values, times=times)
        if self.against is None:
            return partial(runs.per_run, result, name=label, values=values)
        is_sweep = len(result.axes) == 1 and result.axes[0][0] != "run"
        along = dict([self._horizontal()])
        return partial(
            runs.against_one, result, name=label, values=values.ravel(), parameters=along, joined=is_sweep
        )

    def _peaks(self) -> list[str]:
        """The summaries that are lists of peaks or troughs."""
        labels = self.result.summaries
        return [label.removesuffix(".value[1]") for label in labels if label.endswith(".value[1]")]

    def _bifurcation(self, name: str) -> Panel:
        parameter, x = self._horizontal()
        return partial(attractors.bifurcation, self.result, dots=self._dots(name), parameter=parameter, x=x)

    def _dots(self, name: str) -> attractors.Dots:
        result = self.result
        if name in self._peaks():
            return attractors.dots_of_table(result, result.summaries[f"{name}.value"], name)
        if self.event is None and name in result.series:
            return attractors.dots_of_table(result, result.series[name], name)
        if result._native.has_table("events"):
            return attractors.dots_of_events(result, name, self.event)
        raise _native.Error(f"the result has no peaks, series or events of `{name}` to draw")

    def _horizontal(self) -> tuple[str, Any]:
        """The name of the horizontal axis, and each run's place on it."""
        result, name = self.result, self.against
        if name is None:
            parameters = scales.parameters_of(result)
            if len(parameters) != 1:
                raise _native.Error(f"{len(parameters)} values vary among the runs; name one with `against`")
            return next(iter(parameters.items()))
        for table in (result.varied, result.summaries, result.final):
            if name in table and np.shape(table[name]) == result.shape:
                return name, np.ravel(table[name])
        raise _native.Error(f"the result has no `{name}` with one value for each run")


def _whole_names(table: Variables) -> list[str]:
    """Its names, with one for all of a large array or of a list of peaks."""
    names = list(table)
    for group in sorted(table._groups() if names else [], key=lambda group: group.size):
        if group.size > _SINGLE_ELEMENTS or f"{group.name}.value[1]" in table:
            names[group.offset : group.offset + group.size] = [group.name] * group.size
    return list(dict.fromkeys(names))


def _add_legend(axes: Axes) -> None:
    if labels := axes.get_legend_handles_labels()[1]:
        columns = 2 if len(labels) <= 4 else 4
        axes.legend(
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=columns,
            fontsize="small",
            frameon=False,
            borderaxespad=0,
        )
