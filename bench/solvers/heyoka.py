"""heyoka, in SIMD batch mode."""

import ctypes
import math
from functools import cached_property

import sympy

from bench.native import LARGEST_PRODUCT
from bench.sharing import share_work
from bench.solver import Setting, is_plain
from bench.solvers.compiled import CompiledSolver
from bench.workload import Workload

WIDEST_VECTOR = {"f32": 16, "f64": 8}
COMPENSATED_BELOW = 1e-9  # an error limit
LARGEST_UNROLLED = 64  # states; larger models compile too slowly outside compact mode


class Heyoka(CompiledSolver):
    driver = "heyoka.cpp.in"
    libraries = ("heyoka",)
    flags = ("-fabi-version=19",)  # its library has the symbol names of GCC 14
    tightest = 1e-20
    ladder_step = math.e**2  # the tolerance only selects the order, which rises by one at this rate

    def __init__(self, workload: Workload, device: str) -> None:
        super().__init__(workload, device)
        states = len(workload.equations.states)
        # In a batch; small models gain from more. With none, it has one run at a time.
        self._vectors = (0,) if workload.single else (2, 4) if states <= 4 else (1, 2)
        self._mode = " compact" if states > LARGEST_UNROLLED else ""
        self.lanes = max(self._vectors[-1] * WIDEST_VECTOR[workload.precision], 1)

    def methods(self) -> list[str]:
        workload = self.workload
        if workload.stiff or workload.fixed or workload.by_hand or not is_plain(workload):
            return []
        if workload.limit < COMPENSATED_BELOW:
            return ["taylor", "taylor_compensated"]
        return ["taylor_f32", "taylor"] if workload.precision == "f32" else ["taylor"]

    def tunings(self) -> list[str]:
        return [f"{vectors}x{self._mode}" for vectors in self._vectors]

    def model_code(self) -> str:
        return ""

    def entry(self, setting: Setting) -> str:
        single, compact = setting.method.endswith("f32"), setting.tuning.endswith("compact")
        compensates = setting.method.endswith("compensated")
        self.library.prepare(
            self._program, single, ctypes.c_double(setting.rtol), int(setting.tuning[0]), compact, compensates
        )
        return "solve"

    @cached_property
    def _program(self) -> bytes:
        parts, rates = share_work(self.workload.equations.rates)
        named: dict[sympy.Symbol, str] = {}
        for symbol, value in parts:
            named[symbol] = _postfix(value, named)
        return " ".join(_postfix(rate, named) for rate in rates).encode()


def _postfix(e: sympy.Expr, named: dict[sympy.Symbol, str]) -> str:
    """heyoka finds the shared parts again, as long as they are spelt alike."""
    if e.is_number:
        return f"number {float(e)!r}"
    if e.is_Symbol:
        return named.get(e) or f"{e.name[0]} {e.name[1:] or 0}"
    if (
        e.is_Pow and e.exp.is_Integer and 2 < e.exp <= LARGEST_PRODUCT
    ):  # its general power divides by the base
        square = f"{_postfix(e.base, named)} number 2 Pow 2"
        return f"{square} number 2 Pow 2" if e.exp == 4 else f"{square} {_postfix(e.base, named)} Mul 2"
    return " ".join([*(_postfix(operand, named) for operand in e.args), f"{e.func.__name__} {len(e.args)}"])
