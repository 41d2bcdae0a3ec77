"""Keyword arguments to the library's options.

The library knows the options. Values reach it as the text that its flag would take, except for arrays.
"""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from . import _native
from ._arrays import ResultArrays

_DLPACK_CUDA = (2, 13)  # device memory, and managed memory
_DEFAULT_STREAM = 1


def _is_on_gpu(values: Any) -> bool:
    return type(values) is not np.ndarray and (
        hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] in _DLPACK_CUDA
    )


def _current_device(values: Any) -> Callable[[], AbstractContextManager[Any]]:
    """What makes their GPU the current one. PyTorch and CuPy exchange arrays only on that."""
    number = values.__dlpack_device__()[1]
    if (torch := sys.modules.get("torch")) and isinstance(values, torch.Tensor):
        return partial(torch.cuda.device, number)
    if (cupy := sys.modules.get("cupy")) and isinstance(values, cupy.ndarray):
        return partial(cupy.cuda.Device, number)
    return nullcontext


def _importer_for(values: Any) -> Callable[[Any], Any]:
    """The `from_dlpack` of the library that made these values."""
    if hasattr(values, "__array_namespace__"):
        library = values.__array_namespace__()
    else:
        library = sys.modules[type(values).__module__.partition(".")[0]]
    device = _current_device(values)

    def from_dlpack(producer: Any) -> Any:
        with device():
            return library.from_dlpack(producer)

    return from_dlpack


def _doubles(name: str, values: Any, *, is_column: bool = True) -> Any:
    try:
        array = np.asanyarray(values)
        # NumPy would count dates in nanoseconds, drop imaginary parts and read what lies under a mask.
        if array.dtype.kind in "mMc":
            raise TypeError(f"it has the type {array.dtype}")
        array = array.astype(np.float64, copy=False)
        array = np.ascontiguousarray(array.filled(np.nan) if hasattr(array, "filled") else array)
    except (TypeError, ValueError) as error:
        raise _native.Error(f"`{name}` must hold numbers: {error}") from None
    if is_column and array.ndim != 1:
        raise _native.Error(f"`{name}` has the shape {array.shape}, and must have one dimension")
    return array


def _shape(values: Any) -> tuple[int, ...]:
    return tuple(values.shape) if hasattr(values, "shape") else np.asarray(values, object).shape


def _labelled(values: Any) -> tuple[Any, list[str]]:
    """For each text its index among the distinct ones, and those."""
    texts = np.asarray(values, str)
    labels = np.unique(texts)
    return np.searchsorted(labels, texts), labels.tolist()


def _holds_words(values: Any) -> bool:
    """Whether it is text, other than that of numbers."""
    if _is_on_gpu(values) or (array := np.asarray(values)).dtype.kind not in "OUST":
        return False
    try:
        array.astype(np.float64)
    except (TypeError, ValueError):
        return any(isinstance(item, str) for item in array.flat)
    return False


def _text(value: Any) -> str:
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if isinstance(value, (str, int)):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return str(value) if isinstance(value, np.integer) else repr(float(value))


def _stream_handle(stream: Any) -> int:
    """Of a number, or of a stream of PyTorch or CuPy."""
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    return int(handle) or _DEFAULT_STREAM


class Settings:
    """Options, and how the library of their GPU arrays takes in others."""

    __slots__ = ("from_dlpack", "options")

    def __init__(self, options: _native.Options) -> None:
        self.options = options
        self.from_dlpack: Callable[[Any], Any] | None = None

    def changed(self, keywords: Mapping[str, Any]) -> "Settings":
        """A copy in which each keyword replaces its option, except that `set` adds to it. None resets one."""
        other = Settings(self.options.copy())
        other.from_dlpack = self.from_dlpack
        if "stream" in keywords:
            stream = keywords["stream"]
            other.options.stream = None if stream is None else _stream_handle(stream)
        for keyword, value in keywords.items():
            if keyword == "stream":
                continue
            if keyword != "set" or value is None:
                other.options.reset(keyword)
            if value is not None:
                other._add(keyword, value)
        return other

    def _add(self, keyword: str, value: Any) -> None:
        if keyword == "save_at" and not isinstance(value, str):
            self.options.set_save_at(_doubles(keyword, value))
        elif keyword in ("continue_from", "branch_from") and isinstance(value, ResultArrays):
            self.options.set_earlier(keyword, value._native)
        elif hasattr(value, "items"):
            self._add_named(keyword, value)
        elif isinstance(value, (list, tuple)):
            self._add_each(keyword, value)
        else:
            self.options.add(keyword, self._checked_text(keyword, value))

    def _add_each(self, keyword: str, items: list[Any] | tuple[Any, ...]) -> None:
        if not _native.is_repeatable(keyword):
            raise _native.Error(f"`{keyword}` takes one value, not a {type(items).__name__}")
        if keyword == "atol" and sum(isinstance(item, Real) for item in items) > 1:
            raise _native.Error("`atol` matches states by name, not by order; write atol={name: value}")
        for item in items:
            self._add(keyword, item)

    def _add_named(self, keyword: str, entries: Any) -> None:
        if keyword in ("table", "input", "doses", "observe", "records"):
            self._add_table(keyword, dict(entries.items()))
            return
        for name, value in entries.items():
            if keyword in ("sweep", "scale") and not isinstance(value, str):
                self.options.add_sweep(keyword, name, self._array(name, value))
            elif keyword == "set" and len(_shape(value)) > 0:
                array = _doubles(name, value, is_column=False)
                self.options.set_array(name, array.reshape(-1), array.shape)
            elif keyword == "correlate":
                pair = name if isinstance(name, str) else ",".join(name)
                self.options.add(keyword, f"{pair}={self._checked_text(pair, value)}")
            else:
                quoted = name if keyword == "summary" or name.isidentifier() else f"`{name}`"
                self.options.add(keyword, f"{quoted}={self._checked_text(name, value)}")

    def _add_table(self, keyword: str, columns: dict[Any, Any]) -> None:
        """A single number or name stands for a whole column."""
        if not columns:
            raise _native.Error(f"`{keyword}` has no columns")
        for key, values in columns.items():
            name, labels = str(key), list[str]()
            if keyword == "table" and len(_shape(values)) > 1:
                self._add_array_column(name, values)
                continue
            is_id = (
                name.lower() == "id" and not _is_on_gpu(values) and np.asarray(values).dtype.kind in "OUST"
            )
            if is_id or (keyword == "doses" and name.lower() == "state") or _holds_words(values):
                values, labels = _labelled(values)
            if np.isscalar(values):
                values = np.full(
                    max((len(c) for c in columns.values() if not np.isscalar(c)), default=1), values
                )
            self.options.add_column(keyword, name, self._array(name, values), labels)

    def _add_array_column(self, name: str, values: Any) -> None:
        """Each run has a whole array."""
        runs, *shape = _shape(values)
        if _is_on_gpu(values):
            rows = self._exported(values.reshape(runs, -1))
        else:
            rows = np.asfortranarray(_doubles(name, values, is_column=False).reshape(runs, -1))
        self.options.add_array_column(name, rows, tuple(shape))

    @staticmethod
    def _checked_text(name: str, value: Any) -> str:
        try:
            return _text(value)
        except (TypeError, ValueError):
            raise _native.Error(
                f"`{name}` takes a number or text, not {type(value).__name__}; "
                "values for many runs go in sweep={name: values} or table={name: values}"
            ) from None

    def _array(self, name: str, values: Any) -> Any:
        if not _is_on_gpu(values):
            return _doubles(name, values)
        if len(values.shape) != 1:
            raise _native.Error(f"`{name}` has the shape {tuple(values.shape)}, and must have one dimension")
        return self._exported(values)

    def _exported(self, values: Any) -> Any:
        self.from_dlpack = _importer_for(values)
        # The producer makes this stream wait for its pending work. The solver's own follows the default one.
        with _current_device(values)():
            return values.__dlpack__(stream=self.options.stream or _DEFAULT_STREAM)


def merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that do what `Settings.changed` does with one after the other."""
    keywords = {**earlier, **later}
    old, new = earlier.get("set"), later.get("set")
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        # In this order, since a later name may stand for a whole array.
        keywords["set"] = {**{name: value for name, value in old.items() if name not in new}, **new}
    elif old is not None and new is not None:
        keywords["set"] = [*old, new] if isinstance(old, list) else [old, new]
    return keywords


def has_gpu_arrays(keywords: Mapping[str, Any]) -> bool:
    return any(
        _is_on_gpu(values)
        for keyword in ("table", "sweep", "scale")
        if isinstance(keywords.get(keyword), Mapping)
        for values in keywords[keyword].values()
    )
