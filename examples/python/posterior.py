"""Samples the posterior of a trial's clearance and volume with emcee. Each of its moves is one batch."""

from pathlib import Path
from typing import Any

import emcee
import numpy as np

import odec

EXAMPLES = Path(__file__).parents[1]
PRIOR_MEDIANS = {"CL": 5.0, "V": 50.0}  # of lognormal priors with a sigma of 1
WALKERS = 16


def main() -> None:
    solver = odec.load(EXAMPLES / "trial.ode").compile(records=EXAMPLES / "trial.csv", predict=False)
    subjects = solver.solve().ids
    assert subjects is not None
    centre = np.log(list(PRIOR_MEDIANS.values()))

    def log_posterior(logarithms: Any) -> Any:
        table = dict(zip(PRIOR_MEDIANS, np.exp(logarithms).repeat(len(subjects), axis=0).T, strict=True))
        loglik = solver.solve(table={"id": np.tile(subjects, len(logarithms)), **table})["loglik"]
        return loglik.reshape(len(logarithms), -1).sum(axis=1) - ((logarithms - centre) ** 2).sum(axis=1) / 2

    sampler = emcee.EnsembleSampler(WALKERS, len(centre), log_posterior, vectorize=True)
    positions = np.random.default_rng(0).normal(centre, 0.1, (WALKERS, len(centre)))
    sampler.run_mcmc(emcee.State(positions, random_state=np.random.RandomState(0).get_state()), 300)
    for name, draws in zip(PRIOR_MEDIANS, np.exp(sampler.get_chain(discard=100, flat=True)).T, strict=True):
        low, median, high = np.quantile(draws, [0.025, 0.5, 0.975])
        print(f"{name} = {median:.3g}, with 95% between {low:.3g} and {high:.3g}")


if __name__ == "__main__":
    main()
