"""A PEtab problem's observables as `observe` statements, and its measurements as their rows."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from petab.v1 import C as columns
from petab.v1 import split_parameter_replacement_list

from . import _native
from ._petab_math import translate

_PLACEHOLDER = re.compile(r"(observable|noise)Parameter(\d+)_(.+)")
_BASES = {"log": math.e, "log10": 10.0}


def cell(row: dict[str, Any], column: str, default: Any = None) -> Any:
    """Optional columns may be missing or empty."""
    value = row.get(column)
    return default if value is None or value != value or value == "" else value


def quoted(name: str) -> str:
    if not re.fullmatch(r"[\w.]+", name):
        raise _native.Error(f"{name!r} is no PEtab identifier")
    return f"`{name}`"


@dataclass
class Measurement:
    run: tuple[str | None, str, bool]  # its two conditions, and whether it is of the steady state
    time: float
    statement: str
    cells: dict[str, float]  # the datum on its observable's scale, and the numbers among its noise parameters


@dataclass
class Observables:
    """There is one statement for each observable and each way of filling its placeholders. SBML's identifiers
    have no dots, so the names that are added cannot clash with the model's."""

    model_ids: set[str]
    lines: list[str] = field(default_factory=list)
    parameters: dict[str, None] = field(default_factory=dict)  # that only the formulas have
    measurements: list[Measurement] = field(default_factory=list)
    # What the transformations add to the negative log-likelihood, which is that of the data as measured.
    constant: float = 0
    _statements: dict[Any, str] = field(default_factory=dict)

    def add(self, observables: dict[str, dict[str, Any]], rows: Iterable[dict[str, Any]]) -> None:
        for number, row in enumerate(rows, 1):
            name = row[columns.OBSERVABLE_ID]
            if name not in observables:
                raise _native.Error(f"measurement {number}: there is no observable `{name}`")
            self._add_measurement(number, name, observables[name], row)

    def _add_measurement(
        self, number: int, name: str, observable: dict[str, Any], row: dict[str, Any]
    ) -> None:
        own, noise = (
            split_parameter_replacement_list(cell(row, column, ""))
            for column in (columns.OBSERVABLE_PARAMETERS, columns.NOISE_PARAMETERS)
        )
        key = (name, tuple(own), tuple(each if isinstance(each, str) else None for each in noise))
        if key not in self._statements:
            self._statements[key] = self._add_statement(name, observable, key[1], key[2])
        statement, datum = self._statements[key], float(row[columns.MEASUREMENT])
        base = _BASES.get(cell(observable, columns.OBSERVABLE_TRANSFORMATION))
        if not math.isfinite(datum) or (base and datum <= 0):
            raise _native.Error(f"measurement {number}: {datum} is no value that `{name}` can have")
        if base:
            self.constant += math.log(datum * math.log(base))
            datum = math.log(datum) / math.log(base)
        cells = {
            f"{statement}.noise{i}": each for i, each in enumerate(noise, 1) if not isinstance(each, str)
        }
        time = float(row[columns.TIME])
        conditions = cell(row, columns.PREEQUILIBRATION_CONDITION_ID), row[columns.SIMULATION_CONDITION_ID]
        self.measurements.append(
            Measurement(
                (*conditions, time == np.inf),
                0 if time == np.inf else time,
                statement,
                {statement: datum, **cells},
            )
        )

    def _add_statement(self, name: str, observable: dict[str, Any], own: Any, noise: Any) -> str:
        statement = f"petab.y{len(self._statements) + 1}"
        prediction = f"{statement}.predicted"

        def spell(symbol: str) -> str:
            if symbol == name and symbol not in self.model_ids:
                return prediction
            if not (match := _PLACEHOLDER.fullmatch(symbol)) or match[3] != name:
                return self.spell(symbol)
            overrides, place = own if match[1] == "observable" else noise, int(match[2])
            if not 1 <= place <= len(overrides):
                raise _native.Error(f"a measurement of `{name}` has no value for `{symbol}`")
            value = overrides[place - 1]
            if value is None:
                return f"{statement}.noise{place}"
            return self.spell(value) if isinstance(value, str) else f"({float(value)!r})"

        distribution = cell(observable, columns.NOISE_DISTRIBUTION, "normal")
        transformation = cell(observable, columns.OBSERVABLE_TRANSFORMATION, "lin")
        if distribution not in ("normal", "laplace") or transformation not in ("lin", *_BASES):
            raise _native.Error(
                f"`{name}`: {distribution} noise on the scale {transformation} is not supported"
            )
        centre = prediction if transformation == "lin" else f"{transformation}({prediction})"
        spread = translate(observable[columns.NOISE_FORMULA], spell)
        self.lines += [
            *(f"param {statement}.noise{i} = 1" for i, each in enumerate(noise, 1) if each is None),
            f"{prediction} = {translate(observable[columns.OBSERVABLE_FORMULA], spell)}",
            f"observe {statement} ~ {distribution}({centre}, {spread})",
        ]
        return statement

    def spell(self, symbol: str) -> str:
        if symbol in self.model_ids:
            return quoted("model.t" if symbol == "t" else symbol)
        if symbol in ("time", "t"):
            return "t"
        self.parameters[symbol] = None
        return quoted(symbol)


def merge_rows(measurements: list[Measurement], ids: dict[Any, int]) -> tuple[dict[str, Any], list[int]]:
    """The table of observations, by `ids`, and each measurement's row. Observables share a row where they
    can, since each row evaluates them all."""
    seen: dict[Any, int] = {}
    keys = []
    for each in measurements:
        measured = each.run, each.time, each.statement
        replicate = seen[measured] = seen.get(measured, -1) + 1
        keys.append((ids[each.run], each.time, replicate))
    rows = {key: row for row, key in enumerate(sorted(set(keys)))}
    table: dict[str, Any] = {
        "id": np.array([key[0] for key in rows]),
        "t": np.array([key[1] for key in rows]),
    }
    for each, row in zip(measurements, keys, strict=True):
        for column, value in each.cells.items():
            if column not in table:
                table[column] = np.full(len(rows), np.nan)
            table[column][rows[row]] = value
    return table, [rows[key] for key in keys]
