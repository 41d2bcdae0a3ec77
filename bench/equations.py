"""A model's equations in SymPy, from which every peer's right-hand side and the references are derived.

They are read from `odec --emit ode`, which unrolls arrays and functions but simplifies nothing, so a fault in
odec's simplifier cannot reach the references. Only as much of the language is read as bench/models uses.
"""

import re
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

import sympy
from sympy.core.parameters import distribute
from sympy.parsing.sympy_parser import auto_number, convert_xor, rationalize

from bench.places import BIN

TIME = sympy.Symbol("t")
PACE = sympy.Symbol("pace")  # 1 during a stimulus: pulse(pace_start, pace_width, pace_period) in the model
NAME = r"\b[A-Za-z_]\w*(?:\[[\d,]+\])?"


@dataclass
class Equations:
    states: dict[str, sympy.Symbol] = field(default_factory=dict)
    parameters: dict[str, sympy.Symbol] = field(default_factory=dict)
    defaults: dict[str, float] = field(default_factory=dict)  # of both
    # What the rates read, as formulas of the parameters. A peer gets their values with each run.
    coefficients: dict[sympy.Symbol, sympy.Expr] = field(default_factory=dict)
    rates: list[sympy.Expr] = field(default_factory=list)
    noise: sympy.Symbol | None = None

    @property
    def y(self) -> list[sympy.Symbol]:
        return list(self.states.values())

    @property
    def is_paced(self) -> bool:
        return "pace_start" in self.parameters

    def jacobian(self) -> sympy.Matrix:
        return sympy.Matrix(self.rates).jacobian(self.y)

    def sparse_jacobian(self) -> dict[tuple[int, int], sympy.Expr]:
        """The entries that are not always 0, by row and column."""
        columns = {y: column for column, y in enumerate(self.y)}
        terms: dict[tuple[int, int], list[sympy.Expr]] = {}
        for row, rate in enumerate(self.rates):
            for term in sympy.Add.make_args(rate):
                for y in term.free_symbols & columns.keys():
                    terms.setdefault((row, columns[y]), []).append(term.diff(y))
        entries = {place: sympy.Add(*terms[place]) for place in sorted(terms)}
        return {place: value for place, value in entries.items() if value != 0}

    def drift(self) -> list[sympy.Expr]:
        return [rate.subs(self.noise, 0) for rate in self.rates] if self.noise else self.rates

    def diffusion(self) -> list[sympy.Expr]:
        return [rate.diff(self.noise) for rate in self.rates]

    def with_sensitivities(self, parameters: list[str]) -> "Equations":
        """Adds the states d(x)/d(k)."""
        names = [f"d({x})/d({k})" for x in self.states for k in parameters]
        tangents = self._new_symbols(len(parameters))
        rates = sympy.Matrix(self.rates).subs(self.coefficients)
        forcing = rates.jacobian([self.parameters[k] for k in parameters])
        return self._extended(names, tangents, self.jacobian() * tangents + forcing)

    def moments(self) -> "Equations":
        """The means of a linear model with additive noise, and their covariances as the states cov(x,y)."""
        names = [f"cov({a},{b})" for a in self.states for b in self.states]
        covariance, spread = self._new_symbols(len(self.states)), sympy.Matrix(self.diffusion())
        rates = self.jacobian() * covariance + covariance * self.jacobian().T + spread * spread.T
        return self._extended(names, covariance, rates)

    def _new_symbols(self, columns: int) -> sympy.Matrix:
        rows = len(self.states)
        return sympy.Matrix(rows, columns, sympy.symbols(f"y{rows}:{rows + rows * columns}"))

    def _extended(self, names: list[str], symbols: sympy.Matrix, rates: sympy.Matrix) -> "Equations":
        return replace(
            self,
            states=self.states | dict(zip(names, symbols, strict=True)),
            defaults=self.defaults | dict.fromkeys(names, 0.0),
            rates=[*self.drift(), *rates],
            noise=None,
        )


def read_equations(model: Path, with_rates: bool = True) -> Equations:
    text = subprocess.check_output([BIN / "odec", model, "--emit", "ode"], text=True)
    reader = _Reader()
    with distribute(False):  # 2*(a - b) has to keep its difference, which other terms share
        for line in filter(None, text.splitlines()):
            if with_rates or line.startswith(("state ", "param ")):
                reader.read(line)
    return replace(
        reader.equations, rates=[reader.rates[name] for name in reader.equations.states if with_rates]
    )


class _Reader:
    def __init__(self) -> None:
        self.equations = Equations()
        self.values: dict[str, sympy.Expr] = {"t": TIME, "pi": sympy.pi}
        self.rates: dict[str, sympy.Expr] = {}

    def read(self, line: str) -> None:
        left, _, right = line.partition(" = ")
        keyword, _, name = left.rpartition(" ")
        equations = self.equations
        if keyword == "state":
            self.values[name] = equations.states[name] = sympy.Symbol(f"y{len(equations.states)}")
            equations.defaults[name] = float(self.parse(right))
        elif keyword == "param":
            symbol = equations.parameters[name] = sympy.Symbol(f"p{len(equations.coefficients)}")
            self.values[name] = equations.coefficients[symbol] = symbol
            equations.defaults[name] = float(self.parse(right))
        elif keyword == "noise":
            self.values[name] = equations.noise = sympy.Symbol("noise")
        elif name.endswith("'"):
            self.rates[name[:-1]] = self.parse(right)
        else:
            self.values[name] = PACE if name == "pace" else self.hoisted(self.parse(right))

    def hoisted(self, value: sympy.Expr) -> sympy.Expr:
        """Makes a coefficient of what is constant during a run, as one would by hand."""
        coefficients = self.equations.coefficients
        if value.is_Atom or not value.free_symbols or not value.free_symbols <= coefficients.keys():
            return value
        symbol = sympy.Symbol(f"p{len(coefficients)}")
        coefficients[symbol] = value.subs(coefficients)
        return symbol

    def parse(self, text: str) -> sympy.Expr:
        text = re.sub(r"^if (.+) then (.+) else (.+)$", r"Piecewise((\2, \1), (\3, True))", text)
        text = re.sub(NAME, lambda name: f"values['{name[0]}']" if name[0] in self.values else name[0], text)
        return sympy.parse_expr(text, {"values": self.values}, (auto_number, rationalize, convert_xor))
