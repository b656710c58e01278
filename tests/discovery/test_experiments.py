"""Discovery from pooled experiments, and the experiment to do next."""

import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from support.commands import run

import causaldsl as cd
from causaldsl.graphs.cpdag import dag_in
from causaldsl.graphs.experiments import best_experiment
from causaldsl.graphs.reach import directed_cycle
from causaldsl.stats.stand_ins import idle_contexts

CHAIN = cd.parse("a -> b -> c -> d").graph


def pooled(dag, targets, seed=0, change="set", rows=1_500, link=lambda x: 0.8 * x):
    random, parts = np.random.default_rng(seed), []
    for name, own in targets.items():
        values = {}
        while len(values) < len(dag.nodes):
            for v in (
                v for v in dag.nodes if v not in values and values.keys() >= {*dag.parents(v)}
            ):
                noise, mean = random.normal(size=rows), sum(link(values[u]) for u in dag.parents(v))
                changed = {"set": 2 + noise, "shift": mean + 1 + noise, "scale": mean + 2 * noise}
                values[v] = changed[change] if v in own else mean + noise
        parts.append(pd.DataFrame(values).assign(env=name))
    return pd.concat(parts, ignore_index=True)


def random_dag(seed, count=5):
    random = np.random.default_rng(seed)
    names = [*random.permutation([*"abcdefg"[:count]]).tolist()]
    edges = [(a, "->", b) for a, b in combinations(names, 2) if random.random() < 0.45]
    return cd.Graph("dag", sorted(names), edges)


def signature(arrows):
    """The skeleton and the v-structures."""
    joined = {*map(frozenset, arrows)}
    colliders = {
        (a, b, c)
        for (a, b), (c, d) in product(arrows, repeat=2)
        if b == d and a < c and {a, c} not in joined
    }
    return joined, colliders


def members(dag, targets):
    """The DAGs that are equivalent to it, also once the arrows into each set of targets are cut."""
    own = [edge[::2] for edge in dag.edges]
    for arrows in product(*((pair, pair[::-1]) for pair in own)):
        is_alike = all(
            signature([e for e in arrows if e[1] not in cut])
            == signature([e for e in own if e[1] not in cut])
            for cut in [(), *targets]
        )
        if is_alike and not directed_cycle(
            cd.Graph("dag", dag.nodes, [(a, "->", b) for a, b in arrows])
        ):
            yield set(arrows)


def arrows_of(graph):
    return {edge[::2] for edge in graph.edges if edge[1] == "->"}


@pytest.mark.parametrize("method", ["boss", "ges", "exact"])
@pytest.mark.parametrize("seed", range(12))
def test_the_interventional_class_equals_enumeration(seed, method):
    dag, random = random_dag(seed), np.random.default_rng(seed)
    sets = [
        random.choice(dag.nodes, size, replace=False).tolist() for size in (1, 2)[: 1 + seed % 2]
    ]
    targets = {"control": [], **{f"e{k}": own for k, own in enumerate(sets)}}
    found = cd.discover(pooled(dag, targets, seed), method, environment="env", targets=targets)
    # Greedy steps can end in another class (Wang, Solus, Yang and Uhler 2017).
    member = dag_in(found.graph) if method == "ges" else dag
    assert {frozenset(e[::2]) for e in found.graph.edges} == {
        frozenset(e[::2]) for e in member.edges
    }
    assert arrows_of(found.graph) == set.intersection(*members(member, sets))


def test_the_score_is_that_of_the_rows_in_which_each_variable_is_free():
    rows = pooled(cd.parse("a -> b").graph, {"control": [], "ko": ["b"]})
    found = cd.discover(rows, environment="env", targets={"ko": "b"})
    free = rows[rows.env == "control"]
    gain = len(free) * np.log(1 - free.a.corr(free.b) ** 2)
    assert found.figures["bic"] == pytest.approx(gain + 2 * np.log(len(rows)), abs=1e-3)


@pytest.mark.parametrize("change", ["set", "shift", "scale"])
def test_unknown_targets_are_found_and_become_domains(change):
    rows = pooled(CHAIN, {"u": ["b"], "v": [], "w": ["d"]}, change=change)
    found = cd.discover(rows, environment="env")
    assert (found.graph.edges, found.targets) == (
        CHAIN.edges,
        (("u", ("b",)), ("v", ()), ("w", ("d",))),
    )
    text = found.to_scm()
    assert "domain u differs b" in text
    assert "domain u differs b" in cd.report(found).render("markdown")
    assert json.loads(found.render("json"))["targets"] == {"u": ["b"], "v": [], "w": ["d"]}
    transported = cd.parse(f"{text}\ndata P(*) in u\ndata P(a, b)")
    assert cd.identify(transported, "P(d | do(a))").identified
    assert not cd.identify(cd.parse(f"{text}\ndata P(*) in u"), "P(d | do(a))").identified


@pytest.mark.parametrize("also", [[], ["b"]])
@pytest.mark.parametrize("seed", range(3))
def test_a_move_along_a_curve_is_no_target_and_a_change_of_the_curve_is(seed, also):
    targets = {"control": [], "u": ["a", *also]}
    rows = pooled(CHAIN, targets, seed, "shift", 4_000, link=lambda x: 1.5 * np.tanh(x))
    found = cd.discover(rows, environment="env", score="gaussian-bic", knowledge=CHAIN)
    assert found.targets == (("u", ("a", *also)),)


def test_a_count_whose_spread_follows_its_mean_is_no_target():
    random, is_treated = np.random.default_rng(0), np.arange(8_000) % 2
    dose = random.normal(size=8_000) + 1.5 * is_treated
    rows = {"dose": dose, "events": random.poisson(np.exp(1 + 0.5 * dose)), "u": is_treated}
    assert cd.discover(rows, environment=["u"]).targets == (("u", ("dose",)),)
    for targets in {"u": "dose"}, {1: "dose"}:
        assert cd.discover(rows, environment="u", targets=targets).targets[0][1] == ("dose",)


def test_splines_do_not_absorb_a_change_where_the_rows_do_not_overlap():
    random, is_treated = np.random.default_rng(0), np.arange(2_000) % 2
    a = random.normal(size=2_000) + 12 * is_treated
    b = a + is_treated + random.normal(0, 0.3, 2_000)
    assert idle_contexts(b, a[None], 1.0 * is_treated[None], penalty=15) == []


def test_an_effect_beyond_the_stated_target_is_named_and_makes_no_edge():
    rows = pooled(cd.parse("observed a, b, c; a -> b").graph, {"control": [], "drug": ["a", "c"]})
    found = cd.discover(rows, environment="env", targets={"drug": ["a"]})
    assert found.graph.edges == (("a", "->", "b"),)
    assert found.notes[0].startswith("drug also changes c;")


def test_a_rare_experiment_at_one_far_value_is_not_taken_for_outliers():
    rows = pooled(CHAIN, {"control": [], "ko": []}, rows=2_000)[:2_030]
    is_set = rows.env == "ko"
    moved = (100 - rows.b) * is_set
    rows = rows.assign(b=rows.b.mask(is_set, 100), c=rows.c + 0.8 * moved, d=rows.d + 0.64 * moved)
    for targets in None, {"ko": ["b"]}:
        found = cd.discover(rows, environment="env", targets=targets)
        assert (found.graph.edges, found.targets) == (CHAIN.edges, (("ko", ("b",)),))
        assert not found.observations


@pytest.mark.parametrize("targets", [None, {"ko": ["b"]}])
@pytest.mark.parametrize("kind", ["curves", "logs", "gaps", "categories"])
def test_awkward_columns(kind, targets):
    design, random = {"control": [], "ko": ["b"]}, np.random.default_rng(1)
    rows = pooled(
        CHAIN, design, link=(lambda x: 2 * np.tanh(x)) if kind == "curves" else lambda x: 0.8 * x
    )
    values = rows[[*"abcd"]]
    if kind == "categories":
        for parent, v in zip([None, *"abc"], "abcd", strict=True):
            is_copied = (random.random(len(rows)) < 0.6) & ~((rows.env == "ko") & (v == "b"))
            fresh = random.choice([*"xyz"], len(rows))
            fresh[(rows.env == "ko") & (v == "b") & (fresh == "z")] = "x"
            rows[v] = np.where(is_copied, rows[parent], fresh) if parent else fresh
    elif kind != "curves":
        rows[[*"abcd"]] = (
            np.exp(values) if kind == "logs" else values.mask(random.random(values.shape) < 0.1)
        )
    found = cd.discover(rows, environment="env", targets=targets)
    assert (found.graph.edges, found.targets) == (CHAIN.edges, (("ko", ("b",)),))


def test_with_latents_an_experiment_tells_a_cause_from_confounding():
    dag = cd.parse("u -> a, b; a -> c").graph
    rows = pooled(dag, {"control": [], "push": ["a"]}, change="shift").drop(columns="u")
    found = cd.discover(rows, environment="env", latents=True)
    assert found.graph.edges == (("a", "->", "c"), ("b", "o->", "a"))
    assert found.targets == (("push", ("a",)),)


def test_columns_of_flags_may_overlap():
    rows = pooled(CHAIN, {"0": [], "p": ["b"], "q": ["d"], "pq": ["b", "d"]})
    rows = rows.assign(**{k: 1 * rows.env.str.contains(k) for k in "pq"})
    found = cd.discover(rows, environment=["p", "q"], targets={"p": ["b"]})
    assert (found.graph.edges, found.targets) == (CHAIN.edges, (("p", ("b",)), ("q", ("d",))))
    assert found.set_aside == {"env": "constant within each environment"}


def test_no_rows_need_be_observational():
    targets = {1: ["a"], 2: ["c"]}
    found = cd.discover(pooled(CHAIN, targets), environment="env", targets=targets)
    assert found.graph.edges == CHAIN.edges


def test_data_statements_say_the_same(tmp_path):
    rows = pooled(CHAIN, {"obs": [], "ko": ["b"]})
    for name, part in rows.groupby("env"):
        part[[*"abcd"[:: 1 if name == "ko" else -1]]].to_csv(tmp_path / f"{name}.csv", index=False)
    lines = 'observed a, b, c, d\ndata P(* | do(b)) from "ko.csv"\ndata P(*)'
    (tmp_path / "one.scm").write_text(lines)
    (tmp_path / "all.scm").write_text(f'{lines} from "obs.csv"')
    for found in (
        cd.discover(tmp_path / "all.scm"),
        cd.discover(tmp_path / "all.scm", knowledge=cd.parse("forbid a -> c")),
        cd.discover(tmp_path / "obs.csv", knowledge=tmp_path / "one.scm"),
    ):
        assert (found.graph.edges, found.targets) == (CHAIN.edges, (("do(b)", ("b",)),))
        assert cd.parse(found.to_scm()).domains == found.to_model().domains


def test_the_bootstrap_and_knowledge_go_with_experiments():
    rows = pooled(CHAIN, {"control": [], "ko": ["c"]})
    found = cd.discover(rows, environment="env", bootstrap=5, knowledge=cd.parse("tiers a < b"))
    assert found.graph.edges == found.stability.full.graph.edges == CHAIN.edges
    assert found.stability.shares["in ko", "->", "c"] == 1


def test_the_command(tmp_path):
    pooled(CHAIN, {"control": [], "ko": ["b"]}).to_csv(file := tmp_path / "rows.csv", index=False)
    arguments = ["discover", str(file), "--environment", "env", "--targets", "ko=b"]
    assert cd.parse(run(*arguments).stdout).graph.edges == CHAIN.edges


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (None, {"environment": "Env"}, "Env"),
        (None, {"targets": {"KO": ["b"]}}, "KO"),
        (None, {"targets": {"ko": ["z"]}}, "'z'"),
        (None, {"targets": {"ko": ["b"], "control": ["b"]}}, "nearly every row"),
        (None, {"environment": None, "targets": {"ko": ["b"]}}, "needs environment"),
        (None, {"environment": "a"}, "values"),
        (None, {"environment": ["env", "a"]}, "0 and 1"),
        (None, {"lags": 1}, "series"),
        (None, {"method": "direct-lingam"}, "pooling distorts"),
        (None, {"bootstrap": 2, "query": "E[d | do(a = 1)]"}, "no query"),
        (lambda rows: rows.assign(env=rows.env.mask(rows.index == 5, "kp")), {}, "one row"),
        (lambda rows: rows[rows.env == "ko"], {}, "one value"),
        (lambda rows: rows.assign(env=rows.env.mask(rows.index < 5)), {}, "blank in 5 rows"),
        (lambda rows: rows.assign(c=rows.c.mask(rows.env == "ko")), {}, "no value in the rows of"),
    ],
)
def test_refusals(edit, options, message):
    rows = pooled(CHAIN, {"control": [], "ko": ["b"]}, rows=200)
    with pytest.raises(cd.CausalDslError, match=message):
        cd.discover(edit(rows) if edit else rows, **{"environment": "env", **options})


@pytest.mark.parametrize("seed", range(40))
def test_the_next_experiment_is_the_best_in_the_worst_case(seed):
    dag, earlier = random_dag(seed, 6), [("a",)] * (seed % 2)
    possible = [*members(dag, earlier)]
    known = set.intersection(*possible)
    edges = [(a, "->" if (a, b) in known else "--", b) for a, _, b in dag.edges]

    def settled(v):
        outcomes = {}
        for arrows in possible:
            outcomes.setdefault(frozenset(e for e in arrows if v in e), []).append(arrows)
        return min(len(set.intersection(*alike) - known) for alike in outcomes.values())

    best, most = best_experiment(cd.Graph("pdag", dag.nodes, edges)), max(map(settled, dag.nodes))
    assert (best and (settled(best.variable), best.settled)) == ((most, most) if most else None)


def trial(seed, treated, natural=lambda a, e: a + e):
    """a -> b -> c, and an arm in which b is `treated(a, noise)`."""
    a, e, f = np.random.default_rng(seed).normal(size=(3, 2_000))
    is_treated = np.arange(2_000) >= 1_000
    b = np.where(is_treated, treated(a, e), natural(a, e))
    return pd.DataFrame({"a": a, "b": b, "c": b + f, "env": is_treated})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("arms", "options"),
    [
        ((lambda a, e: e,), {"targets": {True: ["b"]}, "latents": True}),
        ((lambda a, e: e,), {"targets": {True: ["b"]}, "method": "pc"}),
        ((lambda a, e: e + 3,), {"targets": {True: ["b"]}, "cycles": True}),
        ((lambda a, e: e > 0, lambda a, e: a + e > 0), {}),
        ((lambda a, e: e > -0.8, lambda a, e: a + e > 0), {}),
        ((lambda a, e: e * 2**0.5,), {}),
        ((lambda a, e: e - 0.8 * a,), {}),
    ],
)
def test_a_change_that_barely_shows_in_the_mean_reverses_no_arrow(arms, options, seed):
    found = cd.discover(trial(seed, *arms), environment="env", **options)
    assert {frozenset(edge[::2]) for edge in found.graph.edges} == {
        frozenset("ab"),
        frozenset("bc"),
    }
    assert "a" not in found.graph.linked("b", "->", "o->", "--o")
    assert "b" in dict(found.targets)["1" if "targets" in options else "env"]
