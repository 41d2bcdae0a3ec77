"""Observations, dosing records and correlated draws, as far as tests/integrate/cases/data.txt cannot tell."""

import json

import numpy as np
import pandas
import pytest

import odec

MODEL = """
param k = 1, sd = 2
state A = 0, B = 1
A' = -k*A
B' = 0
observe DV ~ normal(A, sd)
"""


@pytest.fixture(scope="module")
def model():
    return odec.parse(MODEL)


@pytest.fixture(scope="module")
def population():
    """One subject has most of the rows, which come in no order."""
    random = np.random.default_rng(0)
    ids = random.permutation(np.concatenate([np.arange(300).repeat(3), np.full(2000, 7)]))
    return {
        "table": {"id": np.arange(300), "k": np.linspace(0.5, 2, 300)},
        "doses": {"t": 0, "state": "A", "amount": 100},
        "observe": {"id": ids, "t": random.uniform(0, 3, len(ids)), "DV": random.normal(size=len(ids))},
    }


def test_predictions_and_likelihoods_of_a_ragged_population(model, population):
    result = model.solve(**population)
    rows = pandas.DataFrame(population["observe"]).sort_values("id", kind="stable")
    exact = 100 * np.exp(-population["table"]["k"][rows.id] * rows.t)
    assert result.predictions["A"].shape == (2900,)
    assert result.predictions["A"] == pytest.approx(exact, rel=2e-5)
    frame = result.to_pandas("observations")
    assert list(frame) == ["run", "id", "t", "A", "B", "DV"]
    assert (frame[["run", "t", "DV"]].to_numpy() == rows.to_numpy()).all()
    terms = -((rows.DV - exact) ** 2) / 8 - np.log(2 * np.sqrt(2 * np.pi))
    assert result.summaries["loglik"] == pytest.approx(terms.groupby(rows.id).sum(), rel=1e-4)


def test_chunks_and_folders_change_no_prediction(model, population, tmp_path):
    whole = model.solve(**population).to_pandas("observations")
    chunked = model.solve(**population, memory="50KiB", output=tmp_path / "out")
    assert json.loads((tmp_path / "out/result.json").read_text())["chunks"] > 1
    assert chunked.to_pandas("observations").equals(whole)
    assert odec.open(tmp_path / "out").to_pandas("observations").equals(whole)
    assert model.solve(**population, memory="50KiB").to_pandas("observations").equals(whole)


def test_predictions_of_a_large_batch_are_kept_on_request(model):
    solver = model.compile(observe={"t": np.zeros(2000), "DV": 0}, runs=600)
    with pytest.raises(odec.Error, match="predict=True"):
        solver.solve().observations  # noqa: B018
    assert solver.solve(predict=True).predictions["B"].sum() == 1_200_000


def test_records_from_a_data_frame_with_points_for_missing_values(model):
    frame = pandas.DataFrame(
        {
            "ID": ["z", "z", "a", "a"],
            "TIME": [0, 1, 0, 1],
            "AMT": ["5", ".", "7", "."],
            "DV": [".", "2", ".", "3"],
        }
    )
    rows = model.solve(records=frame).observations
    assert list(rows["id"]) == ["z", "a"]
    assert rows["A"] == pytest.approx(np.array([5, 7]) / np.e, rel=2e-5)
    assert list(rows["DV"]) == [2, 3]


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("observe", "t,DV\n1,2\n2,high", r"data.csv:3: `high` in the column `DV` is not a number"),
        ("observe", "t,DV\n1,inf", r"data.csv:2: `DV` is inf, but normal data are finite"),
        ("observe", "t,DV\n,1", r"data.csv:2: the cell for `t` is empty"),
        ("observe", "t\n1", r"data.csv:1: the column `DV` is missing"),
        ("observe", "t,DV,age\n1,2,3", r"data.csv:1: the column `age` is none of .*`ignore`"),
        ("observe", "t,DV\n1,2\n-1,2", r"data.csv:3: the time -1 is before the start at 0"),
        ("observe", "t,DV,k\n1,2,3", r"column `k`, but more than `observe` statements use"),
        ("records", "AMT\n1", r"data.csv:1: the column `TIME` is missing"),
        ("records", "TIME,AMT\n2,1\n1,1", r"data.csv:3: the time 1 comes after 2"),
        ("records", "TIME,EVID\n0,5", r"data.csv:2: `EVID` is 5, but must be a whole number from 0 to 4"),
        ("records", "TIME,EVID,AMT\n0,0,5", r"data.csv:2: a row with an amount or SS is a dose"),
        ("records", "TIME,EVID,AMT\n0,1,.", r"data.csv:2: this dose has no AMT"),
        ("records", "TIME,AMT,CMT\n0,1,3", r"data.csv:2: `CMT` is `3`, which is no state's name"),
        ("records", "TIME,AMT,ADDL\n0,1,3", r"data.csv:2: ADDL needs the interval II"),
        ("records", "TIME,AMT,ADDL,II\n0,1,6e7,1\n0,1,6e7,1", r"data.csv:3: ADDL adds up to more than"),
        ("records", "TIME,AMT,SS\n0,1,1", r"data.csv:2: SS needs the interval II"),
        ("records", "TIME,AMT,RATE\n0,1,-2", r"data.csv:2: a RATE of -2 needs `dose A { duration"),
        ("records", "TIME,AMT,RATE\n0,1,-3", r"data.csv:2: RATE is positive"),
        (
            "records",
            "ID,TIME,k\n1,0,2\n2,0,.",
            r"data.csv:3: none of this subject's rows has a value for `k`",
        ),
        ("records", "TIME,B\n0,1\n1,2", r"data.csv:3: `B` is the state's initial value"),
    ],
)
def test_a_malformed_table_is_named_with_its_line(model, tmp_path, option, text, message):
    (tmp_path / "data.csv").write_text(text)
    with pytest.raises(odec.Error, match=message):
        model.solve(**{option: tmp_path / "data.csv"})


def test_data_that_a_distribution_cannot_yield_are_refused():
    counts = odec.parse("state x = 1\nx' = 0\nobserve n ~ poisson(x)")
    with pytest.raises(odec.Error, match="row 1: `n` is 2.5, but poisson data are whole"):
        counts.solve(observe={"t": [1, 2], "n": [1, 2.5]})


def test_rows_that_no_run_meets_are_named(model):
    data = {"id": ["ann", "bo"], "t": [1, 5], "DV": 1}
    with pytest.raises(odec.Error, match="row 1: no run has the id `bo`"):
        model.solve(observe=data, table={"id": ["ann"], "k": [1]})
    with pytest.raises(odec.Error, match="2 of the 2 observations"):
        model.solve(observe=data, duration=0.5)
    with pytest.warns(odec.RowsLeftOut, match="1 of the 2 observations, the first at t = 5"):
        assert model.solve(observe=data, duration=2).summaries["loglik"][1] == 0
    with pytest.warns(odec.RowsLeftOut, match="all doses lie outside the run from 0 to 2"):
        model.solve(doses={"t": 3, "state": "A", "amount": 1}, duration=2)


def test_unsorted_times_to_save_at_are_refused(model):
    with pytest.raises(odec.Error, match="1 comes after 2"):
        model.solve(duration=2, save_at=[2, 1])


@pytest.mark.parametrize("sobol", [False, True])
def test_correlated_draws_keep_their_distributions(model, sobol):
    sample = {"k": "lognormal(0,0.3)", "sd": "uniform(1,3)", "B": "normal(5,2)"}
    correlate = {("k", "B"): 0.6, ("sd", "k"): -0.5}
    drawn = model.solve(duration=0, runs=40_000, sample=sample, correlate=correlate, sobol=sobol).varied
    values = np.array([np.log(drawn["k"]), drawn["sd"], drawn["B(0)"]])
    assert values.mean(axis=1) == pytest.approx([0, 2, 5], abs=0.03)
    assert values.std(axis=1) == pytest.approx([0.3, 3**-0.5, 2], rel=0.02)
    # Between a normal deviate and the distribution function of another, a correlation shrinks by this factor.
    shrunk = -0.5 * np.sqrt(3 / np.pi)
    assert np.corrcoef(values)[np.triu_indices(3, 1)] == pytest.approx([shrunk, 0.6, 0], abs=0.015)


def test_impossible_correlations_are_refused(model):
    sample = dict.fromkeys(["k", "sd", "B"], "normal(0,1)")
    with pytest.raises(odec.Error, match="positive semidefinite"):
        model.solve(duration=0, runs=2, sample=sample, correlate={"k,sd": 0.9, "k,B": 0.9})
    with pytest.raises(odec.Error, match="`A` is not one value that `sample` draws"):
        model.solve(duration=0, runs=2, sample=sample, correlate={"k,A": 0.9})


def test_an_id_that_one_file_lacks_is_named(model):
    doses = {"id": ["ann", "bo"], "t": 0, "state": "A", "amount": 1}
    with pytest.warns(odec.RowsLeftOut, match="doses has no rows for 1 of the 3 ids, the first `anne`"):
        model.solve(doses=doses, observe={"id": ["ann", "anne", "bo"], "t": 1, "DV": 1})


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("observe y ~ gauss(A, 1)", "there is no distribution `gauss`"),
        ("observe y ~ normal(A)", r"is written `normal\(mean, sd\)`"),
        ("observe y ~ normal(C, 1)", "`C` is not defined"),
        ("observe DV ~ poisson(A)", "`DV` is observed twice"),
        ("dose A { delay = 1 }", "there is no setting of a dose `delay`"),
        ("dose A { lag = B }", "this dose depends on `B`"),
        ("dose A { rate = 1; duration = 2 }", "but not both"),
        ("dose k { lag = 1 }", "`k` is not a state"),
    ],
)
def test_a_wrong_statement_is_refused(statement, message):
    with pytest.raises(odec.CompileError, match=message):
        odec.parse(MODEL + statement)


def test_the_picture_of_a_fit(model, population):
    data = {"id": ["ann", "bo", "ann"], "t": [2, 1, 1], "DV": [3, 4, 5]}
    panels = model.solve(observe=data, set={"A": 10}).plot("A").axes
    assert [axes.get_title("left") for axes in panels] == ["id ann", "id bo"]
    fit, points = panels[0].lines
    assert fit.get_xydata() == pytest.approx(np.array([[1, 10 / np.e], [2, 10 / np.e**2]]), rel=2e-5)
    assert points.get_xydata().tolist() == [[1, 5], [2, 3]]
    (crowd,) = model.solve(**population).plot("A").axes
    assert sorted(crowd.lines[0].get_ydata()) == sorted(population["observe"]["DV"])
