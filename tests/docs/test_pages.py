"""Runs the examples of each page in their order, in a scratch folder that looks like a built checkout.

A fence without a language holds a model, which later examples can use if its first line is `# NAME.ode`.
A `text` fence is not run.
"""

import importlib.util
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT, BUILD = Path(__file__).parents[2], Path(os.environ["ODEC_BUILD_DIR"])
PAGES = [
    page for folder in (".", "bench", "docs", "examples") for page in sorted((ROOT / folder).glob("*.md"))
]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CODE = re.compile(rf"{FENCE.pattern}|`[^`\n]*`", FENCE.flags)

# So that a command takes a moment, on one machine without a GPU.
SCALED_DOWN = {
    r"--runs \S+": "--runs 2000",
    r"(space\([^,]+,[^,]+),\d{4,}\)": r"\1,100)",
    r"(srun|\S*mpirun -n \d+) \S*oderun-mpi": "oderun",
    r"--device gpu": "--device cpu",
}


def run(*command):
    environment = {**os.environ, "PATH": f"{BUILD}/bin:{os.environ['PATH']}", "SCRATCH": os.getcwd()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stderr}"


def check_model(text, _):
    named = re.match(r"# (\w+\.ode)\n", text)
    file = Path(named[1] if named else "unnamed.ode")
    file.write_text(text)
    run("odec", file, "--check")


def run_shell(text, _):
    for command in re.findall(r"\./dev (\w+)", text):
        assert re.search(rf"^  {command}\b", (ROOT / "dev").read_text(), re.MULTILINE), command
    for pattern, smaller in {**SCALED_DOWN, r".*\./dev .*": ""}.items():
        text = re.sub(pattern, smaller, text)
    run("bash", "-euo", "pipefail", "-c", text)


def run_python(text, names):
    if "import torch" not in text or importlib.util.find_spec("torch"):
        exec(text, names)


def run_cpp(text, _):
    """As the body of `main`, beside the program of the host stub's example."""
    run("odec", "examples/host_stub/pendulum.ode", "-o", "pendulum.out", "--method", "tsit5")
    includes = re.compile(r"^#include .*\n", re.MULTILINE)
    Path("main.cpp").write_text(
        f"{''.join(includes.findall(text))}int main() {{\n{includes.sub('', text)}}}\n"
    )
    flags = [
        "-std=c++20",
        f"-I{ROOT}/runtime/include",
        "-Ipendulum.out",
        '-DODEC_PROGRAM_pendulum="pendulum.out"',
    ]
    run(os.environ["ODEC_CXX"], *flags, "main.cpp", f"-L{BUILD}/lib", "-lodec", f"-Wl,-rpath,{BUILD}/lib")
    run("./a.out")


def check_cmake(text, _):
    built = {line.strip() for line in (ROOT / "examples/host_stub/CMakeLists.txt").read_text().splitlines()}
    assert {line.partition("#")[0].strip() for line in text.splitlines()} <= built


RUNNERS = {"": check_model, "sh": run_shell, "python": run_python, "cpp": run_cpp, "cmake": check_cmake}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, target in {
        "examples": ROOT / "examples",
        "bench": ROOT / "bench",
        "build": BUILD,
        "cell.cellml": Path(__file__).with_name("cell.cellml"),
        "weights.csv": Path(__file__).with_name("weights.csv"),
    }.items():
        Path(name).symlink_to(target)
    names = {}
    for language, text in FENCE.findall(page.read_text()):
        if language != "text":
            RUNNERS[language](text, names)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", CODE.sub("", page.read_text())):
            file = page.parent / target if target else page
            assert file.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    page,
                    anchor,
                )


@pytest.mark.parametrize("program", ["oderun", "odec"])
def test_every_flag_is_documented(program):
    flag = re.compile(r"--[a-z][a-z-]+")
    listed = set(flag.findall(subprocess.check_output([BUILD / "bin" / program, "--help"], text=True)))
    assert len(listed) > 10
    assert listed - set(flag.findall((ROOT / "docs/commands.md").read_text())) <= {"--version"}
