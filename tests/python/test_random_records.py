"""Seeded random dosing records on a coarse grid of times, so that much coincides, against superposition."""

import numpy as np
import pandas
import pytest

import odec

K = 0.3
MODEL = f"param lag = 0, F = 1\nstate A = 0\nA' = -{K}*A\ndose A {{ lag = lag; fraction = F }}"


def draw_subject(random):
    """Lags are 0 or off the grid, and so only the order of the rows decides what an observation sees."""
    time, rows = 0.0, []
    constants = {"lag": random.choice([0, 0.37, 5.13]), "F": random.choice([0.5, 1])}
    for _ in range(12):
        time += random.choice([0, 0, 0.1, 1, 2])
        row = dict.fromkeys(["AMT", "RATE", "ADDL", "II", "SS"], 0)
        row["EVID"] = random.choice([0, 1, 3, 4], p=[0.55, 0.35, 0.05, 0.05])
        if row["EVID"] in (1, 4):
            row |= {"AMT": random.choice([10, 40]), "RATE": random.choice([0, 0, 5])}
            row |= {"II": random.choice([0.1, 1, 3]), "ADDL": random.choice([0, 0, 3])}
            row["SS"] = random.choice([0, 1, 2], p=[0.7, 0.2, 0.1])
        rows.append({"TIME": round(time, 1), **row, **constants})
    return rows


def amounts_at_observations(rows):
    doses = []
    for row in rows:
        if row["EVID"] >= 3 or row["SS"] == 1:
            doses = []
        if row["AMT"]:
            doses.append(row)
        if row["EVID"] == 0:
            yield sum(left_of(dose, row["TIME"]) for dose in doses)


def left_of(dose, time):
    number = np.arange(-800 if dose["SS"] else 0, dose["ADDL"] + 1)
    since = np.round(time - dose["TIME"] - dose["lag"] - number * dose["II"], 9)
    since, amount = since[(since > 0) | ((since == 0) & (number <= 0))], dose["F"] * dose["AMT"]
    if not dose["RATE"]:
        return amount * np.exp(-K * since).sum()
    infused = np.minimum(since, amount / dose["RATE"])
    return dose["RATE"] / K * (-np.expm1(-K * infused) * np.exp(-K * (since - infused))).sum()


def test_records_agree_with_superposition():
    random = np.random.default_rng(0)
    subjects = [draw_subject(random) for _ in range(3000)]
    records = pandas.DataFrame([{"ID": i, **row} for i, rows in enumerate(subjects) for row in rows])
    result = odec.parse(MODEL).solve(records=records, rtol=1e-9)
    expected = [amount for rows in subjects for amount in amounts_at_observations(rows)]
    assert result.predictions["A"] == pytest.approx(expected, rel=1e-6, abs=1e-9)
