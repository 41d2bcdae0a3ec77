import jax
import jax.numpy as jnp
import numpy as np
import pytest

import odec
from odec.jax import Differentiable


@pytest.fixture(scope="module")
def solve(solver):
    return Differentiable(solver)


def test_jit_vmap_and_grad_compose(solve):
    def loss(k, y):
        solved = solve(k=k, y=y)
        return solved.final["y"] + 2 * solved.series["y"][1]

    def exact(k, y):
        return y / (1 + k * y) + 2 * y / (1 + k * y / 2)

    k = jnp.array([0.5, 2.0, 3.0])
    found, wanted = (
        jax.jit(jax.vmap(jax.value_and_grad(f, (0, 1)), (0, None)))(k, 3.0) for f in (loss, exact)
    )
    np.testing.assert_allclose(jax.tree.leaves(found), jax.tree.leaves(wanted), rtol=1e-5)


def test_arrays_keep_their_shapes(solve):
    w = jnp.arange(8.0).reshape(2, 4) / 10
    np.testing.assert_allclose(solve(w=w).final["x"], jnp.exp(-w), rtol=1e-6)
    np.testing.assert_allclose(jax.grad(lambda w: solve(w=w).final["total"])(w), -jnp.exp(-w), rtol=1e-6)


def test_subjects_are_the_last_axis(population):
    solve = Differentiable(population)
    slopes = jax.jacrev(lambda k: solve(k=k).summaries["loglik"])(1.0)
    np.testing.assert_allclose(slopes, [4, 2], rtol=1e-6)


def test_a_failed_run_that_is_left_out_spoils_no_gradient(solve):
    with pytest.warns(odec.RunsFailed):
        assert jax.grad(lambda y: solve(k=jnp.array([1.0, -5.0]), y=y).final["y"][0])(1.0) == pytest.approx(
            0.25
        )


def test_what_has_no_derivative_is_refused(solve):
    with pytest.raises(Exception, match="`s` has no sensitivity"):
        jax.grad(lambda k: solve(k=k).summaries["s"])(1.0).block_until_ready()
    with pytest.raises(ValueError, match="do not support JVP"):
        jax.grad(jax.grad(lambda k: solve(k=k).final["y"]))(1.0)
