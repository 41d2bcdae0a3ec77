import math

import pytest

import odec


def test_steady_states_and_gradients_are_keywords():
    model = odec.parse("param a[1..2] = 1, u = 1\nstate x = 0\nx' = sum(a) + u - x")
    rest = model.solve(duration=math.inf, sweep={"u": [0, 1]})
    assert rest.final["x"] == pytest.approx([2, 3])
    later = model.solve(
        duration=1, warmup=math.inf, warmup_set={"a[2]": 0, "u": "3*u"}, sensitivity="u", gradient="x"
    )
    assert later.final["x"] == pytest.approx(3 + math.exp(-1))
    assert later.final["d(x)/d(u)"] == pytest.approx(1 + 2 * math.exp(-1))
