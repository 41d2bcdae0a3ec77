"""A PEtab problem as an objective, in which conditions and starting points are the runs of one batch."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import petab.v1
from numpy.typing import ArrayLike, NDArray
from petab.v1 import C as columns

from . import _native
from ._model import Model, Solver, parse
from ._petab_model import Observables, cell, merge_rows, quoted
from ._result import Result

Doubles = NDArray[np.float64]
# A number, or the name of an estimated parameter.
Source = float | str
Run = tuple[str | None, str, bool]

_LOGARITHMS_OF_BASES = {"lin": 0.0, "log": 1.0, "log10": math.log(10)}


class _Batch:
    """Runs that give the same names values, and that all have a pre-equilibration or none."""

    def __init__(
        self, problem: "Problem", runs: dict[Run, dict[str, Source]], observables: Observables, settings: Any
    ) -> None:
        self.measured = [i for i, each in enumerate(observables.measurements) if each.run in runs]
        measurements = [observables.measurements[i] for i in self.measured]
        table, self.rows = merge_rows(measurements, {run: i for i, run in enumerate(runs)})
        self.predicted = [f"{each.statement}.predicted" for each in measurements]
        for each in observables.measurements:
            if each.statement not in table:
                table[each.statement] = np.full(len(table["t"]), np.nan)

        self._names = list(next(iter(runs.values())))
        sources = [[values[name] for name in self._names] for values in runs.values()]
        places = {name: i for i, name in enumerate(problem.names)}
        # [run, name]: the place of an estimated parameter, or else -1 and a number.
        self._places = np.array(
            [[places[s] if isinstance(s, str) else -1 for s in row] for row in sources], int
        )
        self._numbers = np.array([[np.nan if isinstance(s, str) else s for s in row] for row in sources])
        self._estimated = np.flatnonzero((self._places >= 0).any(axis=0))
        by = [quoted(self._names[i]) for i in self._estimated]

        settings = {"observe": table, "predict": False, **settings}
        self._solvers = {
            "value": Solver(problem.model, settings),
            "gradient": Solver(
                problem.model, {**settings, "sensitivity": by, "gradient": "loglik" if by else None}
            ),
            "predictions": Solver(
                problem.model, {**settings, "save": sorted(set(self.predicted)), "predict": True}
            ),
        }

    def solve(self, kind: str, values: Doubles) -> Result:
        """`values` is [start, parameter], and not scaled. The runs are [start, condition]."""
        padded = np.concatenate([values, np.zeros((len(values), 1))], axis=1)
        given = np.where(self._places >= 0, padded[:, self._places], self._numbers)
        table = {name: given[:, :, i].ravel() for i, name in enumerate(self._names)}
        ids = np.tile(np.arange(len(self._places)), len(values))
        return self._solvers[kind].solve(table={**table, "id": ids})

    def add_gradient(self, result: Result, gradient: Doubles) -> None:
        """Of the negative log-likelihood, by the values that are not scaled."""
        summaries = result.summaries
        labels = summaries.derivatives()
        for i in self._estimated:
            slopes = summaries[labels["loglik", self._names[i]]].reshape(len(gradient), -1)
            runs = np.flatnonzero(self._places[:, i] >= 0)
            np.subtract.at(gradient.T, self._places[runs, i], slopes.T[runs])


class Problem:
    """Make one with `odec.petab`.

    Attributes:
        names: of the estimated parameters.
        nominal: their nominal values, on their scales.
        bounds: [parameter, 2], on those scales too.
        model: the SBML model with the observables.
    """

    def __init__(self, path: str | os.PathLike[str], settings: dict[str, Any]) -> None:
        tables, model_file = _read(Path(path))
        parameters = tables.parameter_df.to_dict("index")
        self.names = [name for name, row in parameters.items() if row[columns.ESTIMATE] == 1]
        self.nominal = np.array(tables.x_nominal_free_scaled, float)
        self.bounds = np.array(
            [tables.get_lb(fixed=False, scaled=True), tables.get_ub(fixed=False, scaled=True)], float
        ).T
        self._bases = np.array(
            [_LOGARITHMS_OF_BASES[parameters[n][columns.PARAMETER_SCALE]] for n in self.names]
        )
        self._sources: dict[str, Source] = {
            name: name if name in self.names else float(row[columns.NOMINAL_VALUE])
            for name, row in parameters.items()
        }
        self._conditions = tables.condition_df.drop(columns=columns.CONDITION_NAME, errors="ignore")

        sbml = tables.model.sbml_model
        lists = (
            sbml.getListOfSpecies(),
            sbml.getListOfParameters(),
            sbml.getListOfCompartments(),
            sbml.getListOfReactions(),
        )
        observables = Observables({element.getId() for elements in lists for element in elements})
        observables.add(tables.observable_df.to_dict("index"), tables.measurement_df.to_dict("records"))
        self._constant, self._measurements = observables.constant, len(observables.measurements)
        for name in observables.parameters:
            if name not in parameters and name not in self._conditions:
                raise _native.Error(
                    f"an observable uses `{name}`, which neither the model nor a table defines"
                )
        lines = [f'use "{model_file}"', *(f"param {quoted(name)} = 0/0" for name in observables.parameters)]
        self.model: Model = parse("\n".join(lines), "petab.ode")
        for name in parameters:
            if name in observables.model_ids:
                self._settable(name)

        measured = dict.fromkeys(each.run for each in observables.measurements)
        # What differs after any pre-equilibration is given twice in all, so that they share a program.
        changing = {
            name
            for earlier, later, _ in measured
            if earlier is not None
            for name, _ in self._condition(earlier).items() ^ self._condition(later).items()
        }
        runs = {run: self._values_of(run, changing) for run in measured}
        added = dict.fromkeys(
            name for values in runs.values() for name in values if name.startswith("petab.")
        )
        lines += [f"param {name} = 0" for name in added]
        if resets := [
            name.removeprefix("petab.resets.") for name in added if name.startswith("petab.resets.")
        ]:
            actions = (
                f"{quoted(x)} = if petab.resets.{x} then petab.new.{x} else {quoted(x)}" for x in resets
            )
            lines.append(f"at 0 {{ {'; '.join(actions)} }}")
        self.model = parse("\n".join(lines + observables.lines), "petab.ode")

        alike: dict[Any, dict[Run, dict[str, Source]]] = {}
        for run, values in runs.items():
            alike.setdefault((frozenset(values), run[0] is not None or run[2]), {})[run] = values
        self._batches = []
        for (names, settles), members in alike.items():
            before = [
                name.removeprefix("petab.before.")
                for name in sorted(names)
                if name.startswith("petab.before.")
            ]
            warmup = (
                {"warmup": "inf", "warmup_set": {name: f"petab.before.{name}" for name in before}}
                if settles
                else {}
            )
            self._batches.append(_Batch(self, members, observables, {"rtol": 1e-8, **warmup, **settings}))

    def objective(self, scaled: ArrayLike) -> tuple[Any, Doubles]:
        """The negative log-likelihood and its gradient, at [parameter] or at each of [start, parameter].

        Where a run fails, they are infinity and NaN.
        """
        values, shape = self._unscaled(scaled)
        results = [batch.solve("gradient", values) for batch in self._batches]
        gradient = np.zeros_like(values)
        for batch, result in zip(self._batches, results, strict=True):
            batch.add_gradient(result, gradient)
        gradient *= np.where(self._bases > 0, self._bases * values, 1)
        return self._total(results, shape), gradient.reshape(*shape, len(self.names))

    def value(self, scaled: ArrayLike) -> Any:
        """The negative log-likelihood alone."""
        values, shape = self._unscaled(scaled)
        return self._total([batch.solve("value", values) for batch in self._batches], shape)

    def simulate(self, scaled: ArrayLike) -> Doubles:
        """The observables for each row of the measurement table: [row], or [start, row]."""
        values, shape = self._unscaled(scaled)
        simulated = np.empty((len(values), self._measurements))
        for batch in self._batches:
            predictions = batch.solve("predictions", values).predictions
            by_start = {name: array.reshape(len(values), -1) for name, array in predictions.items()}
            for place, name, row in zip(batch.measured, batch.predicted, batch.rows, strict=True):
                simulated[:, place] = by_start[name][:, row]
        return simulated.reshape(*shape, -1)

    def _total(self, results: list[Result], shape: tuple[int, ...]) -> Any:
        total = self._constant - sum(
            result.summaries["loglik"].reshape(*shape, -1).sum(axis=-1, dtype=float) for result in results
        )
        return np.where(np.isnan(total), np.inf, total)[()]

    def _unscaled(self, scaled: ArrayLike) -> tuple[Doubles, tuple[int, ...]]:
        array = np.asarray(scaled, float)
        if array.shape[-1:] != (len(self.names),):
            raise _native.Error(
                f"the values have the shape {array.shape}, which must end with {len(self.names)}"
            )
        rows = array.reshape(math.prod(array.shape[:-1]), len(self.names))
        return np.where(self._bases > 0, np.exp(self._bases * rows), rows), array.shape[:-1]

    def _settable(self, name: str) -> str:
        ours = "model.t" if name == "t" else name
        if ours not in self.model.parameters and ours not in self.model.states:
            raise _native.Error(
                f"a table gives `{name}` a value, but the model lacks it, has a rule for it, or changes the "
                "size of its compartment"
            )
        return ours

    def _condition(self, name: str) -> dict[str, Source]:
        """What the condition table sets. An empty cell leaves a value alone."""
        if name not in self._conditions.index:
            raise _native.Error(f"a measurement is of the condition `{name}`, which the table lacks")
        row = self._conditions.loc[name].to_dict()
        values: dict[str, Source] = {}
        for target in row:
            if (value := petab.v1.to_float_if_float(cell(row, target))) is None:
                continue
            source = (
                self._sources.get(value, self.model.parameters.get(value))
                if isinstance(value, str)
                else value
            )
            if source is None:
                raise _native.Error(f"the condition `{name}` uses `{value}`, which the parameter table lacks")
            values[self._settable(target)] = source
        return values

    def _values_of(self, run: Run, changing: set[str]) -> dict[str, Source]:
        earlier, later, is_steady = run
        known = self.model.parameters.keys() | self.model.states.keys()
        shared = {self._settable(n): source for n, source in self._sources.items() if n in known or n == "t"}
        values = self._condition(later)
        if earlier is None:
            return {**shared, **values}
        if is_steady:
            raise _native.Error(
                f"`{later}` is measured at its steady state after a pre-equilibration, which is not supported"
            )
        before = self._condition(earlier)
        for name in self._conditions:
            name = self._settable(name)
            if name in self.model.states:
                values[f"petab.resets.{name}"] = float(name in values)
                values[f"petab.new.{name}"] = values.pop(name, 0.0)
                if name in before:
                    values[name] = before[name]
            elif name in changing:
                default = shared.get(name, self.model.parameters[name])
                first, then = before.get(name, default), values.get(name, default)
                if first is not None and then is not None:
                    values[f"petab.before.{name}"], values[name] = first, then
                elif first != then:
                    raise _native.Error(
                        f"`{name}` follows from other values, so give it in both `{earlier}` and `{later}`"
                    )
        return {**shared, **values}


def _read(path: Path) -> tuple[Any, Path]:
    try:
        listing = petab.v1.load_yaml(str(path))
        if str(listing["format_version"]).split(".")[0] != "1":
            raise _native.Error(
                f"{path} has version {listing['format_version']} of PEtab, and odec reads version 1"
            )
        tables = petab.v1.Problem.from_yaml(str(path))
        model = (path.parent / listing["problems"][0]["sbml_files"][0]).absolute()
    except _native.Error:
        raise
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise _native.Error(f"{path} is no PEtab problem that can be read: {error!r}") from error
    if set(str(model)) & set('"“”\n\r'):
        raise _native.Error(f"the path {str(model)!r} must have no quotation marks or line breaks")
    return tables, model
