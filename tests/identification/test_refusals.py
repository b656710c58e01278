"""Counterexamples against enumeration, and remedies against brute force."""

import copy
import json
from collections import defaultdict
from dataclasses import replace
from itertools import combinations, product
from math import prod

import pytest
from support.commands import run
from support.worlds import random_problem

import causaldsl as cd
from causaldsl.errors import ProofError
from causaldsl.identification.certificates.hedge import Hedge
from causaldsl.identification.estimands.terms import Goal
from causaldsl.identification.refusals.remedies import Remedy
from causaldsl.identification.solvers.answer import solve_query
from causaldsl.ir import formulas as f

BOW = "x -> y; x <-> y\n"


def joint(rows, kept, do=None):
    do, total = do or {}, defaultdict(float)
    names = [row["node"] for row in rows]
    for places in product(*(range(len(row["levels"])) for row in rows)):
        place = dict(zip(names, places, strict=True))
        level = {row["node"]: row["levels"][place[row["node"]]] for row in rows}
        if all(level[name] == value for name, value in do.items()):
            chances = (entry(row, place) for row in rows if row["node"] not in do)
            total[tuple(level[name] for name in kept)] += prod(chances)
    return total


def entry(row, place):
    table = row["table"]
    for axis in (*row["parents"], row["node"]):
        table = table[place[axis]]
    return table


def distribution(formula, at):
    match formula:
        case f.Constant(value):
            return defaultdict(float, {value: 1})
        case f.Variable(name):
            return defaultdict(float, {at[name]: 1})
        case f.Draw("Bernoulli", (f.Constant(chance),)):
            return defaultdict(float, {0: 1 - chance, 1: chance})
    total = defaultdict(float)
    for draws in product(*(distribution(part, at).items() for part in f.children_of(formula))):
        values, chances = zip(*draws, strict=True)
        if isinstance(formula, f.Conditional):
            value = values[1] if values[0] else values[2]
        elif isinstance(formula, f.Logical):
            value = any(values)
        else:
            value = (values[0] == values[1]) == (formula.relation == "==")
        total[value] += prod(chances)
    return total


def refusals(count):
    results = (cd.identify(*random_problem(seed, (4, 6))) for seed in range(count))
    return [result for result in results if not result.identified]


def test_random_counterexamples_hold_by_enumeration():
    results = refusals(100)
    assert len(results) > 15
    for result in results:
        goal, found = Goal.of(result.query.term), result.counterexample
        if found is None:
            assert goal.given
            continue
        tables = result.to_dict()["counterexample"]
        first, second = (joint(rows, result.model.graph.observed) for rows in tables)
        assert first == pytest.approx(second)
        assert min(first.values()) > 0
        do = {name: found.at[name] for name in goal.do}
        for rows, value in zip(tables, found.values, strict=True):
            above, below = (
                joint(rows, names, do)[tuple(found.at[name] for name in names)]
                for names in (sorted(goal.outcomes | goal.given), sorted(goal.given))
            )
            assert above / below == pytest.approx(float(value))
        assert abs(found.values[0] - found.values[1]) > 1e-4


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("latent u, m; u -> x, y; x -> m -> y", "E[y | do(x = 7)]"),
        (BOW, "P(y > 3 | do(x))"),
        (BOW + "discrete y {a, b, c}; binary x {no, yes}", "P(y = a | do(x = no))"),
        (BOW + "ordinal y {low, mid, high}", "P(y < high | do(x))"),
        (BOW + "ordinal y {1, 5, 9}", "E[y | do(x)]"),
        ("x -> w -> b; a -> w -> y; b -> y; x <-> w; x <-> a; a <-> b", "P(y | do(x))"),
        ("x -> z; x <-> z; y -> z", "P(y | z, do(x))"),
        ("x -> y; domain lab differs y; data P(*) in lab", "P(y | do(x))"),
        (BOW + "y -> s; selection s", "P(y | do(x))"),
    ],
)
def test_counterexamples_are_saved_verified_and_written(text, query):
    model = cd.parse(text)
    result = cd.identify(model, query)
    saved = json.loads(json.dumps(result.to_dict()))
    assert "counterexample holds" in cd.verify(model, saved).checked[0][1]
    assert not result.counterexample.other_levels
    for each, rows in zip(result.counterexample.models, saved["counterexample"], strict=True):
        read = cd.parse(each.to_scm())
        formulas = {equation.variable: equation.formula for equation in read.mechanisms}
        levels = {row["node"]: row["levels"] for row in rows}
        for row in rows:
            axes = [*row["parents"], row["node"]]
            for places in product(*(range(len(levels[axis])) for axis in axes)):
                place = dict(zip(axes, places, strict=True))
                at = {axis: levels[axis][place[axis]] for axis in axes}
                chance = distribution(formulas[row["node"]], at)[at[row["node"]]]
                assert chance == pytest.approx(entry(row, place))
    assert "in the other" in result.render("text")
    assert "in the other" in result.render("latex")


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda s, e: s["counterexample"].reverse(), "tables"),
        (lambda s, e: e["models"][1][-1].update(flip="1/3"), "differ on the data"),
        (lambda s, e: e["models"][1][-1].update(flip="0"), "positive"),
        (lambda s, e: e["models"][1][-1].update(flip="many"), "malformed"),
        (lambda s, e: e.update(models=[e["models"][0]] * 2), "agree on the query"),
        (lambda s, e: e["values"].reverse(), "other values"),
    ],
)
def test_verify_rejects_a_false_counterexample(tamper, message):
    model = cd.parse(BOW)
    saved = copy.deepcopy(cd.identify(model, "P(y | do(x))").to_dict())
    tamper(saved, saved["counterexample_equations"])
    with pytest.raises(ProofError, match=message):
        cd.verify(model, saved)


def test_a_variable_in_the_hedge_and_on_the_way_out_needs_four_levels():
    text = "x -> w -> b; a -> w -> y; x <-> w; x <-> a; a <-> b; binary w"
    model = cd.parse(text)
    edges = [("x", "->", "w"), ("w", "->", "b"), ("a", "<->", "b")]
    edges += [("x", "<->", "w"), ("x", "<->", "a")]
    effect = Goal(frozenset("by"), do=frozenset("x"))
    hedge = Hedge(effect, frozenset("abwx"), frozenset("ab"), tuple(edges), ())
    result = replace(cd.identify(model, "P(b, y | do(x))"), hedge=hedge)
    assert result.counterexample.other_levels == ("w",)
    assert result.witness.pair[0].equations["w"].labels == (0, 1)
    tables = result.to_dict()["counterexample"]
    first, second = (joint(rows, model.graph.observed) for rows in tables)
    assert first == pytest.approx(second)
    assert min(first.values()) > 0
    effects = [joint(rows, "by", {"x": 1})[1, 1] for rows in tables]
    assert effects == pytest.approx(list(map(float, result.counterexample.values)))


def test_a_long_chain_has_equations_without_tables():
    chain = " -> ".join(f"v{i}" for i in range(300))
    result = cd.identify(cd.parse(f"{chain}; v0 <-> v1"), "P(v299 | do(v0))")
    assert result.to_dict()["counterexample"] is None
    assert abs(result.counterexample.values[0] - result.counterexample.values[1]) > 0.1
    assert result.remedies.cut == ("experiments",)
    assert result.remedies.experiments[0].experiments == (("v0",),)


def test_a_latent_with_many_children_gets_a_small_hedge():
    names = [f"v{i}" for i in range(2000)]
    model = cd.parse(f"{' -> '.join(names)}; latent u; u -> {', '.join(names)}")
    assert cd.identify(model, "P(v1999 | do(v0))").hedge.outer == {"v0", "v1"}


def minimal(result, items, remedy):
    found = []
    for size in range(1, len(items) + 1):
        for chosen in combinations(items, size):
            if not any(set(each) <= set(chosen) for each in found):
                changed = remedy(chosen).applied_to(result.model)
                found += [chosen] * solve_query(changed, result.asked, shorten=False).identified
    return set(map(remedy, found))


@pytest.mark.slow
def test_remedies_are_those_of_brute_force():
    for result in refusals(60):
        graph, remedies = result.model.graph, result.remedies
        assert not remedies.cut
        latents = [(name, 0) for name in sorted(graph.latent)]
        assert set(remedies.measure) == minimal(result, latents, lambda c: Remedy(measure=c))
        roots = {name for name in graph.latent if not graph.parents(name)}
        edges = [edge for edge in graph.edges if edge[1] == "<->" or edge[0] in roots]
        assert set(remedies.rule_out) == minimal(result, edges, lambda c: Remedy(rule_out=c))
        names = sorted(set(graph.observed) - Goal.of(result.query.term).outcomes)
        together = minimal(result, names, lambda c: Remedy(experiments=(c,)))
        apart = minimal(result, [(n,) for n in names], lambda c: Remedy(experiments=c))
        assert set(remedies.experiments) == together | apart


def test_remedies_name_the_source_and_serve_counterfactuals():
    model = cd.parse("latent u; u -> x, y; x -> y; data P(x); data P(x, y)")
    assert "measure u in the data on x, y" in str(cd.identify(model, "P(y | do(x))"))
    result = cd.identify(cd.parse(BOW), "P(y[x = 1] = 1 | x = 0)")
    assert result.remedies.rule_out == (Remedy(rule_out=(("x", "<->", "y"),)),)


def test_the_command_writes_models_and_spares_its_input(tmp_path):
    text = BOW + "query P(y | do(x)); query P(x); query E[y | do(x = 0)]"
    (tmp_path / "m.scm").write_text(text)
    assert run("identify", "m.scm", "--counterexample", "out", cwd=tmp_path).returncode == 0
    files = sorted((tmp_path / "out").iterdir())
    assert [file.stem for file in files] == ["query1-a", "query1-b", "query3-a", "query3-b"]
    assert all(cd.load(file).mechanisms for file in files)
    files[1].write_text(text)
    assert (
        "never overwritten" in run("identify", files[1], "--counterexample", files[1].parent).stderr
    )
    assert files[1].read_text() == text


def test_remedies_as_a_frame():
    frame = cd.identify(cd.parse("latent u; u -> x, y; x -> y"), "P(y | do(x))").remedies.to_frame()
    assert frame.to_dict("list") == {
        "kind": ["measure", "experiments", "rule_out", "rule_out"],
        "change": [
            "measure u in model.data[0]",
            "randomise x",
            "rule out u -> x",
            "rule out u -> y",
        ],
    }


@pytest.mark.parametrize(
    "query",
    ["P(y[x = 1] = 1, y[x = 0] = 0) - P(y[x = 1] = 0, y[x = 0] = 1)", "E[y[x = 0] | x > 0]"],
)
def test_remedies_that_work_through_a_restatement_are_listed(query):
    result = cd.identify(cd.parse(BOW + "binary x, y"), query)
    assert result.remedies.experiments == (Remedy(experiments=(("x",),)),)
    assert cd.identify(result.remedies.experiments[0].applied_to(result.model), query).restated


def test_an_equation_outside_the_subgraph_does_not_disturb_a_refusal():
    query = "E[y[x = 1] | x = 0]"
    plain, result = (
        cd.identify(cd.parse(BOW + a), query) for a in ("observed a, x, y", "a := Normal(0, 1)")
    )
    assert result.status == "not identifiable"
    assert result.witness.values == pytest.approx(plain.witness.values)
    assert result.remedies == plain.remedies
