"""This benchmark's own solver, built as KPP and MICM are: Rosenbrock, generated sparse LU and SIMD lanes."""

import json

import sympy

from bench import native
from bench.equations import TIME
from bench.places import BENCH
from bench.solver import is_plain
from bench.solvers.compiled import CompiledSolver

LARGEST = 100  # states; beyond that, a compiler takes minutes over straight-line factors
Slots = dict[tuple[int, int], int]  # of the factors, by row and column


class Baseline(CompiledSolver):
    driver = "baseline.cpp.in"
    flags = ("-fno-strict-aliasing",)
    lanes = 8

    def methods(self) -> list[str]:
        workload, equations = self.workload, self.workload.equations
        if not workload.stiff or workload.single or not is_plain(workload) or len(equations.states) > LARGEST:
            return []
        return [] if any(rate.has(TIME, sympy.Function) for rate in equations.rates) else ["rodas5p"]

    def model_code(self) -> str:
        equations = self.workload.equations
        order, slots = _plan_elimination(len(equations.states), set(equations.sparse_jacobian()))
        sizes = {"states": len(order), "coefficients": len(equations.coefficients), "slots": len(slots)}
        parts = [f"constexpr int {name} = {size};" for name, size in sizes.items()]
        entries = equations.sparse_jacobian()
        parts += [native.function("rates", equations, equations.rates), _tableau()]
        parts += [
            native.function("negated", equations, [-entries.get(place, sympy.S.Zero) for place in slots])
        ]
        return "\n".join([*parts, _factor(order, slots, set(entries)), _solve(order, slots)])


def _tableau() -> str:
    method = json.loads((BENCH.parent / "stdlib/methods/rodas5p.json").read_text())
    lines = [f"constexpr int stages = {len(method['c'])};", f"constexpr double diagonal = {method['gamma']};"]
    for name in ("a", "coupling"):
        rows = str(method[name]).replace("[", "{").replace("]", "}")
        lines.append(f"constexpr double {name}[stages][stages] = {rows};")
    return "\n".join(lines)


def _plan_elimination(size: int, entries: set[tuple[int, int]]) -> tuple[list[int], Slots]:
    """The pivots in Markowitz's order, and the entries with their fill."""
    filled, left, order = entries | {(i, i) for i in range(size)}, list(range(size)), []

    def fill_of(pivot: int) -> set[tuple[int, int]]:
        others = [i for i in left if i != pivot]
        return {(i, j) for i in others if (i, pivot) in filled for j in others if (pivot, j) in filled}

    while left:
        order.append(min(left, key=lambda pivot: len(fill_of(pivot))))
        filled |= fill_of(order[-1])
        left.remove(order[-1])
    return order, {place: slot for slot, place in enumerate(sorted(filled))}


def _factor(order: list[int], slots: Slots, entries: set[tuple[int, int]]) -> str:
    lines = [f"m[{slot}] = 0;" for place, slot in slots.items() if place not in entries]
    lines += ["negated(Real(0), y, p, m);", *(f"m[{slots[i, i]}] += shift;" for i in order)]
    for k, pivot in enumerate(order):
        lines.append(f"m[{slots[pivot, pivot]}] = 1 / m[{slots[pivot, pivot]}];")
        for i in (i for i in order[k + 1 :] if (i, pivot) in slots):
            lines.append(f"m[{slots[i, pivot]}] *= m[{slots[pivot, pivot]}];")
            lines += [
                f"m[{slots[i, j]}] -= m[{slots[i, pivot]}] * m[{slots[pivot, j]}];"
                for j in order[k + 1 :]
                if (pivot, j) in slots
            ]
    return _template("factor(const Real* y, const Real* p, Real shift, Real* __restrict m)", lines)


def _solve(order: list[int], slots: Slots) -> str:
    def subtract(i: int, columns: list[int]) -> list[str]:
        return [f"x[{i}] -= m[{slots[i, j]}] * x[{j}];" for j in columns if (i, j) in slots]

    lines = [line for k, i in enumerate(order) for line in subtract(i, order[:k])]
    for k, i in reversed(list(enumerate(order))):
        lines += [*subtract(i, order[:k:-1]), f"x[{i}] *= m[{slots[i, i]}];"]
    return _template("solve(const Real* m, Real* __restrict x)", lines)


def _template(head: str, lines: list[str]) -> str:
    return f"template <class Real>\ninline void {head} {{\n  " + "\n  ".join(lines) + "\n}"
