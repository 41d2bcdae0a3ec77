"""What is no job: starting up, and Python's own ways in and out."""

import os
import shutil
import subprocess
import sys

import numpy as np

import odec
from bench.places import BIN
from bench.survey import interfaces
from bench.survey.jobs import MODEL, tables
from bench.survey.timing import Call


def start_up(device: str) -> dict[str, Call]:
    def process(*command: object) -> Call:
        return lambda: subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)

    one_run = interfaces.oderun({"duration": "2", "device": device})

    def with_empty_cache() -> None:
        shutil.rmtree(os.environ["ODEC_CACHE"], ignore_errors=True)
        one_run()

    return {
        "a process that does nothing": process(shutil.which("true")),
        "oderun --version": process(BIN / "oderun", "--version"),
        "oderun, one run, empty cache": with_empty_cache,
        "oderun, one run, warm cache": one_run,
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
