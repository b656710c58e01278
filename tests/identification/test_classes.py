import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.classes import diagrams_of, problem
from support.worlds import World

import causaldsl as cd


def class_problem(kind, seed):
    graph, x, y, candidates = problem(kind, seed)
    rng, others = random.Random(seed), sorted(candidates[-1])
    rng.shuffle(others)
    outcomes = [*y, *others[: seed % 4 == 0]]
    behind = [*others[1 : 1 + (seed % 3 == 0)], f"do({', '.join(sorted(x))})"]
    return graph, f"P({', '.join(outcomes)} | {', '.join(behind)})"


def members_agree(diagrams, query):
    """Whether one formula is right in all of the diagrams."""
    first = cd.identify(diagrams[0], query)
    return first.identified and all(
        World(diagram).gap(first.query, first.estimand) < 1e-10 for diagram in diagrams
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cpdag", "pdag", "mag", "pag"])
@settings(max_examples=50, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10**9))
def test_an_effect_is_identified_exactly_where_all_diagrams_agree(kind, seed):
    graph, query = class_problem(kind, seed)
    if kind == "pag" and len(graph.edges) > 6:
        return
    result, diagrams = cd.identify(graph, query), diagrams_of(graph)
    if result.identified:
        assert all(World(d).gap(result.query, result.estimand) < 1e-10 for d in diagrams)
        assert cd.verify(graph, result.to_dict()).checked
    elif result.status == "not identifiable":
        assert not members_agree(diagrams, query)
    else:
        assert kind == "mag"


SEQUENTIAL = "graph pag; i, j o-> a; a -> z -> b -> y; a, z -> y; k o-> b"


def test_an_effect_in_a_pag_without_an_adjustment_set():
    model = cd.parse(SEQUENTIAL)
    assert not list(cd.adjustment_sets(model, ["a", "b"], "y"))
    result = cd.identify(model, "P(y | do(a, b))")
    assert str(result.estimand) == "Σ_z P(y | a, b, z) P(z | a)"


def test_a_derivation_in_one_diagram_does_not_serve_a_class_that_disagrees():
    saved = cd.identify(cd.parse("x -> y"), "P(y | do(x))").to_dict()
    saved["member"] = {"nodes": ["x", "y"], "edges": [["x", "->", "y"]]}
    with pytest.raises(cd.ProofError, match="do not agree"):
        cd.verify(cd.parse("graph cpdag; x -- y"), saved)


@pytest.mark.parametrize("kind", ["cpdag", "pdag"])
@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("P(y[x = 1] = 1 | x = 0)", "identified"),
        ("P(y | do(copy))", "identified"),
        ("P(y[x = 1] = 1, y[x = 0] = 0)", "not identifiable"),
    ],
)
def test_a_class_with_one_member_is_that_diagram(kind, query, status):
    text = "binary a, b, x, y; a, b -> x; x -> y; intervention copy { x := a }"
    one_member, diagram = cd.parse(f"graph {kind}; {text}"), cd.parse(text)
    saved = cd.identify(one_member, query).to_dict()
    assert saved["status"] == status
    assert saved == cd.identify(diagram, query).to_dict()
    assert cd.verify(one_member, saved).checked
    other = cd.parse(f"graph pdag; {text.replace('x -> y', 'y -> x')}")
    with pytest.raises(cd.ProofError):
        cd.verify(other, saved)
