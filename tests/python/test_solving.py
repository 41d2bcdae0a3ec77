import io
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas
import pytest

import odec

DECAY = "param k = 0.5, dose = 2\nstate y = dose, w[1..2] = 1\ny' = -k*y\nw' = 0"
K, DOSE = np.array([0.5, 1, 2]), np.array([1.0, 3.0])


@pytest.fixture(scope="module")
def model():
    return odec.parse(DECAY)


@pytest.fixture(scope="module")
def grid(model):
    return model.solve(duration=1, sweep={"k": K, "dose": DOSE}, save_every=0.5, summary=["max(y)"])


def test_a_model_tells_its_names(model):
    assert model.parameters == {"k": 0.5, "dose": 2}
    assert model.states == {"y": None, "w[1]": 1, "w[2]": 1}


def test_arrays_come_by_name_in_the_shape_of_the_grid(grid):
    exact = np.exp(-np.outer(grid.times, K))[..., None] * DOSE
    np.testing.assert_allclose(grid.series["y"], exact, rtol=1e-5)
    np.testing.assert_allclose(grid.final["y"], exact[-1], rtol=1e-5)
    np.testing.assert_allclose(grid.summaries["max(y)"], exact[0])
    assert grid.series["w"].shape == (2, 3, 3, 2)
    assert grid.status.tolist() == [["ok", "ok"]] * 3
    assert np.shares_memory(grid.series["y"], grid.series["y"])


def test_any_strides_types_and_containers_make_a_table(model):
    k = np.linspace(0, 1, 4096, dtype=np.float32)[::-2]
    result = model.solve(duration=1, table=pandas.DataFrame({"k": k, "y": np.arange(2048)}), atol={"y": 1e-9})
    np.testing.assert_allclose(result.final["y"], np.arange(2048) * np.exp(-k), rtol=1e-5)


def test_windows_reductions_and_the_best_runs(model):
    job = {"duration": 2, "sweep": {"dose": "linspace(1,3,3)"}, "set": {"k": 0}, "summary": {"m": "mean(y)"}}
    windows = model.solve(**job, summary_every=1)
    np.testing.assert_allclose(windows.summaries["m"], [[1, 2, 3]] * 2)
    assert windows.window_ends.tolist() == [1, 2]
    reduced = model.solve(**job, save="y", save_at=[0, 2], reduce=["mean", "max"]).reduced
    assert (reduced["y"]["max"].tolist(), reduced["m"]["mean"]) == ([3, 3], pytest.approx(2))
    best = model.solve(**job, keep_best=2, by="m")
    assert (best.run_numbers.tolist(), best.varied["dose"].tolist()) == ([0, 1], [1, 2])


def philox(counter, key):
    for _ in range(10):
        (a_high, a_low), (b_high, b_low) = (
            divmod(0xD2511F53 * counter[0], 2**32),
            divmod(0xCD9E8D57 * counter[2], 2**32),
        )
        counter = [b_high ^ counter[1] ^ key[0], b_low, a_high ^ counter[3] ^ key[1], a_low]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def test_draws_are_philox(model):
    # The generator's published answer for all zeros.
    assert philox([0] * 4, [0] * 2) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    drawn = model.solve(duration=0, sample={"k": "uniform(0,1)"}, runs=20, seed=(5 << 32) + 7).varied["k"]
    words = [philox([run, 0, 2**32 - 1, 2**32 - 1], [7, 5]) for run in range(20)]
    assert drawn.tolist() == [((high << 20 | low >> 12) + 0.5) / 2**52 for low, high, _, _ in words]


def test_inputs_from_arrays_and_the_event_log():
    model = odec.parse("input I = 0\nstate q = 0\nq' = I\nwhen full: q > 1 { q = 0 }")
    result = model.solve(duration=1.2, input={"t": [0, 0], "I": [2, 1], "run": [0, 1]}, log_events=True)
    events = result.to_pandas("events")
    assert (events["run"].tolist(), set(events["event"])) == ([0, 0, 1], {"full"})
    np.testing.assert_allclose(events["t"], [0.5, 1, 1])


def test_doses_from_a_data_frame_in_any_order():
    model = odec.parse("state σ = 0, gut = 0\nσ' = 0\ngut' = 0")
    columns = {"run": [1, 0, 1], "t": [0.5, 0, 0], "state": ["σ", "GUT", "gut"], "amount": [1, 2, 8]}
    result = model.solve(duration=1, doses=pandas.DataFrame({**columns, "duration": [None, None, 2]}))
    np.testing.assert_allclose([result.final["σ"], result.final["gut"]], [[0, 1], [2, 4]])
    with pytest.raises(odec.Error, match="row 1: the model has no state `gutt`"):
        model.solve(duration=1, doses={**columns, "state": ["σ", "gutt", "gut"]})


def test_a_parsed_model_finds_its_data_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("t,y\n1,4\n")
    model = odec.parse('state y = 0\ny\' = 1\nsummary miss = distance(y, "data.csv")')
    np.testing.assert_allclose(model.solve(duration=1).summaries["miss"], [3])


def test_a_parsed_model_uses_the_files_of_the_current_folder(tmp_path, monkeypatch):
    for rate in (2, 3):
        folder = tmp_path / str(rate)
        folder.mkdir()
        (folder / "rates.ode").write_text(f"fn rate(x) = {rate}")
        monkeypatch.chdir(folder)
        model = odec.parse('use "rates.ode"\nstate y = 0\ny\' = rate(y)')
        np.testing.assert_allclose(model.solve(duration=1).final["y"], [rate])


def test_a_solver_outlasts_a_change_to_its_file(tmp_path):
    path = tmp_path / "growth.ode"
    path.write_text("state y = 0\ny' = 2")
    model = odec.load(path)
    solver = model.compile(duration=1)
    path.write_text("state y = 0\ny' = 3")
    np.testing.assert_allclose(solver.solve(method="tsit5").final["y"], [2])
    np.testing.assert_allclose(model.solve(duration=1).final["y"], [3])


def test_a_long_table_keeps_its_order():
    values = np.random.default_rng(1).random(40_000)
    text = io.StringIO()
    odec.parse("state y = 0\ny' = 0").solve(duration=0, table={"y": values}).to_csv("final", text)
    printed = np.loadtxt(io.StringIO(text.getvalue()), delimiter=",", skiprows=1, usecols=(0, 5))
    np.testing.assert_array_equal(printed.T, [np.arange(values.size), values])


def test_a_solver_adopts_the_winner_of_its_race():
    solver = odec.parse("state x = 1, y = 1\nx' = -x\ny' = -y").compile(duration=1, atol={"x": 1e-6})
    solver.update(**solver.tune())
    np.testing.assert_allclose(solver.solve().final["y"], np.exp(-1), rtol=1e-5)


@pytest.mark.parametrize("table", ["final", "series", "summaries"])
def test_pandas_has_the_tables_of_the_command_line(grid, table):
    text = io.StringIO()
    grid.to_csv(table, text)
    printed = pandas.read_csv(io.StringIO(text.getvalue()))
    pandas.testing.assert_frame_equal(
        grid.to_pandas(table), printed, check_dtype=False, check_categorical=False
    )


def test_xarray_has_the_sweeps_as_coordinates(grid):
    data = grid.to_xarray()
    assert data["y"].sel(t=0.5, k=2, dose=3) == pytest.approx(3 * np.exp(-1), rel=1e-5)
    assert data["y.final"].dims == data["max(y)"].dims == ("k", "dose")


def test_a_folder_is_mapped(model, tmp_path):
    written = model.solve(duration=1, sweep={"k": K, "dose": DOSE}, output=tmp_path)
    np.testing.assert_array_equal(odec.open(tmp_path).final["y"], written.final["y"])
    assert str(tmp_path / "final.npy") in Path("/proc/self/maps").read_text()


def test_mistakes_are_named(model, grid):
    for settings, message in [
        ({"save_evry": 1}, "did you mean `save_every`"),
        ({"set": {"doze": 1}}, "did you mean `dose`"),
        ({"set": {"k": K}}, "go in `sweep`"),
        ({"table": {"k": np.ones((2, 2))}}, "holds an array of 2, but `k` is a single value"),
        ({"sweep": {"k": np.ones((2, 2))}}, "one dimension"),
        ({"table": {"k": K, "dose": DOSE}}, "one for every run"),
        ({"start": (0, 5)}, "takes one value"),
        ({"atol": [1e-12, 1e-3, 1e-3]}, "by name"),
        ({"table": {"k": np.array([1, 2], "timedelta64[h]")}}, "must hold numbers"),
        ({"doses": {"t": [0, 1], "state": "y", "amount": [1, 2, 3]}}, "has 3 values"),
        ({"doses": {"t": 0, "state": "y", "amount": 1}, "sample": {"k": "uniform(0,1)"}}, "add `runs`"),
        ({"save_every": -1}, "`save_every` must be a positive"),
    ]:
        with pytest.raises(odec.Error, match=message):
            model.solve(duration=1, **settings)
    with pytest.raises(KeyError, match=r"did you mean `max\(y\)`"):
        grid.summaries["max(Y)"]
    with pytest.raises(odec.CompileError, match=r"(?s)^model\.ode:2:7.*y' = -rat\*y.*\^"):
        odec.parse("state y = 1\ny' = -rat*y")


def test_setting_one_value_leaves_the_others_set(model):
    solver = model.compile(duration=1, set={"k": 0})
    assert solver.solve(set={"dose": 5}).final["y"] == [5]
    solver.update(set={"dose": 7})
    solver.update(set="w=3")
    final = solver.solve().final
    assert (final["y"], final["w[2]"]) == ([7], [3])
    assert solver.solve(set=None).final["y"] == pytest.approx([2 * np.exp(-0.5)], rel=1e-5)


def test_a_single_value_fills_a_column(model):
    result = model.solve(
        duration=1, table={"k": 0, "dose": DOSE}, doses={"t": [0, 1], "state": "y", "amount": 5}
    )
    np.testing.assert_allclose(result.final["y"], DOSE + 10)


def test_a_masked_value_is_missing(model):
    with pytest.warns(odec.RunsFailed):
        result = model.solve(
            duration=1, table={"k": np.ma.array([1, 2], mask=[0, 1])}, save_at=pandas.Series([1])
        )
    assert result.status.tolist() == ["ok", "bad_input"]


def test_a_long_sweep_is_told_by_its_hash(model, tmp_path):
    k = np.linspace(0, 1, 5000)
    model.solve(duration=1, sweep={"k": k}, output=tmp_path)
    assert (tmp_path / "result.json").stat().st_size < 10_000
    k[77] = 0
    with pytest.raises(odec.Error, match="`sweep` is not the same"):
        model.solve(duration=1, sweep={"k": k}, output=tmp_path, resume=True)


def test_a_wrong_table_name_spares_the_file(grid, tmp_path):
    (tmp_path / "kept.csv").write_text("mine")
    with pytest.raises(odec.Error, match="no table"):
        grid.to_csv("events", tmp_path / "kept.csv")
    assert (tmp_path / "kept.csv").read_text() == "mine"


def test_failed_runs_warn(model):
    with pytest.warns(odec.RunsFailed, match="1 of 2 runs failed") as caught:
        result = model.solve(duration=1, sweep={"k": [1, np.nan]})
    assert caught[0].filename == __file__
    assert (result.ok.tolist(), result.status[1]) == ([True, False], "bad_input")


def test_a_solver_compiles_once_and_its_results_last(model, tmp_path, monkeypatch):
    monkeypatch.setenv("ODEC_CACHE", str(tmp_path))
    solver = model.compile(duration=1)
    compiled = set(tmp_path.iterdir())
    first = solver.solve(set={"k": 1}).final["y"]
    solver.update(duration=2, rtol=1e-9)
    assert solver.solve(set={"dose": 1}).final["y"] == pytest.approx([np.exp(-1)], rel=1e-8)
    assert solver.solve().final["y"] == pytest.approx([2 * np.exp(-1)], rel=1e-8)
    assert set(tmp_path.iterdir()) == compiled
    del solver
    assert first == pytest.approx([2 * np.exp(-1)], rel=1e-5)


def test_solvers_work_in_several_threads_and_after_a_fork(model):
    solvers = [model.compile(duration=1, set={"k": k}) for k in K]
    with ThreadPoolExecutor(3) as pool:
        ends = list(pool.map(lambda solver: {solver.solve().final["y"][0] for _ in range(200)}, solvers))
    assert [len(values) for values in ends] == [1, 1, 1]
    np.testing.assert_allclose([min(values) for values in ends], 2 * np.exp(-K), rtol=1e-5)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(solvers[0].solve().final["y"][0] not in ends[0])
    assert os.waitpid(child, 0)[1] == 0


def test_ctrl_c_ends_a_solve_while_other_threads_run(model):
    solver = model.compile(method="rk4", dt=1e-3, set={"k": 0}, device="cpu")
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        solver.solve(duration=2e6, runs=100_000)
    assert solver.solve(duration=1).final["y"] == [2]


def test_ctrl_c_ends_the_compiler(tmp_path, monkeypatch):
    compiler = tmp_path / "odec"
    compiler.write_text(f"#!/bin/sh\necho $$ > '{tmp_path}/pid'\nkill -INT $PPID\nexec sleep 300\n")
    compiler.chmod(0o755)
    monkeypatch.setattr(odec._model, "_COMPILER", compiler)
    with pytest.raises(KeyboardInterrupt):
        odec.parse(DECAY)
    assert not Path("/proc", (tmp_path / "pid").read_text().strip()).exists()


FORK_WHILE_BUSY = """
import os, signal, sys, threading, odec
signal.alarm(60)
solver = odec.parse("state x = 1\\nx' = 0").compile(method="rk4", dt=1e-3, device="cpu")
has_begun = threading.Event()
odec._model._ProgressLine.__call__ = lambda *_: has_begun.set()
threading.Thread(target=lambda: solver.solve(duration=2e6, runs=100_000), daemon=True).start()
has_begun.wait()
if (child := os.fork()) != 0:
    os._exit(os.waitpid(child, 0)[1] != 0)
signal.alarm(30)
try:
    solver.solve(duration=1)
except odec.Error as error:
    print(error, solver.model.solve(duration=1).final["x"])
"""


def test_a_solver_that_was_busy_during_a_fork_raises_in_the_child():
    done = subprocess.run([sys.executable, "-c", FORK_WHILE_BUSY], capture_output=True, text=True, check=True)
    assert "was busy when the process forked" in done.stdout
    assert done.stdout.endswith("[1.]\n")


def test_messages_name_keywords_and_leave_the_users_text_alone(model):
    with pytest.raises(odec.Error, match="a--force is no result folder"):
        model.solve(duration=1, continue_from="a--force")
    with pytest.raises(odec.Error, match="^`sweep`: the model has no parameter or state `--rtol`"):
        model.solve(duration=1, sweep={"--rtol": [1]})
    with pytest.raises(odec.Error, match="^`save_every` must be a positive number"):
        model.solve(duration=1, save_every=-1)


def test_verify_warns_of_an_output_without_digits(model):
    assert min(output.digits for output in model.solve(duration=1, verify=True).verification.outputs) >= 5
    with pytest.warns(odec.Inaccurate, match="final y has fewer than 2 digits"):
        result = model.solve(duration=2, method="euler", dt=1, verify=True)
    assert result.verification.outputs[0].absolute == pytest.approx(2 * np.exp(-1) - 0.5)


@pytest.mark.parametrize("ids", [["bo", "ann"], [20, 10]])
def test_subjects_from_data_frames(model, ids):
    subjects = pandas.DataFrame({"ID": ids, "k (1/h)": 0, "remark": ["late", None]})
    doses = {"id": ids[::-1], "t": 0, "state": "y", "amount": [1, 5]}
    result = model.solve(duration=1, table=subjects, doses=doses, ignore="remark", runs=2)
    assert result.ids.tolist() == [[str(name)] * 2 for name in ids]
    assert result.final["y"].tolist() == [[7, 7], [3, 3]]
    assert result.to_pandas("final")["id"].tolist() == result.to_xarray()["id"].values.ravel().tolist()


def test_xarray_takes_names_that_its_axes_have():
    model = odec.parse("param repeat = 0\nstate run = 0, window = 1\nrun' = repeat\nwindow' = 0")
    data = model.solve(
        duration=2, table={"repeat": [1, 2]}, runs=3, save_every=1, summary="max(run)", summary_every=1
    ).to_xarray()
    np.testing.assert_allclose(data["run.series"].sel(t=2), 2 * data["repeat.varied"])
    assert data["window.series"].dims == ("t", "run", "repeat")


def test_derivatives_are_found_by_output_and_name(model):
    assert model.solve(duration=1, sensitivity=["k", "w[2]"]).final.derivatives() == {
        (of, by): f"d({of})/d({label})"
        for of in ("y", "w[1]", "w[2]")
        for by, label in [("k", "k"), ("w[2]", "w[2](0)")]
    }


def test_a_name_gives_its_series_or_else_its_final_value(model):
    ends = model.solve(duration=1, sweep={"k": K}, summary={"top": "max(y)"})
    np.testing.assert_allclose(ends["y"], 2 * np.exp(-ends["k"] * ends["t"]), rtol=1e-5)
    assert ends["top"].tolist() == [2, 2, 2]
    assert ends["w"].shape == (2, 3)
    series = model.solve(duration=1, save="y", save_every=0.5)
    np.testing.assert_allclose(series["y"][:, 0], 2 * np.exp(-0.5 * series["t"]), rtol=1e-5)
    assert list(series) == ["t", "y", "w[1]", "w[2]"]
    with pytest.raises(KeyError, match="did you mean `top`"):
        ends["tops"]


def test_a_notebook_shows_names_as_text():
    model = odec.parse("param `<b>k` = 2\nstate x[1..100] = 1\nx' = -`<b>k`*x")
    result = model.solve(duration=1, sweep={"<b>k": [1, 2]}, save_every=0.5)
    for html in (model._repr_html_(), result._repr_html_()):
        assert "&lt;b&gt;k" in html
        assert "<b>k" not in html
        assert "100 in all" in html


@pytest.mark.parametrize(
    ("guess", "hint"),
    [
        ({"dose": 4}, "write set={'dose': value}"),
        ({"t_eval": [1]}, "use `save_at`"),
        ({"method": "RK45"}, "use `dopri5`"),
        ({"sweep": {"k": "logspace(-2,1,30)"}}, "write geomspace(0.01,10,30)"),
        ({"sample": {"k": "randn()"}}, "write normal(0,1)"),
        ({"omega": 1}, "gets its value from `set`"),
    ],
)
def test_a_guess_from_another_solver_gets_the_right_hint(model, guess, hint):
    with pytest.raises(odec.Error, match=re.escape(hint)):
        model.solve(duration=1, **guess)


def test_a_pickled_solver_works_without_the_model_file(tmp_path):
    (tmp_path / "decay.ode").write_text(DECAY)
    pickled = pickle.dumps(odec.load(tmp_path / "decay.ode").compile(duration=1, sweep={"k": K}))
    (tmp_path / "decay.ode").unlink()
    np.testing.assert_allclose(pickle.loads(pickled).solve().final["y"], 2 * np.exp(-K), rtol=1e-5)


def test_the_dask_example():
    example = Path(__file__).parents[2] / "examples/python/dask_study.py"
    printed = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout
    # Driven at its natural frequency, the amplitude is 1/damping.
    assert printed == "damping 0.2: 5.00\ndamping 0.4: 2.50\ndamping 0.5: 2.00\ndamping 1.0: 1.00\n"


def test_connected_units_of_other_dimensions_need_consent():
    text = """<model name="m">
      <component name="a"><variable name="x" units="mole" initial_value="3"/></component>
      <component name="b"><variable name="x" units="litre"/></component>
      <connection component_1="a" component_2="b"><map_variables variable_1="x" variable_2="x"/></connection>
    </model>"""
    with pytest.raises(odec.Error, match="`b.x` in `litre` is connected to `a.x` in `mole`"):
        odec.parse(text)
    model = pickle.loads(pickle.dumps(odec.parse(text, accept_unit_mismatch=True)))
    assert model.solve(duration=1, save="b.x").final["b.x"] == [3]
