"""Fits a trial's records: one batch screens many starting points, and SciPy refines the best of them."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize

import odec

EXAMPLES = Path(__file__).parents[1]
BOUNDS = {"ka": (0.3, 10), "CL": (0.3, 30), "V": (3, 300), "tlag": (0.01, 0.6), "sigma": (0.03, 1)}


def main() -> None:
    model, records = odec.load(EXAMPLES / "trial.ode"), EXAMPLES / "trial.csv"
    solver = model.compile(records=records, rtol=1e-8, sensitivity=list(BOUNDS), gradient="loglik")
    subjects = solver.solve().ids
    assert subjects is not None

    def objective(logarithms: Any) -> tuple[Any, Any]:
        """The negative log-likelihood of [start, parameter], and its gradient."""
        values = np.exp(np.atleast_2d(logarithms))
        table = dict(zip(BOUNDS, values.repeat(len(subjects), axis=0).T, strict=True))
        result = solver.solve(table={"id": np.tile(subjects, len(values)), **table})
        names = ["loglik", *(f"d(loglik)/d({name})" for name in BOUNDS)]
        sums = -np.array([result[name].reshape(len(values), -1).sum(axis=1) for name in names])
        return sums[0].squeeze(), (sums[1:].T * values).squeeze()

    limits = np.log(list(BOUNDS.values()))
    starts = np.random.default_rng(0).uniform(limits[:, 0], limits[:, 1], (100, len(BOUNDS)))
    promising = starts[np.argsort(objective(starts)[0])[:4]]
    best = min((minimize(objective, x, jac=True, bounds=limits) for x in promising), key=lambda fit: fit.fun)
    estimates = dict(zip(BOUNDS, np.exp(best.x), strict=True))
    print(", ".join(f"{name} = {value:.3g}" for name, value in estimates.items()))

    model.solve(records=records, set=estimates, save="cp", save_every=0.1).plot().savefig("fit.png")


if __name__ == "__main__":
    main()
