"""Names what formulas have in common, so that no peer computes anything twice.

SymPy's own `cse` misses that a pair of bodies feels one force, which would double the peers' work on it.
"""

import functools
from collections import Counter

import sympy
from sympy.core.parameters import distribute

Parts = list[tuple[sympy.Symbol, sympy.Expr]]


def share_work(values: list[sympy.Expr]) -> tuple[Parts, list[sympy.Expr]]:
    """The parts that are used more than once, up to a sign or a factor, and `values` in terms of them."""
    names: dict[sympy.Expr, sympy.Symbol] = {}

    @functools.cache
    def named(e: sympy.Expr) -> sympy.Expr:
        if e.is_Atom or e.is_number:
            return e
        if not e.is_Piecewise:  # whose branches must not be computed beforehand
            e = e.func(*map(named, e.args))
        factor, rest = (-1, -e) if e.is_Add and e.could_extract_minus_sign() else e.as_coeff_Mul()
        return factor * (rest if rest.is_Atom else names.setdefault(rest, sympy.Symbol(f"s{len(names)}")))

    results = [named(value) for value in values]
    return _inline_single_uses([(symbol, value) for value, symbol in names.items()], results)


def _inline_single_uses(parts: Parts, results: list[sympy.Expr]) -> tuple[Parts, list[sympy.Expr]]:
    uses = Counter(symbol for e in [value for _, value in parts] + results for symbol in e.free_symbols)
    inlined: dict[sympy.Symbol, sympy.Expr] = {}
    shared: Parts = []
    with distribute(False):
        for symbol, value in parts:
            if uses[symbol] > 1:
                shared.append((symbol, value.xreplace(inlined)))
            else:
                inlined[symbol] = value.xreplace(inlined)
        return shared, [result.xreplace(inlined) for result in results]
