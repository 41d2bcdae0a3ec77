"""Times odec beside its peers at equal error, and writes tables and plots to build/bench."""

import argparse
import os
import sys
from collections.abc import Iterator

from bench import overheads, plots, report, scaling
from bench.delays import delay_study
from bench.first_result import first_results
from bench.measure import FULL, QUICK
from bench.petab_models import petab_models
from bench.places import CACHE, OUTPUT
from bench.population import population
from bench.race import PEERS, Race, Rules, run_race
from bench.survey import survey
from bench.workload import Workload, load_workloads

STUDIES = [
    "batch_size",
    "state_count",
    "call_overhead",
    "first_result",
    "petab_models",
    "population",
    "survey",
    "delays",
    "gradient",
]


def parse_arguments(workloads: dict[str, Workload]) -> tuple[list[str], Rules]:
    peers = sorted({name for names in PEERS.values() for name in names})
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"Workloads: {', '.join(workloads)}. Studies: {', '.join(STUDIES)}. "
        f"Peers: {', '.join(peers)}.",
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="workloads, studies and peers; by default all"
    )
    parser.add_argument("--gpu", action="store_true", help="use the GPU in place of one CPU core")
    parser.add_argument(
        "--quick", action="store_true", help="short timings at the limit only, and no studies"
    )
    arguments = parser.parse_args()
    device = "gpu" if arguments.gpu else "cpu"
    for name in arguments.names:
        if name not in [*workloads, *STUDIES, *PEERS[device]]:
            parser.error(f"`{name}` is no workload, study or {device.upper()} peer; --help lists them")
    usual = [name for name, workload in workloads.items() if device in workload.targets]
    tasks = [name for name in arguments.names if name not in peers] or usual + (
        [] if arguments.quick else STUDIES
    )
    return tasks, Rules(
        device, [name for name in arguments.names if name in peers], QUICK if arguments.quick else FULL
    )


def run_races(workloads: list[Workload], rules: Rules) -> Iterator[Race]:
    for workload in workloads:
        race = run_race(workload, rules)
        print(f"{workload.name}: ratio {report.number(race.ratio) or 'unknown'}", file=sys.stderr)
        yield race


def run_study(name: str, workloads: dict[str, Workload], rules: Rules) -> str:
    print(name, file=sys.stderr)
    if name == "survey":
        return survey(rules.device)
    if name == "delays":
        return delay_study(rules.device)
    if name == "population":
        return population(rules.device)
    if name == "first_result":
        return report.first_results(first_results(workloads))
    if name == "petab_models":
        return petab_models()
    if name == "gradient":
        from bench.gradients import gradient_study  # noqa: PLC0415, as JAX reads the affinity when it loads

        return gradient_study(rules.device)
    if name == "call_overhead":
        return report.overheads(
            overheads.call_overheads(rules.device), overheads.TARGET_MICROSECONDS[rules.device]
        )
    if name == "batch_size":
        title, size_name = "Time per run on lorenz", "Runs"
        curves = scaling.by_batch_size(run_race(workloads["lorenz"], rules), rules)
    else:
        title, size_name = "Time per run and state on lorenz96", "States"
        curves = scaling.by_state_count(workloads["lorenz96"], rules)
    plots.scaling(curves, title, size_name, OUTPUT / f"{rules.device}-{name}.png")
    return report.scaling(title, size_name, curves)


def main() -> None:
    workloads = load_workloads()
    tasks, rules = parse_arguments(workloads)
    if rules.device == "cpu":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # JAX cannot be held to one core otherwise
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX leaves the others little of the GPU

    os.environ["ODEC_CACHE"] = str(CACHE / "odec")
    CACHE.mkdir(parents=True, exist_ok=True)

    sections = []
    if races := list(run_races([workloads[name] for name in tasks if name in workloads], rules)):
        plots.work_precision(races, OUTPUT / f"{rules.device}-work_precision.png")
        sections += [
            report.machine(races, rules.device),
            report.settings(races),
            report.summary(races, rules.device),
        ]
    sections += [run_study(name, workloads, rules) for name in tasks if name in STUDIES]
    text = "\n\n".join(sections) + "\n"
    (OUTPUT / f"{rules.device}.md").write_text(text)
    print(f"{text}\nThe tables and the plots are in {OUTPUT}")


main()
