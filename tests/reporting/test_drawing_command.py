"""The `draw` command."""

import json

import pytest
from support.commands import EXAMPLES
from typer.testing import CliRunner

import causaldsl
from causaldsl.cli.app import app

SMOKING = EXAMPLES / "smoking.scm"


@pytest.fixture
def drawn(tmp_path):
    def run(*arguments, name="g.svg"):
        command = ["draw", *map(str, arguments), "-o", str(tmp_path / name)]
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
        return (tmp_path / name).read_bytes()

    return run


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("g.svg", b"<svg"),
        ("g.PNG", b"\x89PNG"),
        ("g.pdf", b"%PDF"),
        ("g.tex", b"\\"),
        ("g.json", b"{"),
    ],
)
def test_the_extension_sets_the_format(drawn, tmp_path, name, opening):
    causaldsl.draw(SMOKING).save(saved := tmp_path / f"saved-{name}")
    assert drawn(SMOKING, name=name) == saved.read_bytes()
    assert saved.read_bytes().startswith(opening)


def test_options(drawn, tmp_path):
    (rows := tmp_path / "rows.json").write_text(json.dumps({"weights": [["tar", "cancer", 0.25]]}))
    (truth := tmp_path / "truth.scm").write_text("smoking -> tar -> cancer")
    assert b">0.25<" in drawn(SMOKING, "--weights", rows)
    assert b"with arrows out of smoking cut" in drawn(SMOKING, "--step", 1)
    assert b"open path: smoking &lt;- genes" in drawn(
        SMOKING, "-x", "smoking", "-y", "cancer", "-g", "tar"
    )
    assert b">causal path<" in drawn(SMOKING, "--adjust", "tar")
    assert b"only in the" in drawn(SMOKING, "--truth", truth)
    assert b"with a hedge" in drawn(EXAMPLES / "instrument.scm", "--hedge")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--hedge"], "no hedge"),
        (["--step", 0], "no step 0"),
        (["--step", 1, "--hedge"], "one drawing"),
        (["--weights", SMOKING], "not JSON"),
        (["--format", "gif"], "unknown format"),
    ],
)
def test_bad_options(drawn, arguments, message):
    with pytest.raises(causaldsl.CausalDslError, match=message):
        drawn(SMOKING, *arguments)
