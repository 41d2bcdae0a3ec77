import re
import runpy
from pathlib import Path

import pytest


@pytest.fixture
def printed(tmp_path, monkeypatch, capsys):
    def run(name):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(Path(__file__).parents[2] / "examples/python" / name, run_name="__main__")
        return capsys.readouterr().out

    return run


def estimates(text):
    return {name: float(value) for name, value in re.findall(r"(\w+) = ([\d.]+)", text)}


def test_the_fit_with_torch(printed):
    assert printed("fit_with_torch.py").startswith("growth 1.50, death 3.00")


def test_the_multi_start_fit_finds_what_made_the_records(printed):
    found = estimates(printed("multi_start_fit.py"))
    assert [found["CL"], found["V"], found["sigma"]] == pytest.approx([3, 35, 0.17], rel=0.2)
    assert Path("fit.png").exists()


def test_the_posterior_does_too(printed):
    assert estimates(printed("posterior.py")) == pytest.approx({"CL": 3, "V": 35}, rel=0.1)


def test_the_predictive_check_accepts_the_true_model(printed):
    inside, count = map(int, re.match(r"(\d+) of (\d+)", printed("predictive_check.py")).groups())
    assert inside >= 0.8 * count
