"""The commands that read only the graph."""

import json
import subprocess
import sys

from support.commands import EXAMPLES, run

SMOKING = EXAMPLES / "smoking.scm"


def test_a_projection_can_be_piped_into_a_comparison():
    pag = run("project", SMOKING, "--to", "pag").stdout
    result = run("compare", "-", SMOKING, "--format", "json", stdin=pag)
    assert json.loads(result.stdout)["shd"] == 0
    assert run("equivalent", "-", SMOKING, stdin=pag).stdout == "Yes, Markov equivalent.\n"


def test_negative_answers_give_their_reason():
    result = run("separated", SMOKING, "-x", "smoking", "-y", "cancer", "-g", "tar", "--strict")
    assert result.returncode == 1
    assert "smoking <- genes -> cancer" in result.stdout
    result = run("legal", "-", "--as", "ancestral", stdin="a -> b; a <-> b")
    assert result.returncode == 0
    assert result.stdout.startswith("No, not ancestral")


def test_implications_as_json():
    result = json.loads(run("implications", EXAMPLES / "napkin.scm", "--format", "json").stdout)
    assert [each["variable"] for each in result["constraints"]] == ["z"]


def test_no_algebra_or_numerical_library_is_loaded():
    script = (
        "import sys, causaldsl as cd; m = cd.parse('a -> b -> c');"
        "print(cd.project(m, 'pag'), cd.compare(m, m), cd.separated(m, 'a', 'c'));"
        "sys.exit(bool({'sympy', 'numpy', 'scipy', 'numba', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
