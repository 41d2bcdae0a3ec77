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
