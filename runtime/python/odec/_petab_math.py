"""PEtab's formulas in odec's language."""

from collections.abc import Callable
from typing import Any

from petab.v1.math import sympify_petab
from sympy.printing.str import StrPrinter


class _Printer(StrPrinter):  # type: ignore[misc]
    """SymPy's own spelling serves for arithmetic and for most functions."""

    def __init__(self, spell: Callable[[str], str]) -> None:
        super().__init__()
        self._spell = spell

    def _joined(self, parts: Any, separator: str) -> str:
        return "(" + separator.join(f"({self._print(part)})" for part in parts) + ")"

    def _print_Symbol(self, e: Any) -> str:
        return self._spell(e.name)

    def _print_Float(self, e: Any) -> str:
        return repr(float(e))

    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"

    def _print_Infinity(self, _: Any) -> str:
        return "(1/0)"

    def _print_NegativeInfinity(self, _: Any) -> str:
        return "(-1/0)"

    def _print_BooleanTrue(self, _: Any) -> str:
        return "1"

    def _print_BooleanFalse(self, _: Any) -> str:
        return "0"

    def _print_Abs(self, e: Any) -> str:
        return "abs" + self._joined(e.args, ", ")

    def _print_Min(self, e: Any) -> str:
        return "min" + self._joined(e.args, ", ")

    def _print_Max(self, e: Any) -> str:
        return "max" + self._joined(e.args, ", ")

    def _print_And(self, e: Any) -> str:
        return self._joined(e.args, " and ")

    def _print_Or(self, e: Any) -> str:
        return self._joined(e.args, " or ")

    def _print_Not(self, e: Any) -> str:
        return f"(not {self._joined(e.args, '')})"

    def _print_Relational(self, e: Any) -> str:
        return self._joined(e.args, f" {e.rel_op} ")

    def _print_Piecewise(self, e: Any) -> str:
        pieces = (f"if {self._print(holds)} then {self._print(value)} else " for value, holds in e.args)
        return f"({''.join(pieces)}0/0)"


def translate(formula: str | float, spell: Callable[[str], str]) -> str:
    """`spell` gives the text that stands for a name."""
    return f"({_Printer(spell).doprint(sympify_petab(formula))})"
