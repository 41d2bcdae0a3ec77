"""Writes a SymPy expression in another program's language."""

from abc import ABC, abstractmethod

import sympy


class Printer(ABC):
    """The languages share their infix operators, and differ in what a subclass gives."""

    number: str
    choice: str  # of a condition and two values
    function_prefix = ""

    @abstractmethod
    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> str: ...

    def __call__(self, e: sympy.Expr) -> str:
        if e.is_number:
            return self.number.format(repr(float(e)))
        if e.is_Symbol:
            return str(e)
        if e.is_Pow:
            return self.power(*e.args)
        if e.is_Piecewise:
            (value, condition), (otherwise, _) = e.args
            return self.choice.format(self(condition), self(value), self(otherwise))
        operands = [self(operand) for operand in e.args]
        if e.is_Function:
            return f"{self.function_prefix}{e.func}({', '.join(operands)})"
        return "(" + (" + " if e.is_Add else " * " if e.is_Mul else f" {e.rel_op} ").join(operands) + ")"
