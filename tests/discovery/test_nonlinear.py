"""anm, pnl and cam on data whose graph is known, and their parts against plain formulas."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from support.lingams import random_model

import causaldsl
from causaldsl.discovery.additive_noise.post_nonlinear import PostNonlinearLoss
from causaldsl.discovery.additive_noise.residuals import entropy
from causaldsl.discovery.functional import noise_checks as checks
from causaldsl.errors import CausalDslWarning, DataError, LimitError, UsageError
from causaldsl.stats.splines import additive_design, fit_additive, spline_term

each_method = pytest.mark.parametrize("method", ["anm", "pnl", "cam"])


def noises(count, rows=300, seed=0):
    return np.random.default_rng(seed).normal(size=(count, rows))


def chain():
    """c -> b -> a, which is against the order of names."""
    c, e, f = noises(3)
    b = np.sin(2 * c) + 0.3 * e
    return pd.DataFrame({"a": 2 * b**2 + 0.3 * f, "b": b, "c": c})


def edges(data, method, knowledge=None, **options):
    model = knowledge and causaldsl.parse(knowledge)
    found = causaldsl.discover(data, method, knowledge=model, threads=1, **options)
    return {" ".join(edge) for edge in found.graph.edges}


@each_method
def test_a_chain_is_found_in_any_units(method):
    found = causaldsl.discover(chain(), method, threads=1)
    assert set(found.graph.edges) == {("c", "->", "b"), ("b", "->", "a")}
    assert not found.unsupported
    assert set(causaldsl.parse(found.to_scm()).graph.edges) == set(found.graph.edges)
    assert json.loads(json.dumps(found.to_dict()))["leanings"][0][:2] == ["b", "a"]
    again = causaldsl.discover((chain() * [-3, 1e-4, -1e5] + 1e3)[["c", "a", "b"]], method)
    assert [lead[:2] for lead in again.leanings] == [lead[:2] for lead in found.leanings]
    leads = [[lead[2] for lead in each.leanings] for each in (found, again)]
    assert leads[0] == pytest.approx(leads[1], rel=0.01)


@each_method
def test_independent_columns_get_no_edge(method):
    x, y, z = noises(3)
    assert not edges(np.column_stack([np.exp(2 * x), np.round(y), z]), method)


@each_method
def test_a_linear_gaussian_pair_is_unsupported(method):
    x, e = noises(2, seed=1)
    found = causaldsl.discover(np.column_stack([x, x + e]), method)
    assert [doubt.reason for doubt in found.unsupported] == [checks.GAUSSIAN]
    assert [link for _, link, _ in found.graph.edges] == ["--"]
    assert len(found.leanings) == 1


@pytest.mark.slow
@each_method
def test_colliders_lend_no_support_to_a_reversed_arrow(method):
    for seed in range(8):
        frame, weights = random_model(seed, 5, 100)
        found = causaldsl.discover(frame, method, full_dag=True)
        arrows = {(a, b) for a, link, b in found.graph.edges if link == "->"}
        supported = arrows - {doubt[:2] for doubt in found.unsupported}
        assert not supported & {(b, a) for a, b in weights}


@each_method
def test_a_ring_fits_neither_direction(method):
    angle, e, f = noises(3, 500)
    ring = np.column_stack([np.cos(9 * angle) + 0.05 * e, np.sin(9 * angle) + 0.05 * f])
    found = causaldsl.discover(ring, method)
    assert [doubt.reason for doubt in found.unsupported] == [checks.DEPENDENT]


@pytest.mark.parametrize("distribution", ["exponential", "lognormal"])
def test_noise_with_a_sharp_edge_raises_few_false_alarms(distribution):
    alarms = 0
    for rng in map(np.random.default_rng, range(10)):
        x, e = rng.normal(size=2_000), getattr(rng, distribution)(size=2_000)
        data = np.column_stack([x, np.sin(2 * x) + 0.4 * e / e.std()])
        alarms += edges(data, "anm") != {"x0 -> x1"}
    assert alarms <= 2


@pytest.mark.parametrize("method", ["anm", "cam"])
def test_noise_that_grows_with_the_cause_supports_no_wrong_direction(method):
    for seed in range(15):
        x, e = noises(2, 500, seed)
        y = np.tanh(0.7 * x - 0.5) + 0.25 * np.exp(0.4 * np.tanh(x)) * e
        found = causaldsl.discover(np.column_stack([x, y]), method)
        assert found.unsupported or found.graph.edges == (("x0", "->", "x1"),)


def test_only_pnl_undoes_a_distortion():
    x, e = noises(2, 500)
    data = np.column_stack([x, np.exp(2 * np.sin(2 * x) + 0.7 * e)])
    assert edges(data, "pnl") == {"x0 -> x1"}
    assert edges(data, "anm") == {"x0 -- x1"}


def test_anm_fits_causes_that_interact():
    x, z, e = noises(3, 500)
    found = causaldsl.discover(np.column_stack([np.tanh(x) * np.tanh(z) + 0.2 * e, x, z]), "anm")
    assert set(found.graph.edges) == {("x1", "->", "x0"), ("x2", "->", "x0")}
    assert not found.unsupported


def test_cam_selects_neighbours_among_many_columns():
    data = pd.DataFrame(noises(10, seed=1).T).add_prefix("n").join(chain())
    assert edges(data, "cam") == {"c -> b", "b -> a"}


@each_method
def test_knowledge_is_honoured(method):
    pair = chain()[["b", "c"]]
    for knowledge in "b -> c", "tiers b < c", "forbid c -> b":
        assert edges(pair, method, knowledge) == {"b -> c"}
    assert not edges(pair, method, "forbid b -- c")


@pytest.mark.parametrize("method", ["anm", "cam"])
def test_tiers_hold_through_a_variable_in_none(method):
    assert not edges(chain(), method, "tiers a < c") >= {"c -> b", "b -> a"}


@each_method
def test_a_pattern_is_oriented(method):
    pattern = causaldsl.parse("graph cpdag; a -- b; b -- c")
    assert edges(chain(), method, orient=pattern) == {"c -> b", "b -> a"}


@each_method
def test_a_cut_search_keeps_what_is_required(method):
    with pytest.warns(CausalDslWarning, match="time limit"):
        assert edges(chain(), method, "a -> c", time_limit=1e-9) == {"a -> c"}


@each_method
def test_awkward_tables_give_finite_results(method):
    x, e = noises(2, 21)
    outlier = np.append(x[1:], 1e12)
    for columns in [x], [x > 0, x + e > 0], [x, x**2], [x, np.exp(x)], [outlier, e], [x > 0, x]:
        found = causaldsl.discover(np.column_stack(columns).astype(float), method, full_dag=True)
        assert all(math.isfinite(lead) for *_, lead in found.leanings)
        assert len(found.leanings) == len(found.graph.edges)


@each_method
def test_bad_input_is_refused(method):
    for data, error, words in (
        (chain().head(10), DataError, "at least 20 rows"),
        (noises(25, 1_001), LimitError, "at most"),
    ):
        with pytest.raises(error, match=words):
            causaldsl.discover(data, method)
    with pytest.raises(UsageError, match="alpha"):
        causaldsl.discover(chain(), method, alpha=2)


def test_splines_recover_a_sum_of_curves_despite_outliers():
    x, z, e = noises(3, 1_000)
    noise = 0.2 * e + 30 * (np.arange(1_000) % 100 == 0)
    fit = fit_additive([spline_term(x), spline_term(z)], np.sin(2 * x) + z**2 + noise)
    assert np.median(np.abs(fit.residual - noise)) < 0.04


def test_a_line_is_fitted_with_few_degrees_of_freedom():
    x, e = noises(2, 1_000)
    assert 2 <= fit_additive([spline_term(np.exp(x))], np.exp(x) + e).degrees < 5


def test_entropy_is_near_the_gaussian_formula():
    expected = math.log(2 * math.pi * math.e * 9) / 2
    assert entropy(3 * noises(1, 20_000)[0]) == pytest.approx(expected, abs=0.02)


def test_the_likelihood_has_the_gradient_of_its_value():
    x, y = noises(2, 60)
    design = additive_design([spline_term(x)], 60)
    i_splines = np.array([[y, np.tanh(y)], [np.ones(60), 1 / np.cosh(y) ** 2]])
    loss = PostNonlinearLoss(y, i_splines, design, np.arange(len(design), dtype=float))
    point = 0.3 * noises(1, 4 + len(design), seed=1)[0]
    numeric = approx_fprime(point, lambda p: loss(p)[0])
    np.testing.assert_allclose(loss(point)[1], numeric, atol=1e-5)


def test_falling_back_to_the_class_joins_no_further_pair():
    a, b, c, d = noises(4, 1000)
    middle = np.sin(4 * a) + 0.1 * b  # Too quick a wave for the score's curves.
    last = middle + 0.1 * c
    table = pd.DataFrame({"a": a, "b": middle, "c": last, "d": last + d})
    found, own = (causaldsl.discover(table, "cam", full_dag=full).graph for full in (False, True))
    assert {frozenset(e[::2]) for e in found.edges} <= {frozenset(e[::2]) for e in own.edges}
