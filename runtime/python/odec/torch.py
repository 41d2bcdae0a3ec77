"""A solver as a differentiable PyTorch function."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from . import _native
from ._function import Function, without_sensitivity
from ._model import Solver
from ._result import Result


class Outputs(NamedTuple):
    """Tensors by name, in the shapes that `result` has."""

    final: dict[str, torch.Tensor]
    series: dict[str, torch.Tensor]
    summaries: dict[str, torch.Tensor]
    result: Result


@dataclass
class _Call:
    function: Function
    names: list[str]
    dtype: torch.dtype  # of the outputs
    result: Result | None = None

    def values(self, tensors: Sequence[torch.Tensor]) -> dict[str, Any]:
        return {
            name: tensor.detach() if tensor.is_cuda else tensor.detach().numpy()
            for name, tensor in zip(self.names, tensors, strict=True)
        }

    def tensor(self, array: Any) -> torch.Tensor:
        """A copy, which the caller may change."""
        return torch.as_tensor(array).to(self.dtype, copy=True, memory_format=torch.contiguous_format)


class _Batched(torch.autograd.Function):  # type: ignore[misc]
    """A function of tensors that have the batch's axes first, so that `vmap` only adds one."""

    @classmethod
    def vmap(cls, info: Any, axes: Any, request: Any, *tensors: torch.Tensor) -> Any:
        moved = [
            tensor.expand(info.batch_size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)
            for tensor, axis in zip(tensors, axes[1:], strict=True)
        ]
        outputs = cls.apply(request, *moved)
        return outputs, tuple(None if output is None else 0 for output in outputs)


@dataclass
class _SlopesRequest:
    call: _Call
    by: list[int]  # places among the call's values
    used: list[int]  # and among the outputs


class _Slopes(_Batched):
    @staticmethod
    def forward(request: _SlopesRequest, *tensors: torch.Tensor) -> Any:
        call = request.call
        slopes = call.function.slopes(call.values(tensors), [call.names[i] for i in request.by], request.used)
        return tuple(None if slope is None else call.tensor(slope) for slope in slopes)

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(context: Any, *_: Any) -> Any:
        raise _native.Error("a solve has no second derivatives; take differences of its gradients")

    jvp = backward


def _weighted(weight: torch.Tensor, slope: torch.Tensor) -> torch.Tensor:
    """A failed run that the loss leaves out must not pass its NaN on."""
    return weight * torch.where((weight == 0) & ~slope.isfinite(), 0, slope)


class _Solve(_Batched):
    """Derivatives take a solve of their own, once it is known which outputs and values need them."""

    @staticmethod
    def forward(call: _Call, *tensors: torch.Tensor) -> Any:
        arrays, call.result = call.function.solve(call.values(tensors))
        return tuple(map(call.tensor, arrays))

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        context.call = inputs[0]
        context.set_materialize_grads(False)
        context.save_for_backward(*inputs[1:])
        context.save_for_forward(*inputs[1:])

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor | None) -> Any:
        call, tensors = context.call, context.saved_tensors
        by = [i for i, is_needed in enumerate(context.needs_input_grad[1:]) if is_needed]
        used = {i: gradient for i, gradient in enumerate(gradients) if gradient is not None}
        if not used:
            return (None,) * (1 + len(tensors))
        terms = []
        for i, slope in zip(used, _Slopes.apply(_SlopesRequest(call, by, list(used)), *tensors), strict=True):
            if slope is None:
                raise without_sensitivity(call.function.outputs[i])
            term = _weighted(used[i][..., None], slope)
            terms.append(term.sum(-2) if call.function.outputs[i].parts else term)
        total = functools.reduce(torch.add, terms)
        parts = dict(zip(by, total.split([tensors[i].shape[-1] for i in by], -1), strict=True))
        return None, *map(parts.get, range(len(tensors)))

    @staticmethod
    def jvp(context: Any, _: None, *tangents: torch.Tensor | None) -> Any:
        """It is not known here which outputs are used, so one without a sensitivity gets NaN."""
        call, tensors = context.call, context.saved_tensors
        outputs = call.function.outputs
        by = [i for i, tangent in enumerate(tangents) if tangent is not None]
        direction = torch.cat([tangents[i] for i in by], -1).to(call.dtype)
        slopes = _Slopes.apply(_SlopesRequest(call, by, list(range(len(outputs)))), *tensors)
        changes = []
        for output, slope in zip(outputs, slopes, strict=True):
            along = direction[..., None, :] if output.parts else direction
            if slope is None:
                slope = along.new_full((*output.parts, 1), torch.nan)
            changes.append((along * slope).sum(-1))
        return tuple(changes)


class Differentiable:
    """Calls a solver with parameters or initial values: tensors or numbers, which broadcast to the runs.

    The tensor of a model's array ends with that array's shape. The solve runs where the tensors are, and its
    outputs have their type.
    """

    def __init__(self, solver: Solver) -> None:
        self._function = Function(solver)

    @property
    def ids(self) -> list[str]:
        """The subjects of the solver's doses, inputs or data. They are the runs' last axis."""
        return self._function.ids

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __call__(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> Outputs:
        given, function = {**(values or {}), **more}, self._function
        floating = [v for v in given.values() if isinstance(v, torch.Tensor) and v.is_floating_point()]
        dtype = functools.reduce(torch.promote_types, [v.dtype for v in floating] or [torch.float64])
        device = next((v.device for v in floating if v.is_cuda), None)
        tensors = {name: torch.as_tensor(v, dtype=torch.float64, device=device) for name, v in given.items()}
        batch = function.batch_shape({name: tuple(v.shape) for name, v in tensors.items()}) or (1,)
        call = _Call(function, list(tensors), dtype)
        columns = [
            v.expand(*batch, *function.value(name).shape).reshape(*batch, -1) for name, v in tensors.items()
        ]
        solved = [
            tensor.movedim(-1, 0) if output.parts else tensor
            for output, tensor in zip(function.outputs, _Solve.apply(call, *columns), strict=True)
        ]
        assert call.result is not None
        return Outputs(*function.by_name(solved, torch.stack), call.result)
