"""Every result is one document, which every format writes."""

import json
import re
import shutil
import subprocess
from dataclasses import fields
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import typst
from markdown_it import MarkdownIt

import causaldsl as cd
from causaldsl.display import Displayable, Drawable
from causaldsl.limits import limited
from causaldsl.reporting.document import (
    BlockGroup,
    Code,
    Comments,
    Figure,
    Grid,
    Items,
    Markup,
    paragraph,
)
from causaldsl.reporting.plots.canvas import Bar, Caption, Dot, Plot, Polyline
from causaldsl.reporting.render import printer_of
from causaldsl.reporting.writers.registry import PAGE_STYLES, write

X, Z = "<b>x</b> & $5%", r"[z] ``` \end{flushleft} #a_b"
NUMBER = re.compile(r"\d+\.\d+")


def named(text):
    return re.sub(r"\b[xz]\b", lambda found: json.dumps({"x": X, "z": Z}[found[0]]), text)


@pytest.fixture(scope="module")
def results():
    """One result of each class, with names that are markup in some format."""
    z, w, noise, coin = np.random.default_rng(0).normal(size=(4, 200))
    x = (z / 2 + coin > 0).astype(int)
    rows = pd.DataFrame({X: x, Z: z, "w": w, "y": 2 * x + z + w + noise})
    model = cd.parse(named("z -> x, y; x, w -> y; query E[y | do(x = 1)] - E[y | do(x = 0)]"))
    equations = cd.parse(named("x ~ Bernoulli(0.25); y := 1.5*x + Normal(0, 1)"))
    verdict = cd.identify(model)
    return [
        model,
        model.graph,
        verdict,
        cd.identify(cd.parse("time t; a[t-1] -> b[t]; a[t-1] <-> b[t]"), "P(b[t] | do(a[t-1]))"),
        cd.identify(cd.parse("graph cyclic; a -> b -> a"), "P(b | do(a))"),
        cd.verify(model, verdict),
        cd.implications(model),
        cd.project(model, "pag"),
        cd.compare(model, cd.parse(named("z -> x -> y; w -> y"))),
        cd.separated(model, X, "w", "y"),
        cd.is_ancestral(model),
        cd.adjust(model, X, "y"),
        cd.is_adjustment_set(model, X, "y", []),
        cd.compute(equations, named("E[y | do(x)]")),
        cd.counterfactual(equations, {X: 1, "y": 2.25}, {X: 0}),
        cd.independence_test(rows, Z, "w"),
        cd.falsify(model, rows),
        cd.fit(model, rows, linear=True, modifications=True),
        cd.estimate(model, rows, learner="linear"),
        cd.discover(rows[[Z, "w", "y"]], "pc"),
    ]


def subclasses(kind):
    return {each for sub in kind.__subclasses__() for each in (sub, *subclasses(sub))}


def test_the_sample_has_every_class_of_result(results):
    for name in cd.__all__:
        getattr(cd, name)
    ours = {each for each in subclasses(Displayable) if each.__module__.startswith("causaldsl.")}
    assert ours - {Drawable, cd.Report} == set(map(type, results))


def test_a_printer_goes_by_the_class_and_not_by_its_name():
    verdict = cd.is_ancestral(cd.parse("x -> y"))

    class Renamed(type(verdict)):
        pass

    assert str(Renamed(*(getattr(verdict, each.name) for each in fields(verdict)))) == str(verdict)
    with pytest.raises(TypeError, match="no printer"):
        printer_of(type("Verdict", (Displayable,), {}))


def test_only_the_text_of_a_model_is_offered_as_scm(results):
    for result in results:
        if isinstance(result, cd.Model | cd.Graph | cd.Fit | cd.Discovery):
            assert cd.parse(result.render("scm")).graph.nodes
        else:
            with pytest.raises(cd.UsageError, match="format 'scm'"):
                result.render("scm")


@pytest.mark.parametrize("style", PAGE_STYLES)
def test_a_page_has_every_number_that_a_terminal_shows(results, style):
    for result in results:
        page = result.render(style).replace("\\.", ".")
        assert set(NUMBER.findall(str(result))) <= set(NUMBER.findall(page))


@pytest.mark.parametrize("style", ["html", "markdown"])
def test_names_stay_text_in_every_result(results, style):
    for result in results:
        page = result.render(style)
        if style == "markdown":
            page = MarkdownIt().enable("table").render(page)
        root = ElementTree.fromstring("<div>" + re.sub("<(w?br)>", r"<\1/>", page) + "</div>")
        assert not {"b", "a", "em", "h1"} & {each.tag for each in root.iter()}


def test_every_result_and_a_report_compile_as_typst(results):
    report = cd.report(results[0], title=Z)
    source = "\n".join(result.render("typst") for result in [*results, report])
    _, warnings = typst.compile_with_warnings(source.encode())
    assert [each.message for each in warnings] == []


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_result_compiles_as_latex(results, tmp_path):
    packages = r"\usepackage{amsmath, amssymb, array, booktabs, longtable, tikz}"
    body = "\n".join(result.render("latex") for result in results)
    assert "[U+" not in body
    source = rf"\documentclass{{article}}{packages}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "a.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]


def test_a_terminal_aligns_indents_and_comments():
    table = Grid(["", "", "p"], [["a", "", "0.5"], ["long", "", "12.25"]])
    comments = Comments([paragraph("one\ntwo"), BlockGroup([table], indent=2)])
    assert write([comments, BlockGroup([]), Code("a -> b\n")], "text").split("\n") == [
        r"# one\ntwo",
        "#",
        "#             p",
        "#   a       0.5",
        "#   long  12.25",
        "",
        "a -> b",
        "",
    ]


def test_only_markup_goes_unescaped():
    assert write([paragraph("<i>", Markup("<i>"))], "html") == "<p>&lt;i&gt; <i></p>\n"


def test_a_page_cuts_a_list_only_where_a_command_gives_the_rest():
    whole, cut = Items(["a", "b", "c"]), Items(["a", "b", "c"], command="more")
    with limited(report_entries=2):
        assert write([whole], "markdown") == "- a\n- b\n- c\n"
        assert write([cut], "text") == "  a\n  b\n  c\n"
        assert write([cut], "markdown").split("\n\n") == [
            "- a\n- b",
            "These are the first 2 of 3; more gives them all.\n",
        ]


def test_a_plot_has_the_same_marks_as_svg_and_as_tikz():
    marks = [
        Bar(1.5, 2.5, 3.5, 4.5, "#000000"),
        Polyline([(5.5, 6.5), (7.5, 8.5), (9.5, 10.5)]),
        Dot(11.5, 12.5, 13.5, "#000000"),
        Caption(14.5, 15.5, X),
    ]
    plot = Plot("Title", "Caption", 50, marks)
    expected = [f"{number}.5" for number in range(1, 16)]
    assert NUMBER.findall(plot.svg)[-15:] == NUMBER.findall(plot.tikz)[-15:] == expected
    assert X in ElementTree.fromstring(plot.svg).itertext()
    assert plot.svg in write([Figure("name", plot, plot.caption)], "html")


def test_a_users_test_prints_only_what_it_reports():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["a", "b", "c"])
    single = str(cd.independence_test(rows, "a", "b", test=lambda x, y, z: 0.25))
    several = str(cd.falsify(cd.parse("a -> b -> c"), rows, test=lambda x, y, z: 0.25))
    assert "0.25" in single
    assert "0.25" in several
    assert not re.search("None|statistic|size", single + several)
