"""A program that follows a release's manual still works. The pages come from git's history."""

import inspect
import io
import re
import runpy
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from support.manual import run_page

import causaldsl as cd

pytestmark = pytest.mark.slow

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
RELEASE = "9cc65f5"
SURFACE = runpy.run_path(str(HERE / "surface.py"))
_BY_BOSS = "# method boss, score gaussian-bic, penalty 2.0, restarts 20, seed 0,"
_BY_EXACT = "# method exact, score gaussian-bic, penalty 2.0,"
# What prints otherwise now: the page, what it shows, what is printed, and the changelog's words.
CHANGES = [
    (
        "docs/choosing.md",
        "is the most accurate of the fast methods on 6 continuous columns,",
        "suits 6 columns and 500 rows,",
        "[looks at the table](docs/reference/preparation.md)",
    ),
    (
        "docs/tutorial.md",
        "for active, age, education, exercise, race, sex, …",
        "for Z:",
        "Printed formulas name sets of variables once",
    ),
    *(
        (f"docs/{page}.md", shown, printed, "On up to 12 columns the default is `exact`")
        for page, shown, printed in [
            ("choosing", _BY_BOSS, _BY_EXACT),
            ("choosing", "# boss was chosen", "# exact was chosen"),
            ("discovery", "# boss cpdag", "# exact cpdag"),
            ("tutorial", _BY_BOSS, _BY_EXACT),
        ]
    ),
    ("docs/equations.md", "# undecided", "# not identifiable", "Most `undecided` queries get one"),
    (
        "docs/fitting.md",
        """(p 0.329), CFI 0.995, RMSEA 0.035.
#
#                   estimate  std. error  standardised
# ind60 -> dem60       1.483       0.399         0.447
# dem60 -> dem65       0.837       0.098         0.885""",
        """(p 0.329).
# CFI 0.995, TLI 0.993, RMSEA 0.035 (90% interval 0.000 to 0.092), SRMR 0.044.
#
#                   estimate  std. error       z       p     95% interval  standardised
# ind60 -> dem60       1.483       0.399   3.715  <0.001   0.701 to 2.265         0.447
# dem60 -> dem65       0.837       0.098   8.514  <0.001   0.645 to 1.030         0.885""",
        "`fit`'s text has more columns",
    ),
    (
        "docs/methods/constraint.md",
        "# continuous: all columns",
        "# continuous (inferred): all columns",
        "is now `# continuous (inferred): …`",
    ),
    *(
        ("docs/tutorial.md", shown, printed, "`estimate` takes gaps as missing at random")
        for shown, printed in [
            ("3.50  (95% interval 2.53 to 4.48", "3.59  (95% interval 2.61 to 4.56"),
            ("1,566 used, 63 dropped", "1,629 used (63 with gaps), 0 dropped"),
            ("3.5 (unadjusted 2.54)", "3.59 (unadjusted 2.45)"),
            ("17.4%", "18.0%"),
            ("# 3.5", "# 3.6"),
        ]
    ),
    *(
        ("docs/tutorial.md", shown, printed, "adjust for the valid set of least variance")
        for shown, printed in [
            (
                "0.781  (95% interval 0.575 to 0.987; standard error 0.105)",
                "0.809  (95% interval 0.667 to 0.951; standard error 0.072)",
            ),
            (
                "0.7878, middle 95% from 0.6029 to 1; 0.7811",
                "0.8232, middle 95% from 0.6936 to 0.9739; 0.8088",
            ),
        ]
    ),
]


def git(*arguments):
    """What git prints, or None without git or without the release in this clone."""
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    return None if done.returncode else done.stdout


def pages():
    listing = git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs") or b"README.md"
    return [name for name in listing.decode().split() if name.endswith(".md")]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A folder with the release's README, docs and examples."""
    archive = git("archive", "--format=zip", RELEASE, "README.md", "docs", "examples")
    if archive is None:
        pytest.skip(f"the release {RELEASE} is not in this clone's history")
    folder = tmp_path_factory.mktemp("release")
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return folder


@pytest.fixture(scope="module")
def spans(release):
    found = (SURFACE["code_in"](release / page) for page in pages())
    return sorted({span for own in found for span in own})


@pytest.mark.parametrize("page", pages())
@pytest.mark.filterwarnings("error::causaldsl.CausalDslWarning")
def test_every_block_runs_and_prints_what_it_shows(page, release, tmp_path, monkeypatch, capfd):
    text = (release / page).read_text("utf-8")
    for _, shown, printed, words in (change for change in CHANGES if change[0] == page):
        assert shown in text
        assert words in (ROOT / "CHANGELOG.md").read_text("utf-8")
        text = text.replace(shown, printed)
    shutil.copytree(release / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    run_page(capfd, text)


def test_every_parameter_option_attribute_and_key_is_still_there(release):
    now = SURFACE["surface"](release / "docs")
    lost = {}
    lines = (HERE / RELEASE / "surface.txt").read_text("utf-8").splitlines()
    assert lines
    for line in lines:
        thing, parts = line.split(": ")
        if missing := set(parts.split()) - now.get(thing, set()):
            lost[thing] = sorted(missing)
    assert lost == {}


def test_every_signature_has_its_parameters_in_the_order_shown(spans):
    calls = (re.fullmatch(r"(\w+)\(([\w*, =()]+)\)", span) for span in spans)
    shown = [call for call in calls if call and inspect.isfunction(getattr(cd, call[1], None))]
    checked = 0
    for call in shown:
        parameters = inspect.signature(getattr(cd, call[1])).parameters
        names = [part.split("=")[0] for part in call[2].split(", ") if "*" not in part]
        positional = [part for part in call[2].split(", ") if part.isidentifier()]
        if set(names) <= set(parameters):  # The others are calls, with the reader's own variables.
            assert list(parameters)[: len(positional)] == positional, call[0]
            checked += 1
    assert checked >= 35


def test_every_command_takes_the_options_shown_with_it(spans):
    commands = SURFACE["commands"]()
    usages = [span.removeprefix("causaldsl ").split() for span in spans]
    shown = [words for words in usages if words and words[0] in commands]
    assert {words[0] for words in shown} >= {"identify", "discover", "estimate"}
    for command, *rest in shown:
        options = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(rest)))
        assert options <= commands[command], command
