"""A solver as a differentiable JAX function."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from ._function import Function, without_sensitivity
from ._model import Solver


class Outputs(NamedTuple):
    """Arrays by name, with the runs' axes last."""

    final: dict[str, jax.Array]
    series: dict[str, jax.Array]
    summaries: dict[str, jax.Array]


@jax.tree_util.register_static
class _Places(tuple[int, ...]):
    """Of the values that are differentiated by."""


class Differentiable:
    """Calls a solver with parameters or initial values: arrays or numbers, which broadcast to the runs.

    The value of a model's array ends with that array's shape. It works under `jit`, `vmap` and `grad`. The
    values pass through host memory, and `vmap` makes one batch of all its runs.
    """

    def __init__(self, solver: Solver) -> None:
        self._function = Function(solver)

    @property
    def ids(self) -> list[str]:
        """The subjects of the solver's doses, inputs or data. They are the runs' last axis."""
        return self._function.ids

    def __call__(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> Outputs:
        given, function = {**(values or {}), **more}, self._function
        batch = function.batch_shape({name: np.shape(value) for name, value in given.items()})
        dtype = jnp.result_type(*map(jnp.asarray, given.values()), float)
        columns = [
            jnp.broadcast_to(jnp.asarray(value, dtype), batch + function.value(name).shape).reshape(
                *batch, -1
            )
            for name, value in given.items()
        ]
        solved = [
            jnp.moveaxis(array, -1, 0) if output.parts else array
            for output, array in zip(
                function.outputs, _with_gradients(function, list(given))(*columns), strict=True
            )
        ]
        return Outputs(*function.by_name(solved, jnp.stack))


def _with_gradients(function: Function, names: list[str]) -> Any:
    """Derivatives take a solve of their own, once it is known which outputs and values need them."""

    def call_back(solve: Any, tails: Sequence[tuple[int, ...]], columns: Sequence[jax.Array]) -> Any:
        batch, dtype = columns[0].shape[:-1], columns[0].dtype

        def on_host(*arrays: Any) -> list[Any]:
            values = dict(zip(names, map(np.asarray, arrays), strict=True))
            return [array.astype(dtype) for array in solve(values)]

        shapes = [jax.ShapeDtypeStruct((*batch, *tail), dtype) for tail in tails]
        return jax.pure_callback(on_host, shapes, *columns, vmap_method="broadcast_all")

    def solve(*columns: jax.Array) -> Any:
        return call_back(
            lambda values: function.solve(values)[0], [o.parts for o in function.outputs], columns
        )

    def forward(*primals: Any) -> Any:
        columns = [primal.value for primal in primals]
        return solve(*columns), (columns, _Places(i for i, primal in enumerate(primals) if primal.perturbed))

    def backward(saved: Any, gradients: Sequence[Any]) -> Any:
        columns, by = saved
        used = [i for i, gradient in enumerate(gradients) if not isinstance(gradient, SymbolicZero)]
        if not used:
            return (None,) * len(columns)

        def slopes_of(values: dict[str, Any]) -> list[Any]:
            slopes = function.slopes(values, [names[i] for i in by], used)
            for i, slope in zip(used, slopes, strict=True):
                if slope is None:
                    raise without_sensitivity(function.outputs[i])
            return slopes

        ends = np.cumsum([columns[i].shape[-1] for i in by])
        slopes = call_back(slopes_of, [(*function.outputs[i].parts, int(ends[-1])) for i in used], columns)
        total = 0
        for i, slope in zip(used, slopes, strict=True):
            # A failed run that the loss leaves out must not pass its NaN on.
            weight = gradients[i][..., None]
            term = weight * jnp.where((weight == 0) & ~jnp.isfinite(slope), 0, slope)
            total += term.sum(-2) if function.outputs[i].parts else term
        parts = dict(zip(by, jnp.split(total, ends[:-1], -1), strict=True))
        return tuple(map(parts.get, range(len(columns))))

    differentiable = jax.custom_vjp(solve)
    differentiable.defvjp(forward, backward, symbolic_zeros=True)
    return differentiable
