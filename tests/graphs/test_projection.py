"""`project`, and the tests of legality and equivalence, against the definitions."""

import random

import pytest
from support import graphs as truth
from support.graphs import graph

import causaldsl as cd
from causaldsl import Graph, UsageError

VERMA = "a -> b -> c -> d; latent u; u -> b, d"


def diagrams(count):
    rng = random.Random(1)
    for _ in range(count):
        yield truth.random_diagram(rng, 7, 0.35, 0.08, rng.randint(0, 2), rng.randint(0, 1))


def test_each_new_edge_shows_the_path_that_put_it_there():
    shown = 0
    for diagram in diagrams(150):
        mag, admg = cd.project(diagram, "mag"), cd.project(diagram, "admg")
        joined = {frozenset(edge[::2]) for edge in diagram.edges}
        assert set(mag.paths) == {e for e in mag.edges if frozenset(e[::2]) not in joined}
        assert set(admg.paths) == set(admg.edges) - set(diagram.edges)
        for (a, _, b), path in mag.paths.items():
            assert truth.steps(path) in list(truth.paths(diagram, a, b))
            colliders, others = truth.inner_nodes(truth.steps(path))
            assert others <= diagram.latent
            assert colliders <= truth.ancestors_of(diagram, {a, b} | diagram.selection)
            shown += 1
        for (a, link, b), path in admg.paths.items():
            assert truth.steps(path) in list(truth.paths(diagram, a, b))
            assert truth.inner_nodes(truth.steps(path))[0] == set()
            assert set(path.nodes[1:-1]) <= diagram.latent
            assert path.links[0].startswith("<") == (link == "<->")
    assert shown > 100


def test_text_reads_back_and_projects_to_itself():
    for diagram in diagrams(25):
        for kind in ("admg", "mag", "pag"):
            projected = cd.project(diagram, kind)
            assert cd.project(cd.parse(projected.to_scm()), kind) == projected


def test_a_cpdag_exists_exactly_where_a_dag_has_the_same_separations():
    cpdags = {truth.separations(c[0]): truth.summary("cpdag", c) for c in truth.dag_classes(4)}
    rng, refused = random.Random(2), 0
    for _ in range(300):
        mag = truth.random_graph(rng, "mag", 4, truth.MAG_LINKS, 0.65)
        if not truth.is_mag(mag):
            continue
        if expected := cpdags.get(truth.separations(mag)):
            assert cd.project(mag, "cpdag") == expected
        else:
            refused += 1
            with pytest.raises(UsageError, match="there is no CPDAG"):
                cd.project(mag, "cpdag")
    assert refused


def test_a_ring_with_selected_children_is_the_undirected_ring():
    model = cd.parse("selection s1, s2, s3, s4; a, b -> s1; b, c -> s2; c, d -> s3; d, a -> s4")
    ring = "a -- b -- c -- d -- a"
    assert cd.project(model, "mag") == graph("mag", ring)
    assert cd.project(model, "pag") == graph("pag", ring)
    assert cd.project(graph("pag", ring), "mag") == graph("mag", ring)


def test_comments_and_json_give_visible_edges_and_paths():
    mag = cd.project(cd.parse(VERMA), "mag")
    assert "a -> d            # inducing path: a -> b <- u -> d\n" in mag.to_scm()
    assert "b -> c            # visible\n" in mag.to_scm()
    path = {"edge": ["b", "->", "d"], "nodes": ["b", "u", "d"], "links": ["<-", "->"]}
    assert path in mag.to_dict()["paths"]


def test_a_name_cannot_break_out_of_a_comment():
    odd = "u\nx -> y"
    diagram = Graph.diagram(["x", "y", odd], [(odd, "->", "x"), (odd, "->", "y")], [odd])
    assert cd.parse(cd.project(diagram, "admg").to_scm()).graph == graph("admg", "x <-> y")


@pytest.mark.parametrize(
    ("source", "to", "message"),
    [
        (graph("cpdag", "a -- b"), "admg", "leaves a -- b open"),
        (graph("pag", "a o-o b"), "mag", "leaves a o-o b open"),
        (graph("mag", "a -> b"), "admg", "has no one ADMG"),
        (graph("admg", "a -> b <-> c <- d"), "cpdag", "force b <-> c"),
        (graph("dag", "a -> b"), "dag", "choose from admg, mag, cpdag, pag"),
        (graph("dag", "a -> b -> a"), "mag", "not a legal DAG: the arrows form a cycle"),
        (Graph("dag", ["a"], [("a", "->", "b")]), "mag", "'b', which is not among its nodes"),
    ],
)
def test_what_is_not_defined_says_why(source, to, message):
    with pytest.raises(UsageError, match=message):
        cd.project(source, to)


def test_knowledge_can_leave_one_member():
    pdag = graph("pdag", "a -> b -- c")
    assert cd.project(pdag, "admg") == graph("dag", "a -> b -> c")
    assert cd.project(pdag, "cpdag") == graph("cpdag", "a -- b -- c")


def test_ancestral_and_maximal_together_make_a_mag():
    rng = random.Random(3)
    for _ in range(300):
        mixed = truth.random_graph(rng, "mag", 5, (*truth.MAG_LINKS, "<->"))
        expected = truth.is_mag(mixed)
        assert bool(cd.is_ancestral(mixed) and cd.is_maximal(mixed)) == expected
        assert bool(cd.is_legal(mixed)) == expected


def test_a_diagram_can_have_either_property_without_the_other():
    bow, kite = cd.parse("a -> b; a <-> b"), cd.parse("a <-> b <-> c <-> d; b -> d; c -> a")
    assert cd.is_maximal(bow)
    assert "no ancestor of b" in cd.is_ancestral(bow).reason
    assert cd.is_ancestral(kite)
    assert "inducing path a <-> b <-> c <-> d" in cd.is_maximal(kite).reason
    assert "must be a -- b" in cd.is_legal(cd.parse("a -> b"), "cpdag").reason


def test_equivalence_crosses_kinds_and_gives_a_reason():
    chain = graph("dag", "a -> b -> c")
    assert cd.markov_equivalent(chain, graph("pag", "a o-o b o-o c"))
    assert "first has a o-o b" in cd.markov_equivalent(chain, graph("dag", "a -> b <- c")).reason
    assert "only the first observes 'c'" in str(cd.markov_equivalent(chain, graph("dag", "a -> b")))
