"""Keyword arguments to the library's options.

The library knows the options. Values reach it as the text that its flag would take, except for arrays.
"""

import os
import sys
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from . import _native

_DLPACK_CUDA = 2
_DEFAULT_STREAM = 1


def _is_on_gpu(values: Any) -> bool:
    return type(values) is not np.ndarray and (
        hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] == _DLPACK_CUDA
    )


def _importer_for(values: Any) -> Callable[[Any], Any]:
    """The `from_dlpack` of the library that made these values."""
    if hasattr(values, "__array_namespace__"):
        library = values.__array_namespace__()
    else:
        library = sys.modules[type(values).__module__.partition(".")[0]]
    importer: Callable[[Any], Any] = library.from_dlpack
    return importer


def _doubles(name: str, values: Any) -> Any:
    try:
        array = np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise _native.Error(f"`{name}` must hold numbers: {error}") from None
    if array.ndim != 1:
        raise _native.Error(f"`{name}` has the shape {array.shape}, and must have one dimension")
    return array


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
    """Options, and what must stay alive beside them."""

    __slots__ = ("files", "from_dlpack", "options")

    def __init__(self, options: _native.Options) -> None:
        self.options = options
        self.from_dlpack: Callable[[Any], Any] | None = None
        self.files: list[Any] = []

    def changed(self, keywords: Mapping[str, Any]) -> "Settings":
        """A copy in which each keyword replaces its option. None restores the default."""
        other = Settings(self.options.copy())
        other.from_dlpack, other.files = self.from_dlpack, self.files
        if "stream" in keywords:
            stream = keywords["stream"]
            other.options.stream = None if stream is None else _stream_handle(stream)
        for keyword, value in keywords.items():
            if keyword == "stream":
                continue
            other.options.reset(keyword)
            if value is not None:
                other._add(keyword, value)
        return other

    def _add(self, keyword: str, value: Any) -> None:
        if hasattr(value, "items"):
            self._add_named(keyword, value)
        elif keyword == "save_at" and not isinstance(value, str):
            self.options.set_save_at(_doubles(keyword, value))
        elif isinstance(value, (list, tuple)):
            for item in value:
                self._add(keyword, item)
        else:
            self.options.add(keyword, self._checked_text(keyword, value))

    def _add_named(self, keyword: str, entries: Any) -> None:
        if keyword in ("input", "doses"):
            self.options.add(keyword, self._write_table(keyword, entries))
            return
        for name, value in entries.items():
            if keyword == "table":
                self.options.add_column(name, self._array(name, value))
            elif keyword == "sweep" and not isinstance(value, str):
                self.options.add_sweep(name, self._array(name, value))
            else:
                quoted = name if keyword == "summary" or name.isidentifier() else f"`{name}`"
                self.options.add(keyword, f"{quoted}={self._checked_text(name, value)}")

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
        self.from_dlpack = _importer_for(values)
        # The producer makes this stream wait for its pending work. The solver's own follows the default one.
        return values.__dlpack__(stream=self.options.stream or _DEFAULT_STREAM)

    def _write_table(self, keyword: str, table: Any) -> str:
        columns = {
            name: np.atleast_1d(values).astype(str)
            if keyword == "doses" and str(name).lower() == "state"
            else _doubles(name, values)
            for name, values in table.items()
        }
        if len({len(values) for values in columns.values()}) != 1:
            raise _native.Error(f"the columns of `{keyword}` must all have the same length")
        file = tempfile.NamedTemporaryFile(prefix=f"{keyword}-", suffix=".npz")  # noqa: SIM115
        # np.savez would take a column called `file` for its own argument.
        with zipfile.ZipFile(file, "w") as archive:
            for name, values in columns.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, values)
        file.flush()
        self.files = [*self.files, file]
        return file.name


def has_gpu_arrays(keywords: Mapping[str, Any]) -> bool:
    return any(
        _is_on_gpu(values)
        for keyword in ("table", "sweep")
        if isinstance(keywords.get(keyword), Mapping)
        for values in keywords[keyword].values()
    )
