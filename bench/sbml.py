"""Writes equations as an SBML file of parameters and rules."""

import sympy

from bench.equations import Equations
from bench.sharing import share_work

OPERATORS = {sympy.Add: "plus", sympy.Mul: "times", sympy.Pow: "power", sympy.log: "ln"}


def as_sbml(equations: Equations) -> str:
    """Its names are those of the symbols. The coefficients must be the parameters themselves."""
    parts, rates = share_work(equations.rates)
    values = {
        symbol: equations.defaults[name] for name, symbol in (equations.states | equations.parameters).items()
    }
    parameters = [
        f'<parameter id="{symbol}" value="{values.get(symbol, 0)!r}" '
        f'constant="{str(symbol in equations.coefficients).lower()}"/>'
        for symbol in [*equations.y, *equations.coefficients, *(symbol for symbol, _ in parts)]
    ]
    rules = [_rule("assignmentRule", symbol, value) for symbol, value in parts]
    rules += [_rule("rateRule", y, rate) for y, rate in zip(equations.y, rates, strict=True)]
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"><model id="model">'
        f"<listOfParameters>{''.join(parameters)}</listOfParameters>"
        f"<listOfRules>{''.join(rules)}</listOfRules></model></sbml>"
    )


def _rule(kind: str, variable: sympy.Symbol, value: sympy.Expr) -> str:
    math = f'<math xmlns="http://www.w3.org/1998/Math/MathML">{_mathml(value)}</math>'
    return f'<{kind} variable="{variable}">{math}</{kind}>\n'


def _mathml(e: sympy.Expr) -> str:
    if e.is_number:
        return f"<cn>{float(e)!r}</cn>"
    if e.is_Symbol:
        return f"<ci>{e}</ci>"
    if e.is_Pow and e.exp == 2:
        return f"<apply><times/>{2 * _mathml(e.base)}</apply>"
    return f"<apply><{OPERATORS.get(e.func, e.func)}/>{''.join(map(_mathml, e.args))}</apply>"
