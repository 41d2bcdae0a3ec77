"""A solver as a differentiable PyTorch function, by forward sensitivities."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from . import _native
from ._arrays import Variables
from ._model import Solver
from ._result import Result


class Outputs(NamedTuple):
    """Tensors by name, in the shapes that `result` has."""

    final: dict[str, torch.Tensor]
    series: dict[str, torch.Tensor]
    summaries: dict[str, torch.Tensor]
    result: Result


class _WithSlopes(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, name: str, value: Any, slopes: list[Any], *inputs: Any) -> Any:
        context.name, context.slopes = name, slopes
        context.shapes = [each.shape for each in inputs]
        return value

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, gradient: Any) -> tuple[Any, ...]:
        if any(slope is None for slope in context.slopes):
            raise _native.Error(
                f"`{context.name}` has no sensitivity, so a loss cannot be differentiated through it"
            )
        # A failed run that the loss leaves out must not pass its NaN on.
        parts = [torch.where(gradient == 0, 0, gradient * slope) for slope in context.slopes]
        return (
            None,
            None,
            None,
            *(part.sum_to_size(shape) for part, shape in zip(parts, context.shapes, strict=True)),
        )


class Differentiable:
    """Calls a solver with tensors of parameters or initial values: a value for each run, or one for all.

    The solve runs where the tensors are. Only those that require a gradient cost a sensitivity.
    """

    def __init__(self, solver: Solver) -> None:
        self._solver = solver

    def __call__(self, values: Mapping[str, torch.Tensor] | None = None, /, **more: torch.Tensor) -> Outputs:
        given = {**(values or {}), **more}
        columns = dict(
            zip(given, torch.broadcast_tensors(*map(torch.atleast_1d, given.values())), strict=True)
        )
        wanted = [name for name, tensor in given.items() if tensor.requires_grad and torch.is_grad_enabled()]
        result = self._solver.solve(
            table={name: column.detach() for name, column in columns.items()}, sensitivity=wanted
        )
        if len(result.shape) != 1:
            raise _native.Error(
                "a differentiable solver takes its runs from the tensors alone, without `sweep` or `runs`"
            )
        inputs = [columns[name] for name in wanted]
        # An initial value may be given as `x(0)`.
        bys = [name.removesuffix("(0)") for name in wanted]

        def attach(table: Variables) -> dict[str, torch.Tensor]:
            tensors = {name: torch.as_tensor(array) for name, array in table.items()}
            slopes = table.derivatives()
            are_slopes = set(slopes.values())
            return {
                name: _WithSlopes.apply(
                    name,
                    value,
                    [tensors[slopes[name, by]] if (name, by) in slopes else None for by in bys],
                    *inputs,
                )
                for name, value in tensors.items()
                if name not in are_slopes
            }

        return Outputs(attach(result.final), attach(result.series), attach(result.summaries), result)
