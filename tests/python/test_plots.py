import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot

import odec

pytestmark = pytest.mark.filterwarnings("ignore::odec.RunsFailed")

# Runs with a > 1 blow up.
MODEL = "param a = 0.5, b = 0\nstate y = 1\ny' = a*y^2 - b*y"
A, B = "linspace(-1,1.45,12)", "geomspace(0.001,0.1,5)"
SAMPLED = {"sample": {"a": "uniform(-1,1.5)", "b": "uniform(0,0.1)"}, "runs": 200}


@pytest.mark.parametrize(
    ("settings", "labels", "kind", "key"),
    [
        ({"sweep": {"a": A}, "save_every": 0.1}, ("t", "y"), "Line2D", []),
        ({**SAMPLED, "save_every": 0.1}, ("t", "y"), "PolyCollection", ["5% to 95%", "25% to 75%", "median"]),
        (
            {**SAMPLED, "save_every": 0.1, "reduce": "min,median,max"},
            ("t", "y"),
            "PolyCollection",
            ["min to max", "median"],
        ),
        ({"sweep": {"a": A}, "summary": "max(y)"}, ("a", "max(y)"), "Line2D", []),
        ({"sweep": {"a": A, "b": B}, "summary": "max(y)"}, ("a", "b"), "QuadMesh", []),
        (SAMPLED, ("a", "b"), "PathCollection", []),
    ],
)
def test_the_picture_suits_the_result_and_marks_failures(settings, labels, kind, key):
    result = odec.parse(MODEL).solve(duration=1, method="tsit5", **settings)
    figure = result.plot()
    axes = figure.axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == labels
    assert any(type(artist).__name__.endswith(kind) for artist in axes.get_children())
    legend = axes.get_legend_handles_labels()[1]
    assert legend[: len(key)] == key
    assert result.failed > 0
    assert f"{result.failed} failed" in " ".join([*legend, axes.get_title("left")])
    figure.canvas.draw()
    pyplot.close(figure)


def test_odeplot(tmp_path):
    odec.parse(MODEL).solve(duration=0.5, sweep={"a": A, "b": B}, output=tmp_path)
    command = [sys.executable, "-m", "odec.odeplot", tmp_path, "-o", tmp_path / "picture.png"]
    subprocess.run(command, check=True)
    assert len(np.unique(pyplot.imread(tmp_path / "picture.png").reshape(-1, 4), axis=0)) > 50
    wrong = subprocess.run([*command, "z"], capture_output=True, text=True)
    assert (wrong.returncode, wrong.stderr) == (2, "error: the result has no `z` to draw; it has y\n")


# x is sin(wt), and y is cos(wt).
WAVE = odec.parse("""param a = 1, w = 1
state x = 0, y = 1, s = 0
x' = w*y; y' = -w*x; s' = 0
when top: y < 0 { s = a }""")


def drawn(result, *names, **choices):
    figure = result.plot(*names, **choices)
    figure.canvas.draw()
    pyplot.close(figure)
    return figure.axes


@pytest.mark.parametrize(
    ("settings", "name", "label", "height"),
    [
        ({"summary": {"p": "peaks(w*x, 3)"}}, None, "p", lambda w: w),
        ({"save_every": "2*pi/w"}, "y", "y", np.ones_like),
        ({"log_events": True}, "x", "x at top", np.ones_like),
        ({"log_events": True}, "top", "intervals of top", lambda w: 2 * np.pi / w),
    ],
)
def test_a_bifurcation_diagram_has_several_values_of_each_run(settings, name, label, height):
    result = WAVE.solve(duration="8*pi/w", sweep={"w": [1, 2, 3]}, **settings)
    (axes,) = drawn(result, *filter(None, [name]))
    x, y = axes.lines[0].get_data()
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.lines[0].get_linestyle()) == ("w", label, "None")
    assert min(np.unique(x, return_counts=True)[1]) >= 3
    np.testing.assert_allclose(y, height(x), rtol=1e-4)


def test_phase_portraits_and_sections():
    result = WAVE.solve(duration=14, save_every=0.1, log_events=True)
    x, y = drawn(result, kind="phase")[0].lines[0].get_data()
    np.testing.assert_allclose([x, y], [np.sin(result.times), np.cos(result.times)], atol=1e-4)
    section = drawn(result, "x", "y", kind="section", event="top")[0].lines[0].get_xydata()
    np.testing.assert_allclose(section, [[1, 0], [1, 0]], atol=1e-4)
    assert drawn(result, "x", "y", "s", kind="phase")[0].get_zlabel() == "s"
    for choices, message in [
        ({"kind": "phse"}, "there are bifurcation"),
        ({"kind": "bifurcation"}, "`against`"),
    ]:
        with pytest.raises(odec.Error, match=message):
            result.plot(**choices)


def test_an_array_is_drawn_as_a_whole():
    model = odec.parse(
        "param c = 1\nstate u[i in 0..9] = i, f[i in 1..3, j in 1..4] = 10*i + j\nu' = c; f' = c"
    )
    result = model.solve(duration=2, save_every=1, sweep={"c": [1, 2]})
    space_time, _, field, _ = drawn(result, run=1)
    assert (space_time.get_xlabel(), space_time.get_ylim()) == ("t", (-0.5, 9.5))
    np.testing.assert_allclose(space_time.collections[0].get_array(), np.arange(10)[:, None] + [0, 2, 4])
    np.testing.assert_allclose(field.collections[0].get_array(), np.arange(1, 5)[:, None] + [14, 24, 34])
    profile = drawn(result, "u", time=0.9)[0].lines[0]
    np.testing.assert_allclose(profile.get_data(), [np.arange(10), np.arange(10) + 1])


def test_a_map_of_counts_has_a_colour_for_each():
    result = WAVE.solve(duration="a*2*pi", sweep={"a": [1, 2], "w": [1, 4]}, summary="count(top)")
    assert [label.get_text() for label in drawn(result)[1].get_yticklabels()] == ["1", "2", "4", "8"]


def test_a_sweep_that_turns_round_is_drawn_in_its_order():
    r = [-6, -3, -0.1, 3, 6, 3, 0, -3, -6]
    result = odec.parse("param r = 0\nstate x = 0\nx' = r + x - x^3").solve(
        duration=50, sweep={"r": r}, carry="r"
    )
    rising, falling = drawn(result)[0].lines
    assert (rising.get_label(), falling.get_label()) == ("rising", "falling")
    assert rising.get_ydata()[2] < -1
    assert falling.get_ydata()[2] == pytest.approx(1)


def test_a_figure_that_a_notebook_has_shown_is_not_left_to_be_shown_again(monkeypatch):
    figure = WAVE.solve(duration=1).plot()
    figure._repr_mimebundle_()
    assert pyplot.fignum_exists(figure.number)
    monkeypatch.setattr("odec._plot.get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_()
    assert not pyplot.fignum_exists(figure.number)
