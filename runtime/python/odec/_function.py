"""A solver as a function of arrays, with its derivatives: what `odec.torch` and `odec.jax` share.

Its arrays have the batch's axes first. A value ends with one axis for its elements, and an output with its
times or windows, if it has any. They are NumPy's, or those of the library whose GPU arrays went in.
"""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import Variables, missing
from ._model import RunsFailed, Solver
from ._result import Result

TABLES = ("final", "series", "summaries")

# A gradient in reverse mode costs about as much as the sensitivities by this many values.
_COST_OF_GRADIENT = 8


class Value(NamedTuple):
    """A parameter, an initial value, or an array of either."""

    elements: tuple[str, ...]
    shape: tuple[int, ...]


class Output(NamedTuple):
    table: str
    name: str
    parts: tuple[int, ...]  # how many times or windows; empty for a single number


def _shape_of(elements: Sequence[str]) -> tuple[int, ...]:
    indices = [element[element.rindex("[") + 1 : -1].split(",") for element in elements]
    return tuple(len(set(along)) for along in zip(*indices, strict=True))


class Function:
    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        # A solver holds one program, so each kind of derivative has its own.
        self._differentiating: dict[tuple[tuple[str, ...], str | None], Solver] = {}
        info = solver._native.model()
        arrays: dict[str, list[str]] = {}
        self._values: dict[str, Value] = {}
        for value in (*info.parameters, *info.states):
            self._values[value.name] = Value((value.name,), ())
            if value.array:
                arrays.setdefault(value.array, []).append(value.name)
        self._values.update({name: Value(tuple(each), _shape_of(each)) for name, each in arrays.items()})
        self._settings: dict[str, Any] = {"sensitivity": None, "gradient": None, "predict": False}

    def value(self, name: str) -> Value:
        found = self._values.get(name) or self._values.get(name.removesuffix("(0)"))
        if found is None:
            raise _native.Error(missing(name, list(self._values)).args[0])
        return found

    @cached_property
    def _probe(self) -> Result:
        """A solve with the default values tells the outputs and the subjects."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RunsFailed)
            result = self._solver.solve(**self._settings, table=None)
        if result.runs != len(result._native.ids or [0]):
            raise _native.Error(
                "a differentiable solver takes its runs from its arguments alone, without `sweep` or `runs`"
            )
        return result

    @cached_property
    def ids(self) -> list[str]:
        """The subjects of the solver's doses, inputs or data. They are the batch's last axis."""
        return self._probe._native.ids

    @cached_property
    def outputs(self) -> list[Output]:
        tables: dict[str, Variables] = {table: getattr(self._probe, table) for table in TABLES}
        return [Output(table, name, each[name].shape[:-1]) for table, each in tables.items() for name in each]

    def batch_shape(self, shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
        """What the values' leading axes and the subjects broadcast to."""
        if not shapes:
            raise _native.Error("a differentiable solver needs the value of a parameter or a state")
        leading: dict[str, tuple[int, ...]] = {"the subjects": (len(self.ids),)} if self.ids else {}
        for name, shape in shapes.items():
            own = self.value(name).shape
            if shape and shape[len(shape) - len(own) :] != own:
                raise _native.Error(f"`{name}` has the shape {shape}, which must end with the array's, {own}")
            leading[name] = shape[: len(shape) - len(own)]
        try:
            batch = np.broadcast_shapes(*leading.values())
        except ValueError:
            raise _native.Error(f"the runs of these do not broadcast: {leading}") from None
        if len(self.ids) == 1 and batch[-1] != 1:
            raise _native.Error("the last axis is the subjects', and there is only one")
        return batch

    def solve(self, values: Mapping[str, Any]) -> tuple[list[Any], Result]:
        """An array for each of `outputs`."""
        result = self._solver.solve(**self._settings, table=self._table(values))
        tables = {table: getattr(result, table) for table in TABLES}
        batch = next(iter(values.values())).shape[:-1]
        return [
            tables[table][name].swapaxes(0, -1).reshape((*batch, *parts))
            for table, name, parts in self.outputs
        ], result

    def slopes(self, values: Mapping[str, Any], by: Sequence[str], used: Sequence[int]) -> list[Any]:
        """For each used output its derivatives, along a last axis for all elements of `by`, or None."""
        elements = tuple(element for name in by for element in self.value(name).elements)
        outputs = [self.outputs[i] for i in used]
        table, batch = self._table(values), next(iter(values.values())).shape[:-1]

        def solved(gradient: str | None) -> dict[str, tuple[Variables, dict[tuple[str, str], str]]]:
            if (elements, gradient) not in self._differentiating:
                settings = {"sensitivity": [f"`{element}`" for element in elements], "gradient": gradient}
                self._differentiating[elements, gradient] = Solver(
                    self._solver.model, {**self._solver._keywords, **self._settings, **settings}
                )
            result = self._differentiating[elements, gradient].solve(table=table)
            arrays = {output.table: getattr(result, output.table) for output in outputs}
            return {name: (each, each.derivatives()) for name, each in arrays.items()}

        def read(output: Output, arrays: Variables, labels: dict[tuple[str, str], str]) -> Any:
            if (output.name, elements[0]) not in labels:
                return None
            rows = [arrays._names[labels[output.name, element]] for element in elements]
            slope = arrays._array[..., rows, :].swapaxes(-1, -2).swapaxes(0, -2)
            return slope.reshape((*batch, *output.parts, len(elements)))

        if len(elements) >= _COST_OF_GRADIENT * len(outputs) and all(map(self._has_gradient, outputs)):
            return [read(output, *solved(output.name)[output.table]) for output in outputs]
        tables = solved(None)
        return [read(output, *tables[output.table]) for output in outputs]

    def by_name(
        self, arrays: Sequence[Any], stack: Callable[[list[Any]], Any]
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """The arrays of `outputs` as a result has them, where a model's array goes by its own name too."""
        tables: dict[str, dict[str, Any]] = {table: {} for table in TABLES}
        for (table, name, _), array in zip(self.outputs, arrays, strict=True):
            tables[table][name] = array
        for (table, name), (elements, shape) in self._output_arrays.items():
            stacked = stack([tables[table][element] for element in elements])
            tables[table][name] = stacked.reshape((*shape, *stacked.shape[1:]))
        return tables["final"], tables["series"], tables["summaries"]

    @cached_property
    def _output_arrays(self) -> dict[tuple[str, str], Value]:
        found = {}
        for table in TABLES:
            arrays: Variables = getattr(self._probe, table)
            names = list(arrays)
            groups = arrays._groups() if names else []
            for name in {group.name for group in groups} - set(names):
                elements = tuple(names[row] for row in arrays._rows(name, groups))
                shape = arrays[name].shape[: -len(arrays[elements[0]].shape)]
                found[table, name] = Value(elements, shape)
        return found

    def _has_gradient(self, output: Output) -> bool:
        """Whether `gradient` can name it. That takes a summary before a final value."""
        return not output.parts and (output.table == "summaries" or output.name not in self._probe.summaries)

    def _table(self, values: Mapping[str, Any]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for name, array in values.items():
            runs = math.prod(array.shape[:-1])
            by_run = array.reshape((runs, array.shape[-1]))
            for i, element in enumerate(self.value(name).elements):
                if element in table:
                    raise _native.Error(f"`{element}` is given twice")
                table[element] = by_run[:, i]
        if self.ids:
            table["id"] = np.tile(self.ids, runs // len(self.ids))
        return table


def without_sensitivity(output: Output) -> _native.Error:
    return _native.Error(f"`{output.name}` has no sensitivity, so a loss cannot be differentiated through it")
