import csv
import io
import math
import random

import pytest

RELAXATION = "param a = 2, k = 0.5, u = 1\nstate x = 0\nx' = a - k*x + u\n"


def rows(cli, line, table="final"):
    return list(csv.DictReader(io.StringIO(cli.run(f"{line} --print {table} --device cpu").stdout)))


def test_a_rest_point_is_stored_and_continued(cli):
    (cli.folder / "m.ode").write_text(RELAXATION)
    assert rows(cli, "m.ode --duration inf -o rest")[0]["t"] == "inf"
    [row] = rows(cli, "m.ode --duration 1 --continue-from rest --set u=0")
    assert (float(row["t"]), float(row["x"])) == pytest.approx((1, 4 + 2 * math.exp(-0.5)))


def test_a_program_folder_holds_all_passes(cli):
    (cli.folder / "m.ode").write_text(RELAXATION)
    flags = "--warmup inf --warmup-set u=0 --sensitivity a,u --gradient x --gradient-mode reverse"
    cli.run(f"m.ode {flags} --target cpu -o program", program="odec")
    [row] = rows(cli, "program --duration 1")
    assert (float(row["d(x)/d(a)"]), float(row["d(x)/d(u)"])) == pytest.approx((2, 2 - 2 * math.exp(-0.5)))
    assert "compiled with --warmup 'inf'" in cli.run("program --duration 1 --warmup 3", 2).stderr


@pytest.mark.parametrize(
    ("more", "flags", "message"),
    [
        ("", "--duration 1 --warmup-set u=0", "needs a warm-up"),
        ("", "--duration 1 --warmup 1 --warmup-set u=x", "only parameters and constants"),
        ("e = 2*x", "--duration 1 --warmup 1 --warmup-set e=0", "no parameter, input or state"),
        ("", "--duration 1 --warmup periodic(0)", "period must be positive"),
        ("", "--duration periodic(1)", "is a --warmup"),
        ("", "--duration inf --warmup 1", "must be inf or periodic"),
        ("", "--duration inf --save-every 1", "only final values"),
        ("", "--duration inf --summary max(x)", "no summaries"),
        ("noise W\nstate y = 0\ny' = W", "--duration inf", "with noise"),
        ("state y = 1\ny' = -y(t - 1)", "--duration 1 --warmup inf", "with delays"),
        ("", "--duration 1 --gradient x", "add --sensitivity"),
        ("", "--duration 1 --sensitivity a --gradient y", "no summary or final value `y`"),
        ("", "--duration 1 --sensitivity a --summary n=count(x>1) --gradient n", "has no derivative"),
        (
            "summary m = max(x)",
            "--duration 1 --sensitivity a --gradient m --gradient-mode reverse",
            "cannot do",
        ),
    ],
)
def test_what_cannot_be_done_is_named(cli, more, flags, message):
    (cli.folder / "m.ode").write_text(RELAXATION + more)
    assert message in cli.run(f"m.ode {flags}", 2).stderr


def random_network(dice, size):
    """Saturable conversions between species, a refill that a level sets off, and noisy readings."""
    pairs = [(i, (i + 1) % size) for i in range(size)] + [dice.sample(range(size), 2) for _ in range(size)]
    speeds = [dice.uniform(0.5, 2) * dice.choice([1, 1, 1, 30]) for _ in pairs]
    lines = [f"param k{r} = {speed}" for r, speed in enumerate(speeds)]
    lines += [f"flux{r} = k{r}*x{i}/(1 + x{j}^2)" for r, (i, j) in enumerate(pairs)]
    for n in range(size):
        terms = [f"{'-' if i == n else '+'} flux{r}" for r, (i, j) in enumerate(pairs) if n in (i, j)]
        lines += [f"state x{n} = {dice.uniform(0.2, 1)}", f"x{n}' = -leak*x{n} {' '.join(terms)}"]
    lines += [
        "param leak = 0.4, refill = 1.5, sd = 0.3",
        "when x0 + x1 + x2 < 0.6 { x0 = x0 + refill*(1 + x1) }",
        "observe y ~ normal(x1 + x2, sd)",
        "summary misfit = integral((x2 - 0.1)^2) - loglik/10",
    ]
    return "\n".join(lines), {f"k{r}": speed for r, speed in enumerate(speeds)} | {"refill": 1.5, "sd": 0.3}


@pytest.mark.parametrize("seed", range(3))
def test_reverse_mode_agrees_with_forward_mode_and_with_differences(cli, seed):
    dice = random.Random(seed)
    model, values = random_network(dice, 3)
    (cli.folder / "m.ode").write_text(model)
    readings = "".join(f"{dice.uniform(0, 6)},{dice.random()}\n" for _ in range(5))
    (cli.folder / "data.csv").write_text("t,y\n0,1\n3,0.5\n6,0.2\n" + readings)
    (cli.folder / "doses.csv").write_text("t,state,amount,duration\n1,x1,0.3,0.5\n3,x2,0.2,0\n")
    job = (
        "m.ode --duration 6 --observe data.csv --doses doses.csv "
        + ["", "--method rodas5p", "--method bdf"][seed % 3]
    )
    job += " --rtol 1e-9" + (" --warmup inf --warmup-set leak=0" if seed % 2 else "")

    nudge = 1e-4
    nudged = [{**values, name: values[name] * (1 + sign * nudge)} for name in values for sign in (1, -1)]
    table = [list(values), *(map(str, each.values()) for each in nudged)]
    (cli.folder / "nudged.csv").write_text("".join(",".join(line) + "\n" for line in table))
    misfits = [float(row["misfit"]) for row in rows(cli, f"{job} --table nudged.csv", "summaries")]
    differences = [(up - down) / (2 * nudge) for up, down in zip(misfits[::2], misfits[1::2], strict=True)]

    for mode in ("forward", "reverse"):
        flags = f"--sensitivity {','.join(values)} --gradient misfit --gradient-mode {mode}"
        [row] = rows(cli, f"{job} {flags}", "summaries")
        gradient = [value * float(row[f"d(misfit)/d({name})"]) for name, value in values.items()]
        assert gradient == pytest.approx(differences, abs=1e-4 * max(map(abs, differences))), mode


def test_a_gradient_does_not_depend_on_its_neighbours_or_on_checkpoints(cli):
    job = "model.ode --duration 400 --sensitivity mu --gradient x --gradient-mode reverse --method tsit5"
    together, [alone] = rows(cli, f"{job} --sweep mu=0.01,1,9"), rows(cli, f"{job} --sweep mu=0.01")
    assert int(together[2]["steps"]) > 2 * int(alone["steps"])
    assert together[0] == alone
