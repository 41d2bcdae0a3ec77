import pytest
import torch

import odec
from odec.torch import Differentiable


@pytest.fixture(scope="module")
def solve(solver):
    return Differentiable(solver)


@pytest.fixture(scope="module")
def final(solve):
    """1/(1 + k)"""
    return lambda k: solve(k=k).final["y"]


def tensor(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def test_both_modes_agree_with_finite_differences(solve):
    def outputs(k, y):
        solved = solve(k=k, y=y)
        return solved.final["y"], solved.series["y"], solved.summaries["m"]

    assert torch.autograd.gradcheck(outputs, (tensor([0.5, 2]), tensor(3)), eps=1e-4, check_forward_ad=True)


def test_a_summary_without_a_sensitivity_is_refused(solve):
    with pytest.raises(odec.Error, match="`s` has no sensitivity"):
        solve(k=tensor([1])).summaries["s"].sum().backward()


def test_a_failed_run_that_is_left_out_spoils_no_gradient(solve):
    y = tensor(1)
    with pytest.warns(odec.RunsFailed):
        solve(k=torch.tensor([1.0, -5.0]), y=y).final["y"][0].backward()
    assert y.grad.item() == pytest.approx(0.25)


def test_second_derivatives_are_refused(final):
    k = tensor([1.0])
    for hessian in (torch.autograd.functional.hessian, lambda f, k: torch.func.hessian(f)(k)):
        with pytest.raises(odec.Error, match="no second derivatives"):
            hessian(lambda k: (final(k) + k**2).sum(), k)


def test_a_double_backward_by_the_gradient_is_the_forward_derivative(final):
    assert torch.autograd.functional.jvp(final, tensor([1.0]), tensor([2.0]))[1].item() == pytest.approx(-0.5)


def test_numbers_single_precision_and_changes_in_place(solve):
    k = tensor([1.0, 3.0], torch.float32)
    y = solve(k=k, y=1.0).final["y"]
    assert y.dtype == torch.float32
    y.mul_(4).sum().backward()
    assert k.grad.tolist() == pytest.approx([-1, -0.25])
    assert solve(k=0.1).final["y"].item() == pytest.approx(1 / 1.1, rel=1e-10)


def test_arrays_keep_their_shapes(solve):
    w = (torch.arange(24.0, dtype=torch.float64).reshape(3, 2, 4) / 10).requires_grad_()
    solved = solve(w=w)
    torch.testing.assert_close(solved.final["x"], (-w).exp().movedim(0, -1))
    solved.final["total"].sum().backward()
    torch.testing.assert_close(w.grad, -(-w).exp())
    assert [name for _, name in solve._function._differentiating if name] == ["total"]
    with pytest.raises(odec.Error, match=r"must end with the array's, \(2, 4\)"):
        solve(w=w[..., 0])


def test_function_transforms(final):
    k = torch.tensor([1.0, 3.0], dtype=torch.float64)
    slopes = -1 / (1 + k) ** 2
    torch.testing.assert_close(torch.func.vmap(torch.func.grad(lambda k: final(k)[0]))(k), slopes)
    torch.testing.assert_close(torch.func.jacrev(final)(k), slopes.diag())
    torch.testing.assert_close(torch.func.jacfwd(final)(k), slopes.diag())


def test_a_compiled_function_can_solve(final):
    k = tensor([1.0])
    torch.compile(lambda k: 3 * final(2 * k).sum(), backend="aot_eager")(k).backward()
    assert k.grad.item() == pytest.approx(-2 / 3)


def test_subjects_are_the_last_axis(population):
    solve, k = Differentiable(population), tensor([[1.0], [0.0]])
    assert solve.ids == ["bo", "ann"]
    loglik = solve(k=k).summaries["loglik"]
    assert loglik.shape == (2, 2)
    (loglik @ torch.tensor([1.0, 10.0], dtype=torch.float64)).sum().backward()
    assert k.grad[:, 0].tolist() == pytest.approx([4 + 20, 8 + 30])
