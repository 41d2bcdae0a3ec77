"""Aliasing strikes a few runs in a thousand, so these are sweeps."""

import numpy as np
import pytest

import odec

FREQUENCIES = np.linspace(30, 300, 2000)
METHODS = ["tsit5", "vern7", "dop853", "rodas5p"]
RTOL = 1e-5


def solve(text, method, **options):
    model = odec.parse(f"param w = 1, p = 0\n{text}")
    return model.solve(
        duration=3, table={"w": FREQUENCIES}, method=method, rtol=RTOL, device="cpu", **options
    )


def assert_within_amplitude(values, exact):
    """The integral of a wave swings by 1/w, and aliasing errs by many times that."""
    assert np.abs((values - exact) * FREQUENCIES).max() < 0.02


@pytest.mark.parametrize("method", METHODS)
def test_a_wave_that_is_switched_on_is_not_aliased(method):
    result = solve("state y = 0.01\ny' = if t > 1 then cos(w*t) else 0", method)
    w = FREQUENCIES
    assert_within_amplitude(result.final["y"], 0.01 + (np.sin(3 * w) - np.sin(w)) / w)


@pytest.mark.parametrize("method", METHODS)
def test_a_wave_in_an_angle_is_not_aliased(method):
    result = solve("state y = 0.01, angle = 0\nangle' = w\ny' = max(t - 1, 0)*cos(angle)", method)
    w = FREQUENCIES
    exact = 0.01 + 2 * np.sin(3 * w) / w + (np.cos(3 * w) - np.cos(w)) / w**2
    assert_within_amplitude(result.final["y"], exact)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("method", [*METHODS, "bdf"])
def test_the_gradient_by_the_amplitude_of_an_absent_wave_is_not_aliased(method, mode):
    result = solve(
        "state y = 0\ny' = p*cos(w*t) - y", method, sensitivity="p", gradient="y", gradient_mode=mode
    )
    w = FREQUENCIES
    exact = (np.cos(3 * w) + w * np.sin(3 * w) - np.exp(-3)) / (1 + w**2)
    assert_within_amplitude(result.final["d(y)/d(p)"], exact)
