"""Times all that lies around the kernel: each feature through each interface, beside its nearest peer."""

import tempfile
from contextlib import chdir

from bench.places import CACHE
from bench.report import number, table
from bench.survey import interfaces, jobs, steps
from bench.survey.timing import best_ms

SIZES = {"1": 1, "1,000": 1000, "10⁶": 1_000_000}
LARGEST = max(SIZES.values())


def survey(device: str) -> str:
    """The tables, as Markdown. The files lie on the checkout's disk, since a temporary one may be memory."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch, chdir(scratch):
        for runs in SIZES.values():
            jobs.write_tables(runs)
        return "\n\n".join([_start_up(device), *_features(device), _python_steps(device)])


def _start_up(device: str) -> str:
    rows = [[name, number(ms)] for name, ms in best_ms(steps.start_up(device)).items()]
    return f"Milliseconds to start.\n\n{table(['Step', 'ms'], rows)}"


def _features(device: str) -> list[str]:
    times = best_ms(
        {
            (job.name, interface, runs): prepare(job.flags(runs) | {"device": device})
            for job in jobs.JOBS
            for interface, prepare in interfaces.ALL.items()
            for runs in SIZES.values()
        }
    )
    peers = best_ms({job.name: job.peer.prepare(LARGEST) for job in jobs.JOBS if job.peer})
    head = ["Job", *(f"{interface}, {size}" for interface in interfaces.ALL for size in SIZES)]
    whole = [
        [job.name, *(number(ms) for key, ms in times.items() if key[0] == job.name)] for job in jobs.JOBS
    ]
    added = [
        [
            job.name,
            job.base,
            number(round(times[job.name, "oderun", LARGEST] - times[job.base, "oderun", LARGEST], 1)),
            number(peers[job.name]),
            job.peer.name,
        ]
        for job in jobs.JOBS
        if job.peer
    ]
    return [
        f"Milliseconds for a whole job with a warm cache, by interface and runs.\n\n{table(head, whole)}",
        "Milliseconds that a feature adds to `oderun` on a million runs, and that a peer takes for that part "
        f"alone.\n\n{table(['Job', 'Beyond', 'odec', 'Peer', ''], added)}",
    ]


def _python_steps(device: str) -> str:
    by_size = [best_ms(steps.in_python(runs, device)) for runs in SIZES.values()]
    rows = [[name, *(number(times[name]) for times in by_size)] for name in by_size[0]]
    return f"Milliseconds for what only Python does, by runs.\n\n{table(['Step', *SIZES], rows)}"
