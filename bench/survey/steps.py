"""What is no job: starting up, and Python's own ways in and out."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

import odec
from bench.places import BENCH, BIN
from bench.survey.jobs import MODEL, tables
from bench.survey.timing import Call


def start_up(device: str) -> dict[str, Call]:
    def run(*command: object, **more_variables: str) -> None:
        words, variables = list(map(str, command)), os.environ | more_variables
        quiet = subprocess.DEVNULL
        subprocess.run(words, cwd=BENCH.parent, env=variables, stdout=quiet, stderr=quiet, check=True)

    def process(*command: object) -> Call:
        return partial(run, *command)

    one_run = BIN / "oderun", MODEL, "--duration=2", f"--device={device}"
    return {
        "a process that does nothing": process(shutil.which("true")),
        "oderun --version": process(BIN / "oderun", "--version"),
        "oderun, one run, empty cache": lambda: run(*one_run, ODEC_CACHE=tempfile.mkdtemp(dir=os.getcwd())),
        "oderun, one run, warm cache": process(*one_run),
        "odec --check": process(BIN / "odec", MODEL, "--check"),
        "python, import numpy": process(sys.executable, "-c", "import numpy"),
        "python, import odec": process(sys.executable, "-c", "import odec"),
        "odec.load, warm cache": lambda: odec.load(MODEL),
    }


def in_python(runs: int, device: str) -> dict[str, Call]:
    solver = odec.load(MODEL).compile(duration=2, device=device)
    sweep, given = {"clearance": np.linspace(0.1, 1, runs)}, tables(runs)
    folder = f"python-{runs}"
    solver.solve(sweep=sweep, save_every=0.2, log_events=True, output=folder)
    return {
        "solve a sweep from an array": lambda: solver.solve(sweep=sweep),
        "the same into a folder": lambda: solver.solve(sweep=sweep, output="swept", force=True),
        "solve a table of arrays": lambda: solver.solve(table=given["table"]),
        "solve inputs by run": lambda: solver.solve(input=given["input"]),
        "solve doses by run": lambda: solver.solve(doses=given["doses"]),
        "odec.open": lambda: odec.open(folder),
        "status": lambda: odec.open(folder).status,
        "events": lambda: odec.open(folder).events,
        "to_xarray": lambda: odec.open(folder).to_xarray(),
        "to_pandas, final": lambda: odec.open(folder).to_pandas("final"),
        "to_pandas, series": lambda: odec.open(folder).to_pandas("series"),
    }
