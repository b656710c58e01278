import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.worlds import Domains, random_problem

import causaldsl as cd
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.reach import topological_order
from causaldsl.identification.estimands.terms import Goal
from causaldsl.identification.refusals import certificates
from causaldsl.identification.solvers.answer import data_in
from causaldsl.identification.solvers.fusion import polynomial_plan
from causaldsl.identification.solvers.search import DerivationSearch, TermSpace
from causaldsl.ir.sources import Domain, Source
from causaldsl.limits import limited

KINDS = ["surrogate", "transport", "selection", "partial"]


def fusion_problem(kind, seed, sizes=(4, 5)):
    model, query = random_problem(seed, sizes)
    rng, graph = random.Random(seed), model.graph
    observed = frozenset(graph.observed)

    def some(share, among=observed):
        return frozenset(node for node in sorted(among) if rng.random() < share)

    def experiment(domain=None):
        do = some(0.3)
        return Source(observed - do, do=do, domain=domain)

    domains, sources = (), [Source(observed)] * rng.randrange(2)
    if kind == "surrogate":
        sources += [experiment(), experiment()]
    elif kind == "transport":
        domains = tuple(Domain(name, some(0.25) or frozenset([min(observed)])) for name in "ab")
        sources += [experiment("a"), experiment("b"), Source(some(0.5))]
    elif kind == "selection":
        early = [node for node in topological_order(graph) if node in observed][:4]
        edges = [(cause, "->", "s") for cause in rng.sample(early, rng.randint(1, 2))]
        arrows = [edge for edge in graph.edges if edge[1] == "->" or rng.random() < 0.4]
        graph = Graph.diagram([*graph.nodes, "s"], arrows + edges, graph.latent, "s")
        sources = [Source(observed, frozenset("s")), Source(some(rng.choice([0, 0.5])))]
    else:
        sources = []
        for do, seen in ((some(0.15), some(0.2)) for _ in range(4)):
            sources.append(Source(some(0.7) - do - seen, seen - do, do))
    sources = tuple(source for source in sources if source.variables) or (Source(observed),)
    return replace(model, graph=graph, domains=domains, sources=sources), query


def search_in_full(model, goal):
    data = data_in(model, model.graph, goal.variables)
    variables = frozenset(data.calculus.graph.nodes) - model.graph.latent
    return DerivationSearch(TermSpace(data, variables), goal).run(10**9)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10**9))
def test_a_formula_is_true_and_a_refusal_has_no_derivation(kind, seed):
    model, query = fusion_problem(kind, seed)
    result = cd.identify(model, query)
    if result.identified:
        assert Domains(model, seed).gap(result.query, result.estimand, result.proof.lemmas) < 1e-10
        assert cd.verify(model, result.to_dict()).checked
    elif result.status == "not identifiable":
        assert search_in_full(model, Goal.of(result.query.term)) is None


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS[:3])
@limited(derivation_steps=1)
def test_the_polynomial_algorithms_hold_in_larger_graphs(kind):
    results = [cd.identify(*fusion_problem(kind, seed, (10, 11))) for seed in range(60)]
    assert sum(result.identified for result in results) >= 3
    assert kind != "surrogate" or all(result.status != "undecided" for result in results)


def test_masks_give_the_cores_of_the_calculus():
    for seed in range(200):
        model, _ = fusion_problem("transport", seed, (5, 7))
        rng, data = random.Random(seed), data_in(model, model.graph, frozenset(model.graph.nodes))
        needed = frozenset().union(*(source.do for source in data.sources))
        first, *others = (v for v in model.graph.observed if v in needed or rng.random() < 0.9)
        space = TermSpace(data, frozenset([first, *others]))
        roles = {name: rng.randrange(4) for name in others} | {first: 0}
        parts = (frozenset(name for name in roles if roles[name] == role) for role in range(3))
        goal = Goal(*parts, rng.choice(space.domains))
        assert space.goal(space.canonical(space.masks(goal))) == data.calculus.canonical(goal)


def identify(model, query="P(y | do(x))"):
    return cd.identify(cd.parse(model), query)


SELECTED = "latent u; selection s; x, u -> w, y; w -> s"


def test_selected_data_need_side_data():
    assert identify(SELECTED).status == "not identifiable"
    result = identify(f"{SELECTED}; data P(* | s); data P(x, w)")
    assert str(result.estimand) == "Σ_w P(y | s = 1, w, x) P(w | x)"


def test_selection_is_undone_district_by_district_without_a_search():
    model = cd.parse("selection s; a -> b -> x -> y; a -> x; b -> s; a <-> y")
    goal = Goal(frozenset("x"), do=frozenset("ab"))
    assert polynomial_plan(data_in(model, model.graph, goal.variables), goal).size == 1


@pytest.mark.parametrize("query", ["P(y)", "P(y | do(x))"])
def test_selection_that_shares_a_cause_with_the_outcome(query):
    assert identify("selection s; x -> y; s <-> y", query).status == "not identifiable"


def test_the_transport_formula():
    model = "z -> x, y; x -> y; x <-> y; domain lab differs z; data P(z); data P(* | do(x)) in lab"
    result = identify(model)
    assert str(result.estimand) == "Σ_z P^lab(y | z, do(x)) P(z)"
    assert "transport: y ⊥ differences(z) | x, z" in str(result)


def test_a_difference_in_the_outcome_does_not_transport():
    result = identify("x -> y; x <-> y; domain lab differs y; data P(*); data P(* | do(x)) in lab")
    assert result.status == "not identifiable"
    assert "no source shows the mechanism of y" in result.reason


def test_a_surrogate_experiment():
    model = "z -> x -> y; z <-> x; z <-> y"
    assert not identify(model).identified
    assert str(identify(f"{model}; data P(* | do(z))").estimand) == "P(y | x, do(z))"


def test_an_effect_within_the_selected_rows():
    result = identify("selection s; z -> x, y, s; x -> y", "P(y | s, do(x))")
    assert str(result.estimand) == "Σ_z P(y | s = 1, x, z) P(z | s = 1)"


def test_more_data_than_needed_give_the_same_answer():
    model = "x -> y; data P(x | y); data P(y{})"
    extras = [f"e{i}" for i in range(40)]
    small = identify(model.format(""))
    causes = f"{', '.join(extras[:20])} -> y; y -> {', '.join(extras[20:])}"
    large = identify(f"{causes}; {model.format(', ' + ', '.join(extras))}")
    assert str(small.estimand) == "[P(x | y) P(y)] / [Σ_y′ P(x | y′) P(y′)]"
    assert large.estimand == small.estimand


@limited(derivation_steps=1)
def test_a_spent_budget_is_not_a_verdict():
    chain = " -> ".join(f"v{i}" for i in range(9))
    pairs = "; ".join(f"data P(v{i}, v{i + 1})" for i in range(8))
    result = identify(f"{chain}; v0 -> v8; {pairs}", "P(v8 | do(v0))")
    assert result.reason == "the search for a derivation spent its budget"
    assert result.status == "not identifiable"
    assert result.certificate is result.witness


def test_a_false_transport_step_is_refused():
    model = "z -> x, y; x -> y; x <-> y; data P(z); data P(* | do(x)) in lab; domain lab differs z"
    saved = identify(model).to_dict()
    for step in saved["derivation"]:
        step.pop("separation", None)
    with pytest.raises(cd.ProofError, match="differences bear on the outcomes"):
        cd.verify(cd.parse(model + ", y"), saved)


@pytest.mark.parametrize("kind", ["surrogate", "transport"])
def test_a_thicket_exists_exactly_where_whole_tables_give_no_formula(kind, monkeypatch):
    for name in ("witness", "counterexample"):
        monkeypatch.setattr(cd.Identification, name, None)
    monkeypatch.setattr(certificates, "refutes", lambda *_: False)
    refused = 0
    for seed in range(80):
        result = cd.identify(*fusion_problem(kind, seed))
        thicket, sources = result.certificate, result.model.data
        is_whole = all(len(s.variables | s.do) == len(result.model.graph.observed) for s in sources)
        assert not (result.identified and thicket)
        assert result.identified or thicket or not is_whole
        if thicket and (refused := refused + 1) < 4:
            saved = result.to_dict() | {"hedge": None, "checksums": {}}
            assert "the thicket holds" in cd.verify(result.model, saved).checked[0][1]
            saved["thicket"]["forests"].pop()
            with pytest.raises(cd.ProofError, match="thicket"):
                cd.verify(result.model, saved)
    assert refused > 10
