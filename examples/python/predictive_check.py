"""A visual predictive check: a trial is simulated many times, with its own doses, weights and times."""

from pathlib import Path

import numpy as np
import pandas
from matplotlib.figure import Figure

import odec

EXAMPLES = Path(__file__).parents[1]
TRIALS = 500
LEVELS = [0.1, 0.5, 0.9]
BINS = [0, 1.5, 3, 6, 10, 12, 27, 32, 42, 50]  # around the planned sampling times


def main() -> None:
    model = odec.load(EXAMPLES / "trial.ode")
    rows = model.solve(
        records=EXAMPLES / "trial.csv",
        runs=TRIALS,
        sample={"CL": "lognormal(log(3), 0.1)", "V": "lognormal(log(35), 0.05)"},
        correlate={("CL", "V"): 0.5},
        save="cp",
        predict=True,
    ).to_pandas("observations")
    rows["trial"], rows["bin"] = rows["run"] % TRIALS, pandas.cut(rows["t"], BINS, labels=False)
    rows["simulated"] = rows["cp"] * np.random.default_rng(0).lognormal(0, 0.15, len(rows))

    data = rows[rows["trial"] == 0]
    times = data.groupby("bin")["t"].median()
    figure = Figure(layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "t", "ylabel": "DV", "yscale": "log"})
    axes.plot(data["t"], data["DV"], ".", color="0.6")
    inside = 0
    for level in LEVELS:
        by_bin = rows.groupby(["bin", "trial"])["simulated"].quantile(level).groupby("bin")
        low, high = by_bin.quantile(0.025), by_bin.quantile(0.975)
        observed = data.groupby("bin")["DV"].quantile(level)
        axes.fill_between(times, low, high, alpha=0.3, label=f"{level:.0%} quantile, simulated")
        axes.plot(times, observed, "k-" if level == 0.5 else "k--")
        inside += observed.between(low, high).sum()
    axes.legend()
    figure.savefig("predictive_check.png")
    print(f"{inside} of {len(LEVELS) * len(times)} observed quantiles lie within their 95% bands")


if __name__ == "__main__":
    main()
