"""The `odec` and `oderun` commands of a wheel. Outside the package, so that they start without NumPy."""

import os
import signal
import sys


def _become(name: str) -> None:
    executable = os.path.join(os.path.dirname(__file__), "odec", "bin", name)
    # Python ignores this signal, and the executable would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(executable, [executable, *sys.argv[1:]])


def odec() -> None:
    _become("odec")


def oderun() -> None:
    _become("oderun")
