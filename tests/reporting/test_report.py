import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from support.commands import EXAMPLES, run

import causaldsl
from causaldsl.estimation.diagnostics import (
    AdjustmentDiagnostics,
    ArmComparison,
    ArmOverlap,
    ScoreOverlap,
)
from causaldsl.reporting.figure_files import is_stamped, stamped
from causaldsl.reporting.notation.registry import printer_for

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
needs_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

SCRIPT, INPUT, LINK = "<script>alert(1)</script>", r"\input{x} $x$ 5% a_b", '[a](b) | a"b'
LONG = "a_name_that_is_far_too_long_for_the_screen_of_any_telephone"
STUDY = """binary x
z -> x, y; x, w -> y
query ate: E[y | do(x = 1)] - E[y | do(x = 0)]
"""


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def rows():
    z, w, noise, coin = np.random.default_rng(0).normal(size=(4, 300))
    x = (z / 2 + coin > 0).astype(int)
    return pd.DataFrame({"x": x, "z": z, "w": w, "y": 2 * x + z + w + noise})


@pytest.fixture(scope="module")
def awkward(rows):
    names = {"x": SCRIPT, "z": INPUT, "w": LINK, "y": LONG}
    text = re.sub(r"\b[wxyz]\b", lambda found: json.dumps(names[found[0]]), STUDY)
    return causaldsl.report(causaldsl.parse(text), rows.rename(columns=names), title=SCRIPT + INPUT)


def page_of(text, data=None):
    return Tags(causaldsl.report(causaldsl.parse(text), data).render("html"))


def test_each_rule_has_its_own_cut_graph_under_it():
    model = causaldsl.load(EXAMPLES / "smoking.scm")
    folds = re.findall("<details>.*?</details>", causaldsl.report(model).render("html"), re.S)
    steps = [step for step in causaldsl.identify(model).derivation if step.separation]
    assert len(folds) == len(steps) == 5
    for fold, step in zip(folds, steps, strict=True):
        assert causaldsl.draw(model, highlight=step).svg in fold


def test_a_refusal_has_its_hedge_counterexample_bounds_and_remedies():
    page = page_of("binary x, y; x -> y; x <-> y; query P(y | do(x))")
    for words in ("not identifiable", "with a hedge on", "Two positive", "Bounds", "experiment on"):
        assert words in page.text
    assert "details" not in page.tags


def test_queries_in_a_class_of_graphs_are_reported():
    page = page_of("graph cpdag; a -- b; a -> y; c -> y; query P(y | do(a)); query P(b | do(a))")
    assert "is identified" in page.text
    assert "Query 2" in page.text


def test_data_add_the_tests_the_estimate_and_its_plots(rows):
    model = causaldsl.parse(STUDY)
    text = page_of(STUDY, rows).text
    assert f"{causaldsl.estimate(model, rows).estimate:.3f}" in text
    assert all(f"{check.p_value:.3g}" in text for check in causaldsl.falsify(model, rows).checks)
    assert "Overlap for x = 1" in text
    assert "Balance for x = 1" in text


def test_a_query_that_cannot_be_estimated_says_why(rows):
    model = causaldsl.parse(STUDY + "y -> v; query E[v | do(y = 1)]")
    found = causaldsl.report(model, rows)
    assert found.answers[0].estimate.estimate == pytest.approx(2, abs=0.4)
    assert re.search(r"Not estimated: [^\n]*'v'", Tags(found.render("html")).text)
    assert "'v'" in found.to_dict()["queries"][1]["estimate"]["refusal"]


def test_files_that_the_model_names_are_read_and_their_paths_stay_out(tmp_path, rows):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    text = STUDY + 'data P(*) from "rows.csv"; data P(* | do(w)) from "absent.csv"'
    (tmp_path / "study.scm").write_text(text)
    page = causaldsl.report(tmp_path / "study.scm").render("html")
    assert "95% interval" in page
    assert "is not there" in page
    assert str(tmp_path) not in page
    with pytest.raises(causaldsl.FileError, match=r"absent\.csv"):
        causaldsl.report(causaldsl.parse(STUDY), tmp_path / "absent.csv")


def test_long_lists_are_cut_and_say_so():
    names = [f"v{number}" for number in range(16)]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 16)), columns=names)
    page = page_of(f"observed {', '.join(names)}", table)
    assert page.text.count("⊥") == 2 * 100  # Of 120 pairs, in the list and in the table of tests.
    assert "cut short after 100" in page.text
    assert "the first 100 of 120" in page.text


def test_names_stay_text_in_html_and_nothing_is_fetched(awkward):
    page = Tags(awkward.render("html"))
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert all(value.startswith("#") for key, value in page.attributes if key in ("href", "src"))
    assert SCRIPT + INPUT in page.text


def test_names_stay_text_in_markdown(awkward):
    text, figures = awkward.files("markdown", "my (first) report")
    page = Tags(MarkdownIt().enable("table").render(text))
    assert not {"script", "a", "em"} & set(page.tags)
    assert page.tags.count("code") == 1  # The model's text.
    assert {value for key, value in page.attributes if key == "src"} == set(figures)
    assert SCRIPT in page.text


@needs_latex
def test_latex_compiles_with_its_figures(tmp_path, awkward):
    text, figures = awkward.files("latex", "50% done")
    (balance,) = (figure for name, figure in figures.items() if "balance" in name)
    plot = awkward.answers[0].estimate.plots()["balance"]
    assert balance.count(" circle[") == plot.count("<circle") > 0
    for name, content in {"report.tex": text, **figures}.items():
        (tmp_path / name).write_text(content, "utf-8")
    assert "[U+" not in "".join([text, *figures.values()])
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-2000:]


@needs_latex
@pytest.mark.slow
def test_the_example_paper_builds_with_no_overfull_line(tmp_path):
    folder = shutil.copytree(EXAMPLES / "paper", tmp_path / "paper")
    command = ["make", "-B", f"CAUSALDSL='{sys.executable}' -m causaldsl"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    assert "step.tex" in (log := (folder / "paper.log").read_text(errors="replace"))
    assert "Overfull" not in log


@needs_browser
@pytest.mark.slow
def test_the_page_fits_a_phone_and_runs_no_name(tmp_path, awkward):
    # A frame gives the width, since a window cannot be this narrow.
    (tmp_path / "frame.html").write_text(
        """<meta charset="utf-8"><pre></pre><iframe width="360" height="640"></iframe><script>
        const frame = document.querySelector("iframe");
        frame.onload = () => {
          const page = frame.contentDocument, root = page.documentElement;
          page.querySelectorAll("details").forEach(each => each.open = true);
          document.querySelector("pre").textContent = JSON.stringify(
            [root.scrollWidth - root.clientWidth, page.scripts.length, page.title]);
        };
        frame.srcdoc = PAGE;
        </script>""".replace("PAGE", json.dumps(awkward.render("html")).replace("<", r"\u003c"))
    )
    flags = (
        "headless no-sandbox disable-gpu disable-quic no-first-run disable-background-networking "
        "disable-component-update disable-sync dump-dom"
    )
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frame.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert json.loads(unescape(re.search("<pre>(.*?)</pre>", shown)[1])) == [0, 0, SCRIPT + INPUT]


def test_the_command_gives_the_same_bytes_anywhere(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    model = shutil.copy(EXAMPLES / "napkin.scm", tmp_path / "other.scm")
    assert run("report", model, "-o", tmp_path / "r.md").returncode == 0
    text, figures = causaldsl.report(EXAMPLES / "napkin.scm").files("markdown", "r")
    written = {file.name: file.read_text("utf-8") for file in tmp_path.glob("r*")}
    assert written == {"r.md": text, **figures}


def test_a_figure_never_overwrites_an_input(tmp_path):
    model = tmp_path / "r-query1-step1.svg"
    model.write_text("x -> y; query P(y | do(x))")
    done = run("report", f"scm:{model}", "-o", tmp_path / "r.md")
    assert (done.returncode, "is an input" in done.stderr) == (2, True)
    assert [*tmp_path.iterdir()] == [model]
    assert model.read_text().startswith("x -> y")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("document", "figure"),
    [("page.md", "page-scm1.svg"), ("r.md", "r-diagram.svg"), ("r.tex", "r-diagram.tikz")],
)
def test_only_our_own_unedited_figure_is_replaced(tmp_path, document, figure):
    document, figure, model = tmp_path / document, tmp_path / figure, tmp_path / "m.scm"

    def write(text):
        if document.stem == "page":
            document.write_text(f"```scm\n{text}\n```\n")
            return run("expand", document)
        model.write_text(text)
        return run("report", model, "-o", document)

    figure.write_text("USER\n")
    assert "did not write" in write("x -> y").stderr
    assert figure.read_text() == "USER\n"
    figure.write_text(stamped(figure.name, "an earlier drawing"))
    assert write("x -> y").returncode == 0
    assert "earlier" not in (ours := figure.read_text("utf-8"))
    assert is_stamped(figure.name, ours)
    assert not is_stamped(figure.name, ours.replace("x", "z"))


def test_overlap_has_the_digits_that_tell_its_values_apart(awkward):
    edges = (196.2, 196.4, 196.6, 196.8, 197.0)
    overlap = ScoreOverlap("score", edges, (ArmOverlap("x", 4, 4, (196.2, 196.4), (1,) * 4),))
    comparisons = (ArmComparison("x", "y", overlap, ()),)
    details = AdjustmentDiagnostics(covariates=(), comparisons=comparisons)
    result = replace(awkward.answers[0].estimate, details=details)
    assert re.findall(r">(19[\d.]+)<", result.plots()["overlap"]) == [f"{e:g}" for e in edges]
    assert "from 196.2 to 196.4.\n" in result.render("text")


@pytest.mark.parametrize("style", ["html", "markdown", "latex"])
def test_an_estimate_has_the_typeset_query_and_the_symbols(rows, style):
    model = causaldsl.parse('binary x; z -> x, y; x -> y; show x as "t"; query E[y | do(x)]')
    printer = printer_for(model, style)
    text = causaldsl.report(model, rows[["x", "y", "z"]]).render(style)
    opening, table = (
        text.partition("standard error")[0]
        .split("Summary")[-1]
        .rsplit(":\n" if style != "html" else ":</p>", 1)
    )
    assert printer.inline(printer.quantity(model.queries[0].formula)) in opening
    assert printer.inline(printer.symbol("x")) in table
