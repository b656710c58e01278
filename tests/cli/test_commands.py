import json
import subprocess
import sys

import pytest
from support.commands import EXAMPLES, run

import causaldsl as cd

SMOKING = EXAMPLES / "smoking.scm"


def test_identify_then_verify(tmp_path):
    saved = tmp_path / "result.json"
    assert run("identify", SMOKING, "-o", saved).stdout == ""
    assert json.loads(saved.read_text())[0]["status"] == "identified"
    assert "the derivation holds" in run("verify", SMOKING, saved).stdout
    refused = run("verify", "-", saved, stdin=SMOKING.read_text() + "genes -> tar")
    assert refused.returncode == 2
    assert "does not hold" in refused.stderr


def test_check_reads_what_discover_writes():
    found = run("discover", EXAMPLES / "crops.csv", "--method", "pc")
    assert "No errors. CPDAG" in run("check", "-", stdin=found.stdout).stdout


def test_an_effect_in_a_discovered_graph():
    found = run("discover", EXAMPLES / "crops.csv").stdout
    cause, _, effect = next(edge for edge in cd.parse(found).graph.edges if edge[1] == "->")
    answer = run("identify", "-", "-q", f"P({effect} | do({cause}))", stdin=found)
    assert "is identified" in answer.stdout


def test_adjust_lists_and_tests_sets():
    model = EXAMPLES / "training.scm"
    assert json.loads(run("adjust", model, "--format", "json").stdout)[0]["sets"] == [
        ["age", "schooling"]
    ]
    tested = run("adjust", model, "--test", "age, schooling,skills", "--strict")
    assert "skills is a mediator on training -> skills -> earnings" in tested.stdout
    assert tested.returncode == 1


def test_a_negative_answer_fails_only_when_strict():
    assert run("identify", EXAMPLES / "coffee.scm").returncode == 0
    assert run("identify", EXAMPLES / "coffee.scm", "--strict").returncode == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["identify", "absent.scm"], "cannot read absent.scm"),
        (["identify", SMOKING, "-q", "P(cancr | do(smoking))"], "did you mean 'cancer'?"),
        (["identify", SMOKING, "--format", "jsn"], "did you mean 'json'?"),
        (["identify", SMOKING, "-o", "result.xlsx"], "cannot write a .xlsx file"),
        (["identify", SMOKING, "-o", "absent/result.json"], "there is no folder"),
        (["check", "-"], "<stdin>:1:"),
    ],
)
def test_bad_input_ends_in_a_message(arguments, message, tmp_path):
    ended = run(*arguments, stdin="a -> -> b", cwd=tmp_path)
    assert (ended.returncode, ended.stdout) == (2, "")
    assert message in ended.stderr
    assert "Traceback" not in ended.stderr


def test_an_input_is_never_overwritten(tmp_path):
    model, alias = tmp_path / "model.scm", tmp_path / "alias.scm"
    model.write_text("a -> b  # mine")
    alias.symlink_to(model)
    assert "never overwritten" in run("check", model, "-o", alias).stderr
    assert model.read_text() == "a -> b  # mine"


def test_a_failure_leaves_the_old_output(tmp_path):
    output = tmp_path / "out.txt"
    output.write_text("earlier")
    assert run("identify", SMOKING, "-q", "P(", "-o", output).returncode == 2
    assert output.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("arguments", [["--help"], ["identify", str(SMOKING)]])
def test_light_commands_load_no_numerical_library(arguments):
    program = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from causaldsl.cli.main import main; main()"
    )
    ended = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    loaded = set(ended.stderr.split())
    assert ended.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"numba", "numpy", "pandas", "scipy", "sklearn"}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.scm")), ids=lambda path: path.name)
def test_examples_load_without_warnings(path):
    model = cd.load(path)
    assert not model.warnings
    assert all(str(cd.identify(model, query)) for query in model.queries)


def test_every_public_name_loads():
    assert all(callable(getattr(cd, name)) for name in cd.__all__)


@pytest.mark.parametrize("module", ["typer", "causaldsl.ir.model", "numpy"])
def test_ctrl_c_during_an_import_ends_quietly(module):
    program = (
        "import signal, sys\n"
        "def hook(event, arguments):\n"
        f"    if event == 'import' and arguments[0] == {module!r}:\n"
        "        signal.raise_signal(signal.SIGINT)\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.addaudithook(hook)\n"
        "from causaldsl.cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "discover", EXAMPLES / "crops.csv"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (130, "", "")
