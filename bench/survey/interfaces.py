"""The three ways to do a job. Each starts from nothing but the model, or its program, and a warm cache."""

import ctypes
import os
import subprocess
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import odec
from bench import native
from bench.places import BENCH, BIN, cached
from bench.survey.jobs import MODEL, Flags
from bench.survey.timing import Call


def oderun(flags: Flags) -> Call:
    words = [f"--{flag}" if text == "true" else f"--{flag}={text}" for flag, text in flags.items()]
    quiet = subprocess.DEVNULL
    return lambda: subprocess.run([BIN / "oderun", MODEL, *words], stdout=quiet, stderr=quiet, check=True)


def host_stub(flags: Flags) -> Call:
    """With a program that leaves every value and option open, as `odec` makes it by default."""
    compiled = [f"--summary={flags['summary']}"] if "summary" in flags else []
    compiled += ["--dosed=level"] if "doses" in flags else []
    folder = cached(".out", compiled)
    subprocess.run([BIN / "odec", MODEL, "-o", folder, *compiled], check=True)
    # The comment has the driver built again whenever the library's layout may have changed.
    built = (BIN.parent / "lib/libodec.so").stat().st_mtime
    library = native.load_library(
        Path(__file__).with_name("stub.cpp.in").read_text() + f"// {built}\n",
        [
            f"-I{folder}",
            f"-I{BENCH.parent}/runtime/include",
            f"{BIN}/../lib/libodec.so",
            f"-Wl,-rpath,{BIN}/../lib",
        ],
    )
    # A result cannot be resumed with another program than the one that began it.
    given = flags | ({"output": f"stub-{flags['output']}"} if "output" in flags else {})
    words = [word.encode() for pair in given.items() for word in pair]
    return lambda: library.solve(bytes(folder), (ctypes.c_char_p * len(words))(*words), len(words))


def python(flags: Flags) -> Call:
    model = odec.load(MODEL)

    def solve() -> None:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
            model.solve(**{flag.replace("-", "_"): text for flag, text in flags.items()})

    return solve


ALL: dict[str, Callable[[Flags], Call]] = {"oderun": oderun, "C++": host_stub, "Python": python}
