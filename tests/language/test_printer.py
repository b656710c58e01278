import random
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from support.models import models, names

from causaldsl.graphs.graph import Graph
from causaldsl.language.analysis import parse_model
from causaldsl.language.compiler import parse_query
from causaldsl.language.formula_printer import print_formula
from causaldsl.language.printer import print_graph, print_model, print_query

EVERYTHING = Path(__file__).with_name("everything.scm").read_text(encoding="utf-8")


@pytest.mark.slow
@settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(models())
def test_a_printed_model_reads_back_in_any_order_of_statements(model):
    text = print_model(model)
    read = parse_model(text, "printed")
    assert read == model
    assert hash(read) == hash(model)
    assert read.graph.nodes == model.graph.nodes
    statements = text.replace("\n    ", ";").replace("\n}", "}").replace(",;", ",").split("\n")
    random.Random(0).shuffle(statements)
    assert parse_model("\n".join(statements), "shuffled") == model
    for query in model.queries:
        assert parse_query(model, print_query(query)).formula == query.formula


@settings(max_examples=200, derandomize=True, deadline=None)
@given(names)
@example("o")
def test_any_name_survives_beside_a_circle_mark(name):
    graph = Graph("pag", [name, "other", "alone"], [(name, "o-o", "other")])
    read = parse_model(print_graph(graph), "printed").graph
    assert (read, read.nodes) == (graph, graph.nodes)


def test_every_form_reads_back():
    model = parse_model(EVERYTHING, "everything")
    assert parse_model(model.to_scm(), "printed") == model


def test_the_empty_graph_reads_back():
    graph = Graph("cpdag", [], [])
    assert parse_model(print_graph(graph), "printed").graph == graph


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - c)",
        "(a^b)^c",
        "a^b^c",
        "-a^2",
        "(-2)^a",
        "a^-b",
        "(a or b) and not c",
        "(a < b) * c",
    ],
)
def test_only_needed_brackets_are_printed(text):
    (equation,) = parse_model(f"y := (({text}))", "text").mechanisms
    assert print_formula(equation.formula) == text


def test_variables_can_be_printed_under_other_names():
    (query,) = parse_model("discrete x {on, off}; x -> y; query E[y | do(x = on)]", "text").queries
    assert print_formula(query.formula, str.upper) == "E[Y | do(X = on)]"
