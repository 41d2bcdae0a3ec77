import pytest

import odec

# y = y0/(1 + k*y0*t), and x[i, j] = exp(-w[i, j]*t).
MODEL = """
param k = 1, w[1..2, 1..4] = 1
state y = 1, x[1..2, 1..4] = 1
y' = -k*y^2
x' = -w*x
total = sum(x)
summary m = mean(y)
summary s = std(y)
"""


@pytest.fixture(scope="session")
def solver():
    return odec.parse(MODEL).compile(
        duration=1, save=["y", "total"], save_every=0.5, rtol=1e-11, method="tsit5"
    )


@pytest.fixture(scope="session")
def population():
    """loglik is a constant less (2k - 4)^2/2 for `bo`, and less (k - 3)^2/2 for `ann`."""
    model = odec.parse("param k = 1\nstate x = 0\nx' = k\nobserve y ~ normal(x, 1)")
    return model.compile(observe={"id": ["bo", "ann"], "t": [2, 1], "y": [4, 3]})
