"""The README and docs/ do what they say. tests/support/manual.py says how to write a block."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.manual import run_page, tokens

import causaldsl
from causaldsl.discovery.registry import METHODS, SCORES
from causaldsl.estimation.registry import ESTIMATORS
from causaldsl.independence.registry import TESTS

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def links(page):
    """Each link or image as its address, its title and the text that it starts with."""
    for children in (token.children for token in tokens(page.read_text("utf-8")) if token.children):
        for link, text in zip(children, [*children[1:], children[-1]], strict=True):
            if address := link.attrs.get("href") or link.attrs.get("src"):
                yield urlsplit(address), link.attrs.get("title"), text.content


def anchors(page):
    """The ids that GitHub gives the headings."""
    found = tokens(page.read_text("utf-8"))
    titles = [found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
@pytest.mark.filterwarnings("error::causaldsl.CausalDslWarning")
@pytest.mark.slow
def test_every_block_runs(page, tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    run_page(capfd, page.read_text("utf-8"))


@each_page
def test_every_link_resolves(page):
    for address, _, _ in links(page):
        if not address.scheme:
            target = page.parent / (address.path or page.name)
            assert target.exists(), address.geturl()
            assert not address.fragment or address.fragment in anchors(target), address.geturl()


def test_the_index_lists_every_page():
    listed = {DOCS / address.path for address, _, _ in links(DOCS / "README.md")}
    assert set(PAGES[1:]) - listed == {DOCS / "README.md"}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("guide/discover.md", METHODS),
        ("reference/score-based.md", SCORES),
        ("reference/independence.md", TESTS),
        ("guide/estimate.md", [name for entry in ESTIMATORS for name in entry.names]),
    ],
)
def test_every_method_is_explained(page, names):
    code = set(re.findall(r"`([\w+-]+)[ (`]", (DOCS / page).read_text("utf-8")))
    assert set(names) - code == set()


def test_the_generated_parts_are_up_to_date():
    filled = runpy.run_path(str(DOCS / "tools" / "reference.py"))["filled"]
    texts = {page.name: page.read_text("utf-8") for page in (DOCS / "reference").glob("*.md")}
    stale = [name for name, text in texts.items() if filled(text) != text]
    assert not stale, "run python docs/tools/reference.py"


def test_every_page_that_the_source_names_exists():
    sources = [*ROOT.glob("causaldsl/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    named = {
        page for each in sources for page in re.findall(r"docs/\S+\.md", each.read_text("utf-8"))
    }
    assert {page for page in named if not (ROOT / page).exists()} == set()


@pytest.mark.slow
def test_the_site_builds_and_loads_nothing_from_the_network(tmp_path):
    pytest.importorskip("mkdocs", reason="the extra `docs` is not installed")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    remote = r"""<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)=["']?(?:https?:)?//"""
    remote += r"""|(?:url\(|@import\s*)["']?(?:https?:)?//"""
    for path in [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]:
        assert not re.search(remote, path.read_text("utf-8")), path
    api = (tmp_path / "reference" / "api.html").read_text("utf-8")
    assert [name for name in causaldsl.__all__ if f'id="{name}"' not in api] == []
