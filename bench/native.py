"""Writes equations as C++, and builds and loads the libraries that hold them."""

import ctypes
import subprocess
import sys
from collections.abc import Sequence

import sympy

from bench.equations import Equations
from bench.formulas import Printer
from bench.places import cached
from bench.sharing import share_work
from bench.workload import Workload

# Runs that fail are told by their NaNs, so those have to survive the fast maths.
FLAGS = ["-std=c++23", "-O3", "-march=native", "-ffast-math", "-fno-finite-math-only", "-DNDEBUG", "-shared"]
FLAGS += ["-fPIC", f"-isystem{sys.prefix}/include", f"-L{sys.prefix}/lib", f"-Wl,-rpath,{sys.prefix}/lib"]
LARGEST_PRODUCT = 4  # whole powers up to this are multiplied out


def load_library(source: str, more_flags: Sequence[str] = ()) -> ctypes.CDLL:
    path = cached(".so", source, FLAGS, more_flags)
    if not path.exists():
        path.with_suffix(".cpp").write_text(source)
        subprocess.run(["g++", *FLAGS, path.with_suffix(".cpp"), *more_flags, "-o", path], check=True)
    return ctypes.CDLL(str(path))


def function(name: str, equations: Equations, values: list[sympy.Expr]) -> str:
    """Defines `name(t, y, p, out, pace)` for any type Real. It leaves alone the entries that are always 0."""
    parts, results = share_work(values)
    lines = [f"const Real {symbol} = y[{i}];" for i, symbol in enumerate(equations.y)]
    lines += [f"const Real {symbol} = p[{i}];" for i, symbol in enumerate(equations.coefficients)]
    lines += [f"const Real {symbol} = {_formula(value)};" for symbol, value in parts]
    lines += [f"out[{i}] = {_formula(value)};" for i, value in enumerate(results) if value != 0]
    head = f"void {name}(Real t, const Real* y, const Real* p, Real* __restrict out, Real pace = 0)"
    return f"#include <cmath>\ntemplate <class Real>\n{head} {{\n  " + "\n  ".join(lines) + "\n}\n"


def model_code(workload: Workload, with_jacobian: bool = False) -> str:
    """Defines `rates`, and `jacobian(t, y, p, entry)`, which calls `entry(row, column, value)` for each."""
    if workload.by_hand:
        constants = "".join(
            f"constexpr int {name} = {value};\n" for name, value in workload.constants.items()
        )
        return constants + workload.model.with_suffix(".h.in").read_text()
    equations = workload.equations
    code = function("rates", equations, equations.rates)
    if not with_jacobian:
        return code
    entries = equations.sparse_jacobian()
    places = ", ".join(f"{{{row}, {column}}}" for row, column in entries)
    return f"""{code}{function("jacobian_values", equations, list(entries.values()))}
void jacobian(double t, const double* y, const double* p, auto entry) {{
  static constexpr int places[][2] = {{{places}}};
  double values[{len(entries)}];
  jacobian_values(t, y, p, values);
  for (int k = 0; k < {len(entries)}; ++k) entry(places[k][0], places[k][1], values[k]);
}}
"""


class _Cpp(Printer):
    number, choice, function_prefix = "Real({})", "({} ? {} : {})", "std::"

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str:
        if not (2 * exponent).is_Integer or abs(exponent) > LARGEST_PRODUCT:
            return f"std::pow({self(base)}, {self(exponent)})"
        whole, half = divmod(int(2 * abs(exponent)), 2)
        product = " * ".join([self(base)] * whole + [f"std::sqrt({self(base)})"] * half)
        return f"({product})" if exponent > 0 else f"(1 / ({product}))"


_formula = _Cpp()
