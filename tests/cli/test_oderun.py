"""What only a whole process shows: exit statuses, signals, limits, several devices and several ranks."""

import contextlib
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

JOB = "model.ode --method tsit5 --duration 2 --sample mu=loguniform(0.1,5) --sweep x=1,nan --save-every 0.25"
REDUCED = " --reduce mean,std,quantile(0.9) --keep-best 4 --by top"
LONG = "model.ode --method rk4 --dt 1e-3 --duration 2e6 --runs 4096 --device cpu"


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def record(cli, name):
    return json.loads((cli.folder / name / "result.json").read_text())


def with_ranks(count):
    return {
        "program": "oderun-mpi",
        "prefix": [os.environ["ODEC_MPIEXEC"], "-n", str(count), "--oversubscribe", "--allow-run-as-root"],
        "env": {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm"},
        "stdin": subprocess.DEVNULL,
    }


def test_exit_statuses(cli):
    assert cli.run("model.ode --duration 1").stdout.split()[:4] == ["run", "status", "window", "top"]
    failed = cli.run("model.ode --duration 1 --sweep mu=1,nan --print final", 3)
    assert failed.stdout.splitlines()[2].startswith("1,bad_input,")
    assert "1 of 2 runs failed: 1 bad_input" in failed.stderr
    assert "run 1 (mu = nan)" in failed.stderr
    assert "--duration" in cli.run("model.ode", 2).stderr
    assert (
        "no GPU" in cli.run("model.ode --duration 1 --device gpu", 2, env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    )
    with open("/dev/full", "w") as full:
        assert "No space left" in cli.run("model.ode --duration 1 --print final", 1, stdout=full).stderr


def test_numpy_writes_the_table_and_reads_the_result(cli):
    np.savez_compressed(
        cli.folder / "runs.npz", x=np.array([1, 2, 3], ">i2"), mu=np.zeros((3, 1), np.float32)
    )
    cli.run("model.ode --table runs.npz --duration 1 --save-every 0.5 --precision f32 -o out")
    facts = record(cli, "out")
    assert (facts["format"], facts["failed"], facts["series"], facts["varied"]) == (
        1,
        0,
        ["x", "v"],
        ["x(0)", "mu"],
    )
    assert facts["model"] == (cli.folder / "model.ode").read_text()
    assert facts["settings"]["save-every"] == 0.5
    assert 0 < facts["timing"]["kernel_ms"] <= facts["timing"]["solve_ms"]
    series, times = np.load(cli.folder / "out/series.npy"), np.load(cli.folder / "out/times.npy")
    assert series.dtype == np.float32
    np.testing.assert_allclose(series[:, 0], np.outer(np.cos(times), [1, 2, 3]), rtol=1e-4)


def test_a_changed_byte_in_a_table_is_noticed(cli):
    np.savez(cli.folder / "runs.npz", mu=np.full(100, 2.0))
    whole = (cli.folder / "runs.npz").read_bytes()
    (cli.folder / "runs.npz").write_bytes(whole.replace(np.float64(2).tobytes(), np.float64(3).tobytes(), 1))
    assert "CRC" in cli.run("model.ode --table runs.npz --duration 1", 2).stderr


def test_a_program_folder_does_only_what_it_was_compiled_for(cli):
    cli.run("model.ode -o program --method tsit5 --vary mu --target cpu", program="odec")
    job = "--duration 1 --sweep mu=0,0 --print final"
    assert float(cli.run(f"program {job}").stdout.split(",")[-2]) == pytest.approx(np.cos(1), rel=1e-5)
    assert "in --vary" in cli.run(f"program {job} --set x=2", 2).stderr
    assert "without --method 'rk4'" in cli.run(f"program {job} --method rk4 --dt 1", 2).stderr


def test_a_program_folder_continues_sensitivities_if_compiled_to(cli):
    compile_to = "model.ode --method tsit5 --sensitivity x --target cpu -o"
    cli.run(f"{compile_to} plain", program="odec")
    cli.run(f"{compile_to} program --continuable", program="odec")
    cli.run("plain --duration 1 --set mu=0 -o first")
    job = "--duration 1 --continue-from first --print final"
    assert "without --continuable" in cli.run(f"plain {job}", 2).stderr
    assert float(cli.run(f"program {job}").stdout.split(",")[-2]) == pytest.approx(np.cos(2), rel=1e-5)
    assert "not a program folder" in cli.run(f"program {job} --verify", 2).stderr


def test_a_verification_is_reported_and_recorded(cli):
    report = cli.run("model.ode --duration 6 --set mu=0 --method euler --dt 0.1 --verify -o out").stderr
    assert "final x" in report
    assert "fewer than 2 digits" in report
    x = record(cli, "out")["verification"]["outputs"][0]
    assert (x["table"], x["name"], x["digits"]) == ("final", "x", 0)
    assert x["absolute"] == pytest.approx(((1 + 0.1j) ** 60).real - np.cos(6))


def is_alive(process):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_compiler_too(cli, how):
    # A compiler that never finishes, beside a copy of oderun.
    (cli.folder / "bin").mkdir()
    shutil.copy(cli.bin / "oderun", cli.folder / "bin")
    (cli.folder / "lib").symlink_to(cli.bin.parent / "lib")
    (cli.folder / "bin/odec").write_text("#!/bin/sh\necho $$ > pid.draft\nmv pid.draft pid\nexec sleep 300\n")
    (cli.folder / "bin/odec").chmod(0o755)
    process = cli.start("model.ode --duration 1", program=cli.folder / "bin/oderun")
    wait_for((cli.folder / "pid").exists, process)
    compiler = int((cli.folder / "pid").read_text())
    process.send_signal(how)
    process.communicate()
    deadline = time.monotonic() + 60
    while is_alive(compiler):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_folder_is_looked_at_before_events_are_counted(cli):
    (cli.folder / "events.ode").write_text("state x = 0\nx' = 1\nat half: 1 {}")
    job = "events.ode --method rk4 --dt 1e-3 --log-events --device cpu -o out"
    cli.run(f"{job} --duration 2")
    assert "already holds a result" in cli.run(f"{job} --duration 2e6 --runs 4096", 2).stderr


def test_a_dry_run_tells_the_size_and_writes_nothing(cli):
    plan = cli.run(f"{JOB} --runs 5e11 --memory 1GiB --device cpu --dry-run -o out").stdout
    assert "[9, 2, 1000000000000] float64" in plan
    assert "too large" in plan
    assert not (cli.folder / "out").exists()


def test_concurrent_writers_share_a_cache_and_mend_it(cli):
    line = "model.ode --duration 1 --print final"
    outputs = {process.communicate()[0] for process in [cli.start(line) for _ in range(4)]}
    for entry in (cli.folder / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:-100] + bytes(100))
    assert outputs == {cli.run(line).stdout}


@pytest.mark.parametrize(("flags", "how"), [("", signal.SIGKILL), (REDUCED, signal.SIGINT)])
def test_an_interrupted_result_resumes_to_the_same_bytes(cli, flags, how):
    job = f"{JOB} --runs 3000 --dt-max 2e-4 --device cpu{flags}"
    cli.run(f"{job} -o whole", 3)
    process = cli.start(f"{job} --memory {'700KiB' if flags else '16KiB'} --threads 1 -o cut")
    wait_for((cli.folder / "cut/unfinished/terms.json").exists, process)
    process.send_signal(signal.SIGSTOP)
    assert "another process" in cli.run(f"{job} -o cut --resume", 2).stderr
    # Held up, so that it saves its progress long before it is done.
    while not (cli.folder / "cut/unfinished/0.part").exists():
        process.send_signal(signal.SIGCONT)
        time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.2)
        assert process.poll() is None
    process.send_signal(how)
    process.send_signal(signal.SIGCONT)
    process.communicate()
    assert process.returncode == -how

    assert not (cli.folder / "cut/result.json").exists()
    assert "--resume" in cli.run(f"{job} -o cut", 2).stderr
    assert "--seed is not the same" in cli.run(f"{job} -o cut --resume --seed 1", 2).stderr
    cli.run(f"{job} -o cut --resume", 3)
    assert cli.arrays("cut") == cli.arrays("whole")
    assert record(cli, "cut")["failed"] == 3000
    assert record(cli, "cut")["chunks"] > record(cli, "whole")["chunks"]


def test_a_full_disk_leaves_the_earlier_result_whole(cli):
    job = f"{JOB} --runs 20000 --device cpu -o out"
    cli.run(f"{job} --seed 1", 3)
    earlier = cli.arrays("out")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    assert "series.npy" in cli.run(f"{job} --force", 1, preexec_fn=limit).stderr
    assert {name: (cli.folder / "out" / name).read_bytes() for name in earlier} == earlier
    cli.run(f"{job} --resume", 3)
    cli.run(f"{job}.undisturbed", 3)
    assert cli.arrays("out") == cli.arrays("out.undisturbed") != earlier


def test_a_terminal_shows_progress_and_ctrl_c_ends_a_long_kernel(cli):
    terminal, end = pty.openpty()
    process = cli.start(f"{LONG} -o out", stderr=end)
    try:
        shown = b""
        while b"left" not in shown:
            shown += os.read(terminal, 1000)
        assert b"runs/s  0 failed" in shown
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    finally:
        process.kill()
        os.close(terminal)
        os.close(end)


def test_host_memory_stays_flat_while_a_large_result_is_written(cli):
    job = "model.ode --method euler --dt 0.5 --duration 1 --save-every 0.01 --device cpu --memory 16MiB"
    cli.run(f"{job} --runs 1")
    process = cli.start(f"{job} --runs 120000 -o out")
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(OSError, IndexError):
            peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10
        time.sleep(0.002)
    assert process.returncode == 0
    assert (cli.folder / "out/series.npy").stat().st_size > 10 * (16 << 20)
    assert 8 << 20 < peak < 40 << 20


@pytest.mark.usefixtures("simulator")
@pytest.mark.parametrize("flags", ["", REDUCED])
def test_two_gpus_give_the_same_bytes_as_one(cli, flags):
    job = f"{JOB} --runs 600{flags}"
    cli.run(f"{job} --device gpu -o one", 3)
    cli.run(f"{job} --device all -o two", 3, env={"CUDA_SIM_DEVICES": "2"})
    assert "gpu:1" in record(cli, "two")["device"]
    assert cli.arrays("two") == cli.arrays("one")


@pytest.mark.usefixtures("simulator")
def test_one_large_launch_reaches_its_folder_in_pieces(cli):
    job = "model.ode --method euler --dt 1 --duration 1 --save-every 0.004 --sweep x=linspace(0,1,17000)"
    cli.run(f"{job} --device gpu -o pieces")
    assert record(cli, "pieces")["chunks"] == 1
    start = np.load(cli.folder / "pieces/varied.npy")[0]
    np.testing.assert_array_equal(start, np.linspace(0, 1, 17000))
    series = np.load(cli.folder / "pieces/series.npy")
    np.testing.assert_array_equal(series[0, 0], start)
    np.testing.assert_allclose(series[-1], np.load(cli.folder / "pieces/final.npy"), rtol=1e-12)


@pytest.mark.usefixtures("simulator")
def test_driver_failures_lose_nothing(cli):
    job = f"{JOB} --runs 600 --device gpu --memory 128KiB"
    cli.run(f"{job} -o whole", 3)
    for call in [
        "cuLaunchKernel:7",
        "cuMemcpyAsync:9",
        "cuStreamQuery:12",
        "cuEventRecord:5",
        "cuStreamCreate:2",
    ]:
        message = cli.run(f"{job} -o cut --force", 1, env={"CUDA_SIM_FAIL": call}).stderr
        assert "the CUDA driver failed" in message
        cli.run(f"{job} -o cut --resume", 3)
        assert cli.arrays("cut") == cli.arrays("whole")
    # Someone else has taken the memory for the buffers.
    cli.run(f"{job} -o squeezed", 3, env={"CUDA_SIM_FAIL": "cuMemAlloc:3"})
    assert record(cli, "squeezed")["chunks"] > record(cli, "whole")["chunks"]
    assert cli.arrays("squeezed") == cli.arrays("whole")


@pytest.mark.skipif(not os.environ.get("ODEC_MPIEXEC"), reason="built without MPI")
@pytest.mark.parametrize("flags", ["", REDUCED])
def test_three_ranks_give_the_same_bytes_as_one_process(cli, flags):
    job = f"{JOB} --runs 2000 --device cpu{flags}"
    cli.run(f"{job} -o alone", 3)
    ranks = with_ranks(3)
    assert cli.run(f"{job} -o shared", 3, **ranks).stderr.count("2000 of 4000 runs failed") == 1
    assert cli.arrays("shared") == cli.arrays("alone")
    assert "already holds a result" in cli.run(f"{job} -o shared", 2, **ranks).stderr


@pytest.mark.skipif(not os.environ.get("ODEC_MPIEXEC"), reason="built without MPI")
@pytest.mark.usefixtures("simulator")
def test_ranks_never_mix_the_bits_of_a_cpu_and_a_gpu(cli):
    job = "model.ode --duration 1000 --runs 1e5 --set x=0 -o mixed"
    hide_from_rank_1 = [
        "sh",
        "-c",
        '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || export CUDA_VISIBLE_DEVICES=; exec "$@"',
        "sh",
    ]
    ranks = with_ranks(2)
    ranks["env"]["CUDA_SIM_SMS"] = "132"
    ranks["prefix"] += hide_from_rank_1
    assert "the kind of device is not the same for rank 1" in cli.run(job, 2, **ranks).stderr
    assert not list((cli.folder / "mixed").rglob("*.part"))


def test_a_stub_compiles_whatever_the_names(cli):
    (cli.folder / "2 odd.ode").write_text(
        "param class = 1, σ = 2, `a\"b\\` = 3, a.b = 4, a_b = 5\nstate w[1..2, 1..2] = class*σ\nw' = 0\n"
    )
    subprocess.run(
        [cli.bin / "odec", "2 odd.ode", "-o", "odd", "--target", "cpu"], cwd=cli.folder, check=True
    )
    (cli.folder / "use.cpp").write_text(
        '#include "odd/2 odd.h"\nusing namespace odec::models::n2_odd;\n'
        'static_assert(parameter::class_.name == "class" && parameter::uCF83.name == "σ");\n'
        'static_assert(parameter::a_b.name == R"(a"b\\)" && final::w_2_1.index == 2);\n'
    )
    include = Path(__file__).parents[2] / "runtime/include"
    compiler = os.environ["ODEC_CXX"]
    subprocess.run(
        [compiler, "-std=c++20", "-fsyntax-only", f"-I{include}", "use.cpp"], cwd=cli.folder, check=True
    )


def test_the_flags_from_tuning_go_back_into_the_command(cli):
    job = "model.ode --duration 1 --sweep mu=linspace(1,2,64) --device cpu --method rk4 --dt 0.1"
    tuned = cli.run(f"{job} --tune")
    assert "as given, with rk4, on 64 of 64 runs" in tuned.stderr
    assert "10.0 taken" in cli.run(f"{job} {tuned.stdout} --profile -o out").stderr


@pytest.mark.usefixtures("simulator")
def test_auto_takes_a_gpu_for_enough_work_and_if_it_opens(cli, monkeypatch):
    monkeypatch.setenv("CUDA_SIM_SMS", "132")
    job = "model.ode --duration 100 --dry-run --runs"
    assert "gpu:0" in cli.run(f"{job} 1e5").stdout
    assert "gpu:0" not in cli.run(f"{job} 1000").stdout
    assert "gpu:0" not in cli.run(f"{job} 1e5 --fixed --dt 10").stdout
    reserved = {"CUDA_SIM_FAIL": "cuDevicePrimaryCtxRetain:1:46"}
    assert "gpu:0" not in cli.run(f"{job} 1e5", env=reserved).stdout
    assert "cuDevicePrimaryCtxRetain" in cli.run(f"{job} 1e5 --device gpu", 1, env=reserved).stderr


def test_a_formula_that_xppaut_cuts_short_is_reported_each_time(cli):
    (cli.folder / "cut.ode").write_text("par a=3/4\nx'=a\n@ total=1\ndone\n")
    for _ in range(2):  # the second comes from the cache
        done = cli.run("cut.ode --print final")
        assert "cut.ode:1: `3/4` is read as 3" in done.stderr
        assert float(done.stdout.split(",")[-1]) == pytest.approx(3)


def test_firings_that_still_wait_are_not_dropped_by_a_continuation(cli):
    (cli.folder / "late.ode").write_text("state n = 0\nat 1 after 2 { n = 1 }\n")
    cli.run("late.ode --duration 2 -o first")
    assert "delayed events" in cli.run("late.ode --duration 2 --continue-from first", 2).stderr
