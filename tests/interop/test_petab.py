"""A problem with a closed form: x' = u - k*x, from x = 1."""

import numpy as np
import pytest
from scipy import stats

import odec

SBML = """<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"><model id="turnover">
<listOfParameters>
<parameter id="x" value="1" constant="false"/>
<parameter id="u" value="0" constant="true"/>
<parameter id="k" value="1" constant="true"/>
</listOfParameters>
<listOfRules><rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML">
<apply><minus/><ci>u</ci><apply><times/><ci>k</ci><ci>x</ci></apply></apply>
</math></rateRule></listOfRules>
</model></sbml>
"""
TABLES = {
    "parameter": """parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate
k|log10|0.01|100|0.5|1
dose|lin|0|10|2|1
scale|log|0.1|10|3|1
spread|lin|0|1|0.2|0""",
    "condition": """conditionId|u|x
rest|1|
dosed|dose|
washed|0|dose""",
    "observable": """observableId|observableFormula|noiseFormula|observableTransformation|noiseDistribution
a|observableParameter1_a*x + piecewise(0, time < 5, 1)|noiseParameter1_a|lin|normal
b|x^2|spread|log10|laplace""",
    "measurement": "observableId|preequilibrationConditionId|simulationConditionId|time|measurement|"
    """observableParameters|noiseParameters
a||dosed|2|8|scale|0.5
a||dosed|2|9|scale|0.7
b||washed|1|1.3||
a|rest|dosed|1|3|1|spread
a|rest|washed|6|1|1|0.1
b||dosed|inf|15||""",
}
YAML = """format_version: 1
parameter_file: parameter.tsv
problems:
- sbml_files: [model.xml]
  condition_files: [condition.tsv]
  observable_files: [observable.tsv]
  measurement_files: [measurement.tsv]
"""


def write(folder, **changed):
    for name, text in {**TABLES, **changed}.items():
        (folder / f"{name}.tsv").write_text(text.replace("|", "\t") + "\n")
    (folder / "model.xml").write_text(SBML)
    (folder / "problem.yaml").write_text(YAML)
    return folder / "problem.yaml"


def simulated(scaled):
    k, dose, scale = 10 ** scaled[0], scaled[1], np.exp(scaled[2])

    def x(start, u, t):
        return u / k + (start - u / k) * np.exp(-k * t)

    first = scale * x(1, dose, 2)
    return [first, first, x(dose, 0, 1) ** 2, x(1 / k, dose, 1), x(dose, 0, 6) + 1, (dose / k) ** 2]


def objective(scaled):
    y, logged = np.array(simulated(scaled)), np.array([1.3, 15])
    normal = stats.norm.logpdf([8, 9, 3, 1], y[[0, 1, 3, 4]], [0.5, 0.7, 0.2, 0.1])
    laplace = stats.laplace.logpdf(np.log10(logged), np.log10(y[[2, 5]]), 0.2) - np.log(logged * np.log(10))
    return -normal.sum() - laplace.sum()


def test_the_objective_its_gradient_and_the_simulations(tmp_path):
    problem = odec.petab(write(tmp_path))
    assert problem.names == ["k", "dose", "scale"]
    assert problem.nominal == pytest.approx([np.log10(0.5), 2, np.log(3)])
    assert problem.bounds[:2].tolist() == [[-2, 2], [0, 10]]
    starts = problem.nominal + [[0, 0, 0], [0.2, -0.5, 0.1]]
    values, gradients = problem.objective(starts)
    for start, value, gradient in zip(starts, values, gradients, strict=True):
        assert value == pytest.approx(objective(start), rel=1e-6)
        differences = [(objective(start + h) - objective(start - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
        assert gradient == pytest.approx(differences, rel=1e-5)
    assert problem.simulate(starts[1]) == pytest.approx(simulated(starts[1]), rel=1e-6)
    with pytest.warns(odec.RunsFailed):
        assert problem.value([0, np.nan, 0]) == np.inf


@pytest.mark.parametrize(
    ("table", "old", "new", "message"),
    [
        ("condition", "washed|0|dose", "washed|0|dosis", "`washed` uses `dosis`"),
        ("condition", "washed", "rinsed", "the condition `washed`, which the table lacks"),
        ("observable", "x^2", "z^2", "uses `z`, which neither"),
        ("measurement", "1|1.3", "1|0", "measurement 3: 0.0 is no value that `b` can have"),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, table, old, new, message):
    with pytest.raises(odec.Error, match=message):
        odec.petab(write(tmp_path, **{table: TABLES[table].replace(old, new)}))
