import numpy as np
import pytest

import odec

MATRIX = np.array([[1.5, -2.0, 0.25], [4.0, 5.0, 6.0]])
COPY = 'param w = load("{}")\nstate x = w\nx\' = 0'


def loaded(folder, name):
    (folder / "model.ode").write_text(COPY.format(name))
    return odec.load(folder / "model.ode").solve(duration=0).final["x"][..., 0]


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,0.25\n4,5,6",
        "\ufeff1.5, -2, 0.25,\r\n4, 5, 6,\r\n\r\n",
        "1,5;-2;0,25\n4;5;6\n",
        "# weights\n  1.5e0\t-2  0.25\n4 5 6\n",
        "a,b,c\n1.5,-2,0.25\n4,5,6\n",
        ",0,1,2\n0,1.5,-2,0.25\n1,4,5,6\n",
        '"a" "b" "c"\n"1" 1.5 -2 0.25\n"2" 4 5 6\n',
        "region,a,b,c\nV1,1.5,-2,0.25\nV2,4,5,6\n",
    ],
)
def test_a_matrix_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "w.csv").write_text(text, newline="")
    np.testing.assert_array_equal(loaded(tmp_path, "w.csv"), MATRIX)


def test_a_changed_numpy_file_is_read_again_in_either_order(tmp_path):
    for array in (np.asfortranarray(MATRIX, np.float32), 2 * MATRIX):
        np.save(tmp_path / "w.npy", array)
        np.testing.assert_array_equal(loaded(tmp_path, "w.npy"), array)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3\n", r"w\.csv:2: this row's length is 1, but that of line 1 is 2"),
        (",0.5\n3,4\n", r"w\.csv:1: the first cell is not a number"),
        ("a,b,c\n1,2,\n3,4,\n", r"w\.csv:2: .* the header's is 3"),
        ("a,1,2\nb,3,4\nTotal,4,6\n", r"w\.csv:3: `Total` may be the sum"),
        ("1,2\n3,four\n", r"w\.csv:2: `four`"),
        ("one,2\n3,4\n", r"w\.csv:1: the first cell is not a number"),
        ("1,2\n3,nan\n", r"w\.csv:2: `nan`"),
        ("0,1,2\n1,1,1\n2,2,2\n3,3,3\n", r"w\.csv:1: .* a header that numbers the columns"),
        ("a,b\n", "has no numbers"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "w.csv").write_text(text)
    with pytest.raises(odec.Error, match=message):
        loaded(tmp_path, "w.csv")


def test_arrays_are_set_for_all_runs_or_for_each_and_keep_their_shape():
    model = odec.parse("param k[0..1, 0..2] = 0\nstate u[1..2, 1..3] = 1\nu' = -k*u")
    starts = np.stack([MATRIX, -3 * MATRIX])
    result = model.solve(duration=1, save_at=[1], set={"k": MATRIX}, table={"u": starts}, rtol=1e-9)
    expected = np.moveaxis(starts * np.exp(-MATRIX), 0, -1)
    np.testing.assert_allclose(result.final["u"], expected, rtol=1e-6)
    np.testing.assert_allclose(result.series["u"][:, :, 0], expected, rtol=1e-6)
    with pytest.raises(odec.Error, match="holds an array of 3 by 2, but `k` is an array of 2 by 3"):
        model.solve(duration=1, set={"k": MATRIX.T})


def test_a_large_matrix_is_replaced_and_a_continuation_asks_for_it_again(tmp_path):
    model = odec.parse(
        "const N = 2\nparam w[1..N, 1..N] = 0\nstate x[i in 1..N] = i, y[1..N] = 0\nx' = 0\ny' = w @ x"
    )
    x = np.arange(1, 111)
    solver = model.compile(duration=1, method="tsit5", vary=None, set={"N": 110})
    for seed in (0, 1):
        weights = np.random.default_rng(seed).random((110, 110))
        result = solver.solve(set={"w": weights}, output=tmp_path / str(seed))
        np.testing.assert_allclose(result.final["y"][:, 0], weights @ x)
    with pytest.raises(odec.Error, match="solved with another `w`"):
        model.solve(duration=1, continue_from=tmp_path / "1")
    result = solver.solve(set={"w": 2 * weights}, continue_from=tmp_path / "1")
    np.testing.assert_allclose(result.final["y"][:, 0], 3 * weights @ x)
