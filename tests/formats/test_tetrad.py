"""Tetrad's graphs, knowledge and matrices, as its loaders read them."""

import pytest

from causaldsl import ModelError, parse
from causaldsl.api.models import load_bytes
from causaldsl.formats.exchange import read_as


def read(text):
    return load_bytes(text.encode(), "saved.txt")


def graph(edges, nodes="a;b;c"):
    return read(f"Graph Nodes:\n{nodes}\n\nGraph Edges:\n{edges}\n")


@pytest.mark.parametrize(
    ("edges", "meaning"),
    [
        ("1. a --> b [a --> b]:0.9;[no edge]:0.1;[edge]:0.9\n2. a ... c [no edge]:0.9", "a -> b"),
        ("1. a .-. c [no edge]:0.6;[a --> c]:0.4;\n2. b <-- a", "a -> b"),
        ("1.a --> b\n2) b --> c", "a -> b -> c"),
        ("a --- b\nb --- c\n\nUnderline triples:\n<a, b, c>", "graph cpdag; a -- b -- c"),
        ("a --> b\n\nAmbiguous triples (i.e. none):\n\nGraph Attributes:\nBIC: -3.5", "a -> b"),
        # With knowledge, FCI leaves no circle, but a hidden cause is still possible.
        ("1. a --> b pd pl", "graph pmg; a -> b"),
        ("1. a --> b [a --> b pd pl]:1.0;[edge]:1.0 pd pl", "graph pmg; a -> b"),
    ],
)
def test_a_graph_is_read_as_tetrad_reads_it(edges, meaning):
    assert graph(edges) == parse(f"observed a, b, c; {meaning}")


def test_nodes_are_parted_by_either_mark_unless_an_edge_keeps_them_together():
    assert graph("a --> c", "a;b,c").graph.nodes == ("a", "b", "c")
    assert graph("1. pay, net --> 1. try", "pay, net;1. try") == parse('"pay, net" -> "1. try"')


def test_a_node_that_only_an_edge_names_is_added_with_a_warning():
    model = graph("a --> weight", "a")
    assert model == parse("a -> weight")
    assert "added" in model.warnings[0].message


def test_a_report_above_the_graph_is_passed_over():
    report = "=====\nFGES (Mon, 1 May)\n=====\nDataset\n-----\nfile: rows.txt\n\n"
    assert read(f"{report}Graph Nodes:\na;b\n\nGraph Edges:\n1. a --> b") == parse("a -> b")


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("a --- b\nb --- c\n\nAmbiguous triples (i.e. …):\n<a, b, c>", "ambiguous triples"),
        ("a --> b\nc --> b\n\nDotted underline triples:\n<a, b, c>", "dotted triples"),
        ("a o-o b\nb o-o c\na o-o c\n\nUnderline triples:\n<a, b, c>", "do not imply"),
        ("a --> b\n\nGraph Nodes:\na;b", "second graph"),
        ("a --> b c", "'b c' is not among"),
    ],
)
def test_what_a_model_cannot_keep_is_refused(edges, message):
    with pytest.raises(ModelError, match=message):
        graph(edges)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ('/knowledge\naddtemporal\n1 "head size" age age\n2 y', 'tiers "head size", age < y'),
        ('forbiddirect\ny "head size"\nrequiredirect\na y', 'forbid y -> "head size"; a -> y'),
        (
            '/knowledge comma\naddtemporal\n0 head size, "a, b"\n1 y\nrequiredirect\nhead size, y',
            'tiers "head size", "a, b" < y; "head size" -> y',
        ),
        (
            "/knowledge\nforbiddengroup\na b\nb c\nrequiredgroup\nc\nd e",
            "forbid a -> b, c; forbid b -> c; c -> d, e",
        ),
        (
            "/knowledge\naddtemporal\n1 a\n2 b\ntierstructure Lab\n1* c d\n2 b",
            "tiers a < b; tiers c, d < b; forbid c -> d; forbid d -> c",
        ),
    ],
)
def test_knowledge_is_read_as_tetrad_reads_it(text, meaning):
    assert read(text) == parse(meaning)


def test_the_bare_headings_that_tetrad_saves_are_no_cause_for_a_warning():
    model = read("/knowledge\naddtemporal\n\nforbiddirect\n\nrequiredirect")
    assert (model.graph.nodes, model.warnings) == ((), ())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("forbiddirect\nhead size y", "double quotes"),
        ('addtemporal\n1 "head size', "not closed"),
        ("requiredgroup\na b", "second line"),
        ("addtemporal\n1 x*", "wildcards"),
    ],
)
def test_doubtful_knowledge_is_refused(text, message):
    with pytest.raises(ModelError, match=message):
        read(f"/knowledge\n{text}")


@pytest.mark.parametrize(
    ("style", "text", "meaning"),
    [
        ("pcalg-cpdag", '"a" "b c" \n"a" 0 0 \n"b c" 1 0 \n', 'a -> "b c"'),
        ("pcalg-pag", '"a" "b" \n"a" 0 2 \n"b" 1 0 \n', "graph pmg; a o-> b"),
        ("pcalg-pag", "\na,b\n0,1\n1,0\n", "graph pag; a o-o b"),
    ],
)
def test_the_matrices_that_tetrad_saves_for_pcalg(style, text, meaning):
    assert read_as(style, text, "amat.txt") == parse(meaning)
