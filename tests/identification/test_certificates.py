"""Every verdict against enumeration, and `verify` against altered results."""

import copy
import itertools
import json
import random
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import pytest
from support.commands import run
from support.queries import FAMILIES, random_question
from support.units import assert_true_estimand, assert_true_witness

import causaldsl as cd
from causaldsl.graphs.graph import Graph
from causaldsl.identification.certificates.hedge import check_hedge, refutes
from causaldsl.identification.estimands.json_form import checksums
from causaldsl.ir.model import Model

BOW = "x -> y; x <-> y\n"
ATE = "E[y | do(x = 1)] - E[y | do(x = 0)]"


def results(family, seeds, sizes=(2, 4)):
    for seed in seeds:
        text, query = random_question(family, seed, sizes)
        with suppress(cd.UsageError):  # The conditions may contradict each other.
            yield cd.identify(cd.parse(text), query)


def saved(result):
    return json.loads(json.dumps(result.to_dict()))


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_each_verdict_has_a_certificate_that_enumeration_confirms(family):
    verdicts = Counter()
    for seed, result in enumerate(results(family, range(40))):
        verdicts[result.status] += 1
        if result.identified:
            assert_true_estimand(result, seed)
        elif result.status == "not identifiable":
            assert_true_witness(result, result.witness.to_dict())
    assert min(verdicts["identified"], verdicts["not identifiable"]) >= 3
    assert verdicts["undecided"] <= 1


def places(data, path=()):
    yield path, data
    children = (
        data.items()
        if isinstance(data, dict)
        else enumerate(data)
        if isinstance(data, list)
        else ()
    )
    for key, child in children:
        yield from places(child, (*path, key))


def alterations(value, variables):
    """Other values of the same type."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [value + 1 if value != 1 else 0] if isinstance(value, int) else [value + 0.01]
    if isinstance(value, str):
        return [next(name for name in variables if name != value), value + "'"]
    if isinstance(value, list):
        return [value[:-1], value + value[-1:]] if value else [[variables[0]]]
    return ["a"] if value is None else []


def altered(result, only=lambda path: True):
    original = saved(result)
    for path, value in places(original):
        for other in alterations(value, result.model.graph.observed) if path and only(path) else ():
            changed = part = copy.deepcopy(original)
            for key in path[:-1]:
                part = part[key]
            part[path[-1]] = other
            yield path, changed


SAMPLES = [
    ("z -> x, y; x -> y", ATE),
    ("x -> m -> y; x -> y", "E[y[x = 1, m = m[x = 0]]]"),
    ("binary x, y; x -> y", "P(y[x = 1] = 1, y[x = 0] = 0) - P(y[x = 1] = 0, y[x = 0] = 1)"),
    ("latent u; u -> x, y; x -> y; binary x, y", "P(y = 1 | do(x = 1))"),
    ("selection s; x -> y -> s", "P(y | do(x))"),
    ("x -> y; binary x, y; monotone x -> y", "P(y[x = 0] = 0 | x = 1, y = 1)"),
    ("graph cpdag; x -- y", "P(y | do(x))"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("text", "query"), SAMPLES)
def test_altering_any_field_fails_verification(text, query):
    result = cd.identify(cd.parse(text), query)
    assert cd.verify(result.model, saved(result)).checked
    survivors = []
    for path, changed in altered(result):
        with suppress(cd.CausalDslError):
            cd.verify(result.model, changed)
            survivors.append(path)
    assert not survivors


@pytest.mark.slow
@pytest.mark.parametrize(("text", "query"), SAMPLES)
def test_without_checksums_only_a_true_result_survives_an_alteration(text, query):
    """Wording is no claim, a list that repeats or loses an entry says no more, and some cells of
    a witness are never reached."""
    result, tried = cd.identify(cd.parse(text), query), 0
    original = dict(places(saved(result)))
    for path, changed in altered(
        result, lambda path: path[0] not in ("checksums", "reason", "name")
    ):
        del changed["checksums"]
        before, after = original[path], dict(places(changed))[path]
        is_repeated = isinstance(before, list) and len(after) > len(before) > 0
        is_shortened = isinstance(before, list) and len(after) < len(before)
        may_shorten = path[0] in ("remedies", "with_assumptions", "kinds_for_bounds")
        if is_repeated or (is_shortened and may_shorten) or path[-1] == "law":
            continue
        tried += 1
        with suppress(cd.CausalDslError):
            cd.verify(result.model, changed)
            if path[0] == "witness":
                assert_true_witness(result, changed["witness"])
            else:
                # A last step may be a law that the checker supplies, and a remedy may be another.
                assert path == ("derivation",) or path[0] in ("remedies", "kinds_for_bounds")
    assert tried > 40


MEDIATION = ("x -> m -> y; x -> y", "E[y[x = 1, m = m[x = 0]]]")
STRATUM = ("binary z, x, y; z -> x -> y", "P(y = 1 | x[z = 1] = 1, x[z = 0] = 1)")
CONFOUNDED = ("latent u; u -> x, y; w -> x -> y", "P(y | do(x))")


@pytest.mark.parametrize(
    ("case", "change", "message"),
    [
        (MEDIATION, lambda r: r.update(cross_world=[]), "cross_world"),
        (MEDIATION, lambda r: r.update(method="front-door"), "'method'"),
        (MEDIATION, lambda r: r.update(restated="E[y | do(x = 1)]"), "restatement"),
        (CONFOUNDED, lambda r: r["hedge"].update(forest=["w", "x", "y"]), "hedge"),
        (CONFOUNDED, lambda r: r["hedge"].update(confounding=["x <- w -> y"]), "hedge"),
        (CONFOUNDED, lambda r: r["remedies"].update(experiments=[[["w"]]]), "remedies"),
        (CONFOUNDED, lambda r: r.update(estimand=r["query"]), "and yet has 'estimand'"),
        (CONFOUNDED, lambda r: r["witness"].__setitem__(1, r["witness"][0]), "agree on the query"),
        (STRATUM, lambda r: r.update(cross_world=[]), "cross_world"),
        ((BOW, ATE), lambda r: r.update(witness=None), "no certificate"),
    ],
)
def test_a_forgery_with_fresh_checksums_is_refused(case, change, message):
    result = cd.identify(cd.parse(case[0]), case[1])
    forged = saved(result)
    change(forged)
    forged["checksums"] = checksums({k: v for k, v in forged.items() if k != "checksums"})
    for each in (forged, {key: value for key, value in forged.items() if key != "checksums"}):
        with pytest.raises(cd.ProofError, match=message):
            cd.verify(result.model, each)


def test_rare_evidence_cannot_hide_a_difference_in_the_data():
    """The effect on the treated is identified here, by a difference that is divided by P(x = 1)."""
    text, query = BOW + "binary x, y", "P(y[x = 0] = 1 | x = 1)"
    forged = saved(cd.identify(cd.parse(text), query))
    for side, share in zip(forged["witness"], (0.1, 0.9), strict=True):
        side["noise"] = {"u": [1 - 1e-12, 1e-12], "r": [0.1, 0.4, 0.4, 0.1]}
        untreated = [int(share > 0.5)] * 3 + [int(share < 0.5)]
        rows = {
            "x": (["u"], [0, 1]),
            "y": (["u", "x", "r"], [[[0, 0, 1, 1]] * 2, [untreated, [0, 0, 1, 1]]]),
        }
        for row in side["equations"]:
            row["parents"], row["values"] = rows[row["node"]]
        side["value"] = share
    forged = {key: forged[key] for key in ("text", "status", "witness")}
    with pytest.raises(cd.ProofError, match="agree on the query"):
        cd.verify(cd.parse(text + "; data P(*); data P(y | do(x))"), forged)


@pytest.mark.parametrize(
    ("edited", "message"),
    [
        ("x -> y", "x <-> y, which is no edge"),
        (BOW + "data P(*); data P(y | do(x))", "differ on the data"),
        (BOW + "discrete y {0, 1, 2}", "other levels"),
        (BOW + "w -> y", "needs an equation"),
    ],
)
def test_a_witness_is_for_one_model(edited, message):
    refusal = saved(cd.identify(cd.parse(BOW), ATE)) | {"hedge": None}
    with pytest.raises(cd.ProofError, match=message):
        cd.verify(cd.parse(edited), refusal)


def test_verify_replays_a_certificate_and_searches_only_where_none_was_saved(monkeypatch):
    model = cd.parse(BOW)
    refusal = saved(cd.identify(model, ATE))
    older = {key: value for key, value in refusal.items() if key not in ("witness", "checksums")}
    assert "found afresh" in cd.verify(model, older).checked[0][1]
    monkeypatch.setattr(
        "causaldsl.identification.refusals.witness_search.search_for_witness", lambda *_: None
    )
    assert cd.verify(model, refusal).checked[0][1] == "not identifiable; the witness holds"
    assert cd.identify(model, ATE).status == "undecided"


def test_the_checker_confirms_a_hedge_exactly_for_effects_that_have_no_formula():
    """Each hedge that is found is tried on the other queries and the smaller graphs."""
    confirmed = 0
    for result in results("plain", range(50), (3, 4)):
        if (hedge := result.hedge) is None:
            continue
        graph = result.model.graph
        for gone in [None, *graph.edges]:
            model = Model(Graph.diagram(graph.nodes, set(graph.edges) - {gone}))
            *causes, y = graph.nodes
            for x, w in itertools.product(causes, repeat=2):
                other = cd.identify(model, f"P({y} | {f'{w}, ' * (w != x)}do({x}))")
                with suppress(cd.ProofError):
                    check_hedge(model, hedge)
                    proves = refutes(model, hedge, other.query)
                    assert not (proves and other.identified)
                    confirmed += proves
        assert result.certificate is hedge
    assert confirmed > 30


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "query"),
    [
        (BOW + "discrete y {a, b, c}; binary x {no, yes}", "P(y = a | do(x = yes)) - P(y = a)"),
        (BOW + "ordinal y {low, mid, high}", "P(y >= mid | do(x = 1)) / P(y >= mid | do(x = 0))"),
        (BOW + "continuous x, y", "E[log(y) | do(x = 2.5)] - E[log(y) | do(x = -1)]"),
        (BOW + f"discrete y {{{', '.join(map(str, range(30)))}}}", ATE),
        (BOW, "P(y > 100 | do(x = 1)) - P(y > 100 | do(x = 0))"),
        (BOW, "P(y[x] | x = 0)"),
        (BOW + "intervention p { x := x + 1 }", "E[y | do(p)]"),
        (BOW + "z -> x; intervention p { x := f(z) }", "E[y | do(p)]"),
        (BOW + "intervention p { x := Normal(3, 2) }", "E[y | do(p)]"),
        ("x -> y", "P(y[x = 1] > y[x = 0])"),
        ("x -> m -> y; x -> y; m <-> y", "E[y[x = 1, m = m[x = 0]] - y[x = 0]]"),
        ("selection s, t; x -> y -> t; x -> s", ATE),
        ("u1 -> noise_y; u1 <-> noise_y", "E[noise_y | do(u1 = 1)] - E[noise_y]"),
        ("latent u; u -> x, y; x -> y; domain lab differs u; data P(* | do(x)) in lab", ATE),
        ("graph cpdag; x -- m -- y", ATE),
        ("graph pag; x o-o y", ATE),
    ],
)
def test_the_models_of_a_witness_are_written_as_programs_that_give_its_values(
    text, query, tmp_path
):
    path = tmp_path / "model.scm"
    path.write_text(f"{text}\nquery {query}")
    result = cd.identify(cd.load(path))
    assert run("identify", str(path), "--counterexample", str(tmp_path / "out")).returncode == 0
    for side, value in zip("ab", result.witness.values, strict=True):
        program = cd.load(tmp_path / "out" / f"query1-{side}.scm")
        found = cd.compute(program, seed=0)
        assert abs(found.value - value) < 1e-9 + 4 * found.standard_error
        for kind in result.model.kinds:
            assert not kind.levels or program.kind_of[kind.variable] == kind
    assert (tmp_path / "out" / "query1-a-domain1.scm").exists() == bool(result.model.domains)
    assert cd.verify(result.model, saved(result)).checked


def test_a_witness_in_a_large_graph_uses_a_small_part_of_it():
    rng = random.Random(0)
    pairs = itertools.combinations([*(f"v{i}" for i in range(60)), "x", "y"], 2)
    arrows = "; ".join(f"{a} -> {b}" for a, b in pairs if rng.random() < 0.12)
    for extra in ("x <-> y", "selection s; y -> s"):
        result = cd.identify(cd.parse(f"{arrows}; x -> y; {extra}"), ATE)
        acting = [v for v, e in result.witness.pair[0].equations.items() if len(e.parents) > 1]
        assert set(acting) <= {"x", "y", "s"}
        assert cd.verify(result.model, saved(result)).checked


def test_past_the_size_of_a_witness_only_a_hedge_gives_a_verdict():
    model = cd.parse(f"x -> {' -> '.join(f'm{i}' for i in range(30))} -> y; x <-> m0")
    assert cd.identify(model, "E[y[x = 1]]").status == "not identifiable"
    contrast = cd.identify(model, ATE)
    assert contrast.status == "undecided"
    assert "no two models were found" in contrast.reason


def test_a_formula_needs_no_numerical_library_even_after_failed_routes():
    cases = [
        ("selection s; z -> x, y; x -> y; x -> s", "P(y[x=0]=1 | x=1)"),
        ("binary z, x, y; z -> x -> y", "P(y=1 | x[z=1]=1, x[z=0]=1)"),
        SAMPLES[2],
    ]
    code = (
        "import sys, causaldsl as cd\n"
        f"for text, query in {cases!r}:\n"
        "    r = cd.identify(cd.parse(text), query); str(r), r.to_dict(); assert r.identified\n"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_table_that_can_be_inverted_on_equal_levels_does_not_hide_a_witness():
    model = cd.parse("x -> y -> s; selection s; data P(* | s); data P(x)")
    assert cd.identify(model, ATE).status == "not identifiable"


def test_a_verification_as_a_frame():
    model = cd.parse(BOW)
    frame = cd.verify(model, saved(cd.identify(model, ATE))).to_frame()
    assert frame.to_dict("records") == [
        {"text": ATE, "detail": "not identifiable; the witness holds"}
    ]
