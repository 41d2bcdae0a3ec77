import subprocess
import sys
from pathlib import Path

import pytest

import odec

torch = pytest.importorskip("torch")

from odec.torch import Differentiable  # noqa: E402

MODEL = "param k = 1\nstate y = 1\ny' = -k*y^2\nsummary m = mean(y)\nsummary s = std(y)"


@pytest.fixture(scope="module")
def solve():
    return Differentiable(odec.parse(MODEL).compile(duration=1, save_every=0.5, rtol=1e-11))


def tensor(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def test_gradients_agree_with_finite_differences(solve):
    def outputs(k, y):
        solved = solve(k=k, y=y)
        return solved.final["y"], solved.series["y"], solved.summaries["m"]

    assert torch.autograd.gradcheck(outputs, (tensor([0.5, 2]), tensor(3)), eps=1e-4)


def test_a_summary_without_a_sensitivity_is_refused(solve):
    with pytest.raises(odec.Error, match="`s` has no sensitivity"):
        solve(k=tensor([1])).summaries["s"].sum().backward()


def test_a_failed_run_that_is_left_out_spoils_no_gradient(solve):
    y = tensor(1)
    with pytest.warns(odec.RunsFailed):
        solve(k=torch.tensor([1.0, -5.0]), y=y).final["y"][0].backward()
    assert y.grad.item() == pytest.approx(0.25)


def test_the_fitting_example():
    example = Path(__file__).parents[2] / "examples/python/fit_with_torch.py"
    printed = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout
    assert printed.startswith("growth 1.50, death 3.00")
