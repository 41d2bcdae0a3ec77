"""Runs that start from other runs, and jobs that go backwards."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import odec

DECAY = odec.parse("param k = 1, q = 0\nstate x = 1\nx' = -(k + q)*x")


@pytest.mark.parametrize("in_folder", [False, True])
def test_a_population_branches_under_each_run(in_folder, tmp_path):
    k, q = np.array([1.0, 2, 3]), np.array([0, 0.5])
    first = DECAY.solve(duration=1, sweep={"k": k}, output=tmp_path if in_folder else None)
    second = DECAY.solve(
        duration=1, branch_from=tmp_path if in_folder else first, sweep={"q": q}, scale={"k": [1, 0.5]}
    )
    assert second.axes == [("k", 3), ("q", 2), ("scale(k)", 2)]
    rate = k[:, None, None] * np.array([1, 0.5]) + q[:, None]
    np.testing.assert_allclose(second.final["x"], np.exp(-k[:, None, None] - rate), rtol=2e-5)
    assert (second.reached == 2).all()
    assert second.to_xarray()["x.final"].dims == ("k", "q", "scale(k)")

    # The factors stay, and combine with further ones, until the parameter is given a value.
    third = DECAY.solve(duration=1, continue_from=second)
    np.testing.assert_allclose(third.final["x"] / second.final["x"], np.exp(-rate), rtol=2e-5)
    doubled = DECAY.solve(duration=1, branch_from=second, scale={"k": [2]}, set={"q": 0})
    assert doubled.axes == [("run", 12), ("scale2(k)", 1)]
    np.testing.assert_allclose(
        doubled.final["x"].ravel() / second.final["x"].ravel(),
        np.exp(-2 * (rate - q[:, None])).ravel(),
        rtol=2e-5,
    )
    reset = DECAY.solve(duration=1, continue_from=second, set={"k": 1, "q": 0})
    np.testing.assert_allclose(reset.final["x"] / second.final["x"], np.exp(-1), rtol=2e-5)


def test_branches_keep_their_subjects_and_sensitivities():
    doses = {"id": ["b"], "t": [1.5], "state": "x", "amount": 1}
    first = DECAY.solve(duration=1, table={"id": ["a", "b"], "k": [1, 2]}, sensitivity="k")
    second = DECAY.solve(duration=1, branch_from=first, scale={"k": [1, 0]}, doses=doses, sensitivity="k")
    assert second.ids.tolist() == [["a", "a"], ["b", "b"]]
    exp = np.exp
    np.testing.assert_allclose(
        second.final["x"], [[exp(-2), exp(-1)], [exp(-4) + exp(-1), exp(-2) + 1]], rtol=2e-5
    )
    np.testing.assert_allclose(second.final["d(x)/d(k)"][0], [-2 * exp(-2), -exp(-1)], rtol=2e-5)


@pytest.mark.parametrize("carry", ["a", "b"])
@pytest.mark.parametrize(
    "settings", [{"method": "rodas5p", "memory": "64KiB"}, {"set": {"s": 0.1}, "dt": 0.001}]
)
def test_a_carried_run_starts_from_the_very_bits_that_the_one_before_reports(carry, settings):
    noise = "noise W" if "dt" in settings else "W = 0"
    model = odec.parse(
        f"param a = 0, b = 0, s = 0\n{noise}\nstate x = 1 + b\nx' = 50*(sin(9*t + a) - x^3) + b + s*W"
    )
    grid = {"a": np.arange(4.0), "b": np.arange(5.0)}
    result = model.solve(duration=0.3, sweep=grid, runs=2, carry=carry, save_every=0.005, **settings)
    starts, ends = (
        np.moveaxis(values, "ab".index(carry), 0) for values in (result.series["x"][0], result.final["x"])
    )
    assert np.array_equal(starts[1:], ends[:-1])
    assert np.array_equal(starts[0, :, 0], 1 + grid["b"] if carry == "a" else np.ones(4))


def test_a_solver_turns_round_with_its_parameters():
    solver = DECAY.compile(duration="q")
    for q in (-0.5, 0.5, -0.25):
        assert solver.solve(set={"q": q}).final["x"] == pytest.approx(np.exp(-(1 + q) * q), rel=2e-5)
    there = DECAY.solve(duration=2)
    back = DECAY.solve(duration=-2, continue_from=there)
    assert (back.final["x"][0], back.reached[0]) == (pytest.approx(1, rel=2e-5), 0)


def test_a_program_folder_goes_one_way(tmp_path):
    (tmp_path / "m.ode").write_text("param w = 1\nstate x = 1\nx' = -x")
    flags = ["--backward", "--save-every", "1/w", "--scale", "x", "--target", "cpu", "--method", "tsit5"]
    subprocess.run([Path(odec.__file__).parent / "bin/odec", "m.ode", *flags], cwd=tmp_path, check=True)
    program = odec.load(tmp_path / "m.out")
    program.solve(duration=-1, save_every="1/w", sweep={"w": [1, 2]}, output=tmp_path / "result")
    table = odec.open(tmp_path / "result").to_pandas("series")
    assert table["t"].tolist() == [0, -1, -2, 0, -0.5, -1]
    np.testing.assert_allclose(table["x"], np.exp([0, 1, np.nan, 0, 0.5, 1]), rtol=2e-5)
    with pytest.raises(odec.Error, match="compiled for negative durations"):
        program.solve(duration=1)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {"carry": "k"}, "no such axis"),
        ("", {"carry": "k", "sweep": {"k": [1, 2]}, "sensitivity": "k"}, "cannot follow `carry`"),
        ("", {"scale": {"kk": [1]}}, "no parameter or state `kk`"),
        ("", {"duration": -1, "doses": {"t": [0], "state": "x", "amount": 1}}, "needs time to run forwards"),
        ("noise W", {"duration": -1, "dt": 0.1}, "noise cannot run backwards"),
        ("", {"save_every": "1/k", "sensitivity": "k"}, "times of saving"),
        ("", {"save_every": "x"}, "depends on `x`"),
        ("", {"save": "k=2*x"}, "`k` is already a parameter"),
        ("", {"save": "a=x,a=2*x"}, "two saved values are called `a`"),
        ("", {"summary": "lyapunov(2)"}, "more exponents than the 1"),
        ("", {"summary": "max(x) - x"}, "`x` changes during a run"),
        ("", {"summary": "2*peaks(x, 2)"}, "needs a name of its own"),
        ("summary p = peaks(x, 1)", {"summary": "2*p"}, "it has `p.time.1.`"),
        ("summary a = 2*b\nsummary b = a + mean(x)", {}, "`a`.*`b`"),
    ],
)
def test_refusals(text, settings, message):
    with pytest.raises(odec.Error, match=message):
        odec.parse(f"param k = 1\nstate x = 1\nx' = -k*x\n{text}").solve(**{"duration": 1, **settings})
