"""Folders that were changed after odec wrote them, and drivers that cannot do all that we ask."""

import json

import numpy as np
import pytest

EVENTS = "param k = 1\nstate x = 1, y = 0\nx' = -k*x\ny' = x\nwhen half: x < 0.5 { x = 1 }\n"
JOB = "events.ode --duration 2 --sweep k=1,2,nan --save-every 1 --print events -o out"


def edit(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def resave(file, change):
    np.save(file, change(np.load(file)))


def test_a_damaged_result_is_refused(cli):
    (cli.folder / "events.ode").write_text(EVENTS)
    cli.run(JOB, 3)
    for name, damage, change in [
        ("result.json", edit, lambda record: record["first_failure"].update(status=99)),
        ("result.json", edit, lambda record: record["first_failure"]["varied"].append(1)),
        ("result.json", edit, lambda record: record["failed_by_status"].append(1)),
        ("result.json", edit, lambda record: record["arrays"].remove("event_counts")),
        ("result.json", edit, lambda record: record["arrays"].remove("varied")),
        ("result.json", edit, lambda record: record["events"].clear()),
        ("event_log.npy", resave, lambda log: log[:1]),
        ("times.npy", resave, np.float32),
        ("final.npy", resave, np.asfortranarray),
    ]:
        file = cli.folder / "out" / name
        whole = file.read_bytes()
        damage(file, change)
        assert "out" in cli.run(f"{JOB} --resume", 2).stderr
        file.write_bytes(whole)
    cli.run(f"{JOB} --resume", 3)


def test_a_damaged_manifest_is_refused(cli):
    cli.run("model.ode --target cpu", program="odec")
    edit(cli.folder / "model.out/manifest.json", lambda manifest: manifest["cpu"].update(lanes=0))
    assert "is damaged" in cli.run("model.out --duration 1", 2).stderr


@pytest.mark.usefixtures("simulator")
def test_memory_that_cannot_be_pinned_is_not_needed(cli):
    job = "model.ode --duration 1 --sweep mu=1,2 --device gpu --print final"
    expected = cli.run(job).stdout
    for call in (1, 2):
        assert cli.run(job, env={"CUDA_SIM_FAIL": f"cuMemHostAlloc:{call}"}).stdout == expected


@pytest.mark.usefixtures("simulator")
def test_a_failing_driver_gets_a_remedy(cli):
    job = "model.ode --duration 1 --device gpu"
    for failure, remedy in [
        ("cuStreamQuery:1:702", "display"),
        ("cuModuleLoadDataEx:1:222", "update the driver"),
    ]:
        assert remedy in cli.run(job, 1, env={"CUDA_SIM_FAIL": failure}).stderr
    uncounted = {"CUDA_SIM_FAIL": "cuDeviceGetCount:1"}
    assert "cpu" in cli.run("model.ode --duration 1 --runs 1e5 --dry-run", env=uncounted).stdout


def test_an_archive_that_claims_too_much_is_refused(cli):
    file = cli.folder / "runs.npz"
    np.savez_compressed(file, mu=[1.0, 2.0])
    content = bytearray(file.read_bytes())
    size = content.index(b"PK\1\2") + 24
    content[size : size + 4] = (3 << 30).to_bytes(4, "little")
    file.write_bytes(content)
    assert "invalid header" in cli.run("model.ode --duration 1 --table runs.npz", 2).stderr
