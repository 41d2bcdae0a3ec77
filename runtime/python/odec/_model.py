"""Models, and the solvers that are made of them."""

import os
import sys
import threading
import warnings
from pathlib import Path
from typing import Any

from . import _native
from ._display import html_table, shortened
from ._result import Result
from ._settings import Settings, has_gpu_arrays, merged

_COMPILER = Path(__file__).parent / "bin" / "odec"


class RunsFailed(RuntimeWarning):
    """Some runs of a batch failed. Their values are NaN, and `Result.status` says why."""


class Inaccurate(RuntimeWarning):
    """`verify` found an output with fewer than 2 digits, or a run that it could not confirm."""


class RowsLeftOut(RuntimeWarning):
    """Doses or data lie outside the times that the runs cover."""


class Model:
    """A checked model. Make one with `load` or `parse`.

    Attributes:
        parameters: each one's default, or None where it follows from other values.
        states: likewise, each one's initial value.
        summaries: the names of those that the model declares.
    """

    def __init__(self, path: Path, source: str | None, accept_unit_mismatch: bool = False) -> None:
        self._path, self._source, self._accept_unit_mismatch = path, source, accept_unit_mismatch
        info = _native.Solver(self._options()).model()
        self.name = info.name
        self.parameters = {value.name: value.default for value in info.parameters}
        self.states = {value.name: value.default for value in info.states}
        self.summaries = info.summaries
        self._settable = dict.fromkeys(
            value.array or value.name for value in (*info.parameters, *info.states)
        )

    def solve(self, **settings: Any) -> Result:
        """Solves a batch. The keywords are oderun's flags, with `_` for `-`."""
        return Solver(self, {})._solve(settings)

    def compile(self, **settings: Any) -> "Solver":
        """A solver for repeated calls. Every value stays settable, unless `vary` lists those that do."""
        # Arrays go by their own names, since every call looks at this list.
        everything = [f"`{name}`" for name in self._settable]
        solver = Solver(self, {"vary": everything, **settings})
        solver._native.compile(solver._settings.options)
        return solver

    def _options(self) -> _native.Options:
        options = _native.Options()
        options.model, options.source, options.compiler = self._path, self._source, _COMPILER
        return Settings(options).changed({"accept_unit_mismatch": self._accept_unit_mismatch}).options

    def __repr__(self) -> str:
        overview = "; ".join(f"{kind} {names}" for kind, names in self._overview() if names)
        return f"<odec.Model {self.name}: {overview}>"

    def _repr_html_(self) -> str:
        return html_table(f"odec.Model {self.name}", self._overview())

    def _overview(self) -> list[tuple[str, str]]:
        def listed(values: dict[str, float | None]) -> str:
            return shortened(
                [name if value is None else f"{name} = {value:g}" for name, value in values.items()]
            )

        return [
            ("states", listed(self.states)),
            ("parameters", listed(self.parameters)),
            ("summaries", shortened(self.summaries)),
        ]

    def _refuse_own_names(self, keywords: dict[str, Any]) -> None:
        for name in keywords:
            if name in self._settable and name != "stream" and not _native.is_option(name):
                raise _native.Error(
                    f"`{name}` is the model's, and no option; write set={{{name!r}: value}}, "
                    f"or sweep={{{name!r}: values}} for many runs"
                )

    def __reduce__(self) -> tuple[Any, ...]:
        is_file = self._source is None and self._path.is_file()
        content = self._path.read_bytes() if is_file else None
        return _restore, (self._path, self._source, content, self._accept_unit_mismatch)


def _restore(path: Path, source: str | None, content: bytes | None, accept_unit_mismatch: bool) -> Model:
    """On a machine that lacks the model's file, its text stands in for it."""
    if content is not None and not (path.is_file() and path.read_bytes() == content):
        source = content.decode(errors="replace")
    return Model(path, source, accept_unit_mismatch)


def load(path: str | os.PathLike[str], *, accept_unit_mismatch: bool = False) -> Model:
    """Reads a .ode, CellML or SBML file, or a program folder that `odec` made."""
    return Model(Path(path).absolute(), None, accept_unit_mismatch)


def parse(text: str, name: str = "model.ode", *, accept_unit_mismatch: bool = False) -> Model:
    """Reads a model from its text. Messages call it `name`."""
    return Model(Path(name), text, accept_unit_mismatch)


class _ProgressLine:
    """Appears on a terminal or in a notebook once a solve has taken a while."""

    width = 0

    def __call__(self, seconds: float, line: str) -> None:
        if seconds >= 0.5 and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            print(f"\r{line:{self.width}}", end="", file=sys.stderr, flush=True)
            self.width = len(line)

    def erase(self) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)


class _Turn:
    """Lets one thread at a time use a solver."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process = os.getpid()

    def __enter__(self) -> None:
        # The thread that held the lock does not exist in a child, and has left the solver half way.
        if self._process != os.getpid() and self._lock.locked():
            raise _native.Error(
                "this solver was busy when the process forked; make another with `model.compile`"
            )
        self._process = os.getpid()
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class Solver:
    """Keeps a compiled program, its threads or stream and its memory between calls.

    Make one with `Model.compile`. Several solvers can work at once, each in a thread of its own.
    """

    def __init__(self, model: Model, settings: dict[str, Any]) -> None:
        self.model = model
        self._defaults = Settings(model._options())
        self._native = _native.Solver(self._defaults.options)
        self._turn = _Turn()
        self._keywords: dict[str, Any] = {}
        self.update(**settings)

    def update(self, **settings: Any) -> None:
        """Changes settings for all later calls. `set` adds to what was set; None restores a default."""
        self.model._refuse_own_names(settings)
        keywords = merged(self._keywords, settings)
        self._settings = self._defaults.changed(keywords)
        self._keywords = keywords
        self._has_gpu_arrays = has_gpu_arrays(keywords)

    def solve(self, **settings: Any) -> Result:
        """Solves a batch. These settings hold for this call alone."""
        return self._solve(settings)

    def plan(self, **settings: Any) -> str:
        """Describes the shapes, sizes, chunks and method of a solve, without doing it."""
        with self._turn:
            return self._native.plan(self._settings_with(settings).options)

    def tune(self, **settings: Any) -> dict[str, str]:
        """Races methods and launch shapes on a part of the batch. Returns the best settings, for `update`."""
        with self._turn:
            tuned = self._native.tune(self._settings_with(settings).options)
        return {flag.replace("-", "_"): text for flag, text in tuned}

    def _settings_with(self, keywords: dict[str, Any]) -> Settings:
        self.model._refuse_own_names(keywords)
        # Arrays on a GPU are handed over for every call, which orders it after the work that writes them.
        if self._has_gpu_arrays:
            return self._defaults.changed(merged(self._keywords, keywords))
        return self._settings.changed(keywords) if keywords else self._settings

    def _solve(self, keywords: dict[str, Any]) -> Result:
        settings = self._settings_with(keywords)
        given = {**self._keywords, **keywords}
        if given.get("dry_run"):
            raise _native.Error("for a dry run, print `model.compile(...).plan()`")
        if given.get("tune"):
            raise _native.Error("to tune, call `model.compile(...).tune()`")
        progress = _ProgressLine()
        try:
            with self._turn:
                native = self._native.solve(settings.options, progress)
        finally:
            progress.erase()
        for warning in native.model_warnings:
            warnings.warn(warning, stacklevel=3)
        if native.failed:
            warnings.warn(native.describe_failures(), RunsFailed, stacklevel=3)
        for warning in native.warnings:
            warnings.warn(warning, RowsLeftOut, stacklevel=3)
        if native.verification and (doubts := native.verification.doubts):
            warnings.warn(doubts, Inaccurate, stacklevel=3)
        result = Result(native, settings.from_dlpack)
        if given.get("print"):
            result.to_csv(given["print"], sys.stdout)
        if given.get("profile"):
            sys.stderr.write(native.describe_profile())
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.model, {**self._keywords, "stream": None})
