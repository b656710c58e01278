import json
import signal
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from support.commands import run
from support.resamples import discover, seen, weak_frame
from support.searches import adjacencies
from support.series import FOR_ROWS

import causaldsl
from causaldsl import CausalDslError, CausalDslWarning, draw, parse
from causaldsl.data.read import read_table
from causaldsl.data.table import Covariance
from causaldsl.discovery.stability.replicates import BootstrapJob
from causaldsl.discovery.stability.resampling import resample
from causaldsl.graphs.legality import find_flaw

EFFECT = "E[d | do(c = 0.5)] - E[d | do(c = -0.5)]"


@pytest.mark.parametrize("method", FOR_ROWS)
def test_every_method_gives_a_legal_consensus_that_honours_knowledge(method):
    frame, knowledge = weak_frame(160)[["c", "d"]], parse("c -> d")
    found = discover(frame, method, knowledge=knowledge, bootstrap=2)
    assert len(found.stability.graphs) == 2
    # With loops, an arrow that is required does not rule out its reverse.
    assert "d" in found.graph.linked("c", "->", *["--o"] * (found.graph.kind == "cpag"))
    assert find_flaw(found.graph) is None
    assert parse(found.to_scm()).graph == found.graph
    assert (found.model, found.models, found.weights) == (None, (), ())
    assert json.loads(found.render("json"))["bootstrap"]["graphs"] == 2


def test_frequencies_count_the_graphs():
    stability = discover(weak_frame(), "fci", bootstrap=30).stability
    counts = Counter(edge for graph in stability.graphs for edge in graph.edges)
    assert len(set(stability.graphs)) > 3
    assert stability.shares == {edge: times / 30 for edge, times in counts.items()}
    for each in stability.frequencies:
        assert each.adjacent == pytest.approx(sum(share for _, share in each.edges))


def test_the_frames_have_the_edges_and_their_shares():
    found = discover(weak_frame(), bootstrap=20)
    graphs, frame = found.stability.graphs, found.stability.to_frame()
    assert set(zip(frame["first"], frame.link, frame.second, strict=True)) == {
        edge for graph in graphs for edge in graph.edges
    }
    for a, link, b, share, adjacent in frame.itertuples(index=False):
        assert share == np.mean([(a, link, b) in graph.edges for graph in graphs])
        assert adjacent == np.mean([{a, b} in adjacencies(graph) for graph in graphs])
    edges = found.to_frame().set_index(["first", "link", "second"])
    assert edges.stability.to_dict() == found.stability.of_edges(found.graph)
    assert edges.weight.isna().all()


def test_a_frame_has_weights_and_doubts_and_may_be_empty():
    frame = weak_frame(1000)[["c", "d"]]
    ((*edge, weight, stability, doubt),) = discover(frame, "direct-lingam").to_frame().to_numpy()
    assert (edge, weight) == (["c", "->", "d"], pytest.approx(np.polyfit(frame.c, frame.d, 1)[0]))
    assert pd.isna([stability, doubt]).all()
    gaussian = np.random.default_rng(0).normal(size=(500, 2)).cumsum(axis=1)
    found = discover(gaussian, "direct-lingam")
    assert found.to_frame().unsupported.tolist() == [found.unsupported[0].reason]
    empty = discover(frame[["c"]], bootstrap=2)
    assert (empty.to_frame().shape, empty.stability.to_frame().shape) == ((0, 6), (0, 5))


def test_a_generator_is_a_seed():
    first, again = (
        discover(weak_frame(), bootstrap=4, seed=np.random.default_rng(1)) for _ in "12"
    )
    assert first == again == discover(weak_frame(), bootstrap=4, seed=first.stability.seed)


def test_the_seed_decides_and_threads_units_and_column_order_do_not():
    frame = weak_frame()
    first = discover(frame, bootstrap=20, threads=1)
    assert seen(discover(frame, bootstrap=20, threads=2)) == seen(first)
    other = discover(frame[frame.columns[::-1]] * -3 + 7, bootstrap=20)
    assert (other.graph, other.stability.graphs) == (first.graph, first.stability.graphs)
    assert discover(frame, bootstrap=20, seed=1).stability.graphs != first.stability.graphs


def test_equations_stay_with_the_graph_of_all_rows():
    frame = weak_frame(1000)
    found, plain = discover(frame, "direct-lingam", bootstrap=5), discover(frame, "direct-lingam")
    assert found.stability.full == plain
    assert plain.weights
    assert ":=" not in found.to_scm()
    with pytest.raises(CausalDslError, match="no linear equation"):
        draw(found, weights=True)


@pytest.mark.parametrize(
    ("form", "scheme", "low", "high"),
    [
        ("rows", "half", 0.035, 0.065),
        ("matrix", "half", 0.035, 0.065),
        ("rows", "replacement", 0.13, 0.2),
    ],
)
def test_false_edges_come_at_the_level_of_the_test_in_halves_only(form, scheme, low, high):
    rows = np.random.default_rng(0).normal(size=(400, 40))
    data = rows if form == "rows" else Covariance(np.cov(rows.T), 400)
    found = discover(data, alpha=0.05, depth=0, bootstrap=10, resampling=scheme)
    assert low < sum(each.adjacent for each in found.stability.frequencies) / 780 < high


def test_a_matrix_is_resampled_as_its_gaussian_rows_would_be():
    random = np.random.default_rng(0)
    rows = random.normal(size=(600, 3)) @ [[1, -0.5, 0], [0, 2, 1], [0, 0, 3]]
    table, matrix = read_table(rows), Covariance(np.cov(rows.T), 600)
    halves = np.array([np.cov(resample(table, "half", random).values.T) for _ in range(1500)])
    drawn = np.array([resample(matrix, "half", random).matrix for _ in range(1500)])
    assert drawn.mean(axis=0) == pytest.approx(matrix.matrix, abs=0.05)
    assert drawn.std(axis=0) == pytest.approx(halves.std(axis=0), rel=0.15)


def test_a_degenerate_resample_is_counted_and_keeps_the_kinds():
    frame = weak_frame(60).assign(rare=np.arange(60) == 0)
    table = read_table(frame)
    assert resample(table, "half", np.random.default_rng(0)).columns == table.columns
    with pytest.warns(CausalDslWarning, match="pc failed on .* of 20 resamples"):
        found = discover(frame, test="fisher-z", bootstrap=20)
    [(message, times)] = found.stability.failures
    assert "'rare'" in message
    assert 4 < times == 20 - len(found.stability.graphs)
    assert f"failed resamples: {times}" in str(found)


def test_a_search_that_fails_on_every_resample_is_an_error():
    with pytest.raises(CausalDslError, match="failed on every resample"):
        discover(weak_frame(30), "direct-lingam", bootstrap=3)


def test_the_effect_spreads_around_the_truth_by_its_standard_error():
    frame = weak_frame(2000)
    asked = {"query": EFFECT, "estimator": "regression"}
    found = discover(frame, bootstrap=30, **asked)
    effects, whole = found.stability.effects, causaldsl.estimate(found.graph, frame, **asked)
    [spread] = effects.spreads
    assert (effects.estimated, effects.not_identified) == (30, 0)
    assert spread.percentiles[2] == pytest.approx(0.8, abs=0.1)
    assert 0.7 < np.std(spread.values) / whole.standard_error < 1.35
    assert effects.full.values == (((), pytest.approx(whole.estimate)),)


def test_graphs_without_an_effect_count_as_zero_under_a_named_estimator():
    asked = {"knowledge": parse("d -> c"), "query": EFFECT, "estimator": "regression"}
    effects = discover(weak_frame()[["c", "d"]], bootstrap=3, **asked).stability.effects
    assert (effects.estimated, list(effects.spreads[0].values)) == (3, [0, 0, 0])


def test_graphs_that_do_not_identify_the_effect_are_counted():
    found = discover(weak_frame(), bootstrap=12, query=EFFECT)
    effects = found.stability.effects
    open_ones = sum(not causaldsl.identify(g, EFFECT).identified for g in found.stability.graphs)
    assert 0 < open_ones == effects.not_identified < 12
    assert effects.estimated + sum(times for _, times in effects.failures) == 12 - open_ones
    assert f"not identified in {open_ones} of 12" in str(found)


def test_a_query_with_free_levels_has_a_spread_for_each(tmp_path):
    random = np.random.default_rng(0)
    x = random.random(600) < 0.5
    frame = pd.DataFrame({"x": np.where(x, "on", "off"), "y": x + random.normal(size=600)})
    options = {"knowledge": parse("x -> y; query q: E[y | do(x)]"), "query": "q", "bootstrap": 4}
    found = discover(frame, **options, checkpoint=tmp_path / "c")
    medians = {s.at[0][1]: s.percentiles[2] for s in found.stability.effects.spreads}
    assert medians == pytest.approx({"off": 0, "on": 1}, abs=0.25)
    assert discover(frame, **options, checkpoint=tmp_path / "c") == found


@pytest.mark.parametrize("form", ["file", "result"])
def test_a_graph_to_orient_is_fixed_and_tied_to_the_checkpoint(tmp_path, form):
    frame, options = weak_frame(600), {"bootstrap": 3, "checkpoint": tmp_path / "c"}
    pattern = discover(frame)
    (file := tmp_path / "g.scm").write_text(pattern.to_scm())
    found = discover(frame, "direct-lingam", orient=file if form == "file" else pattern, **options)
    assert [each.adjacent for each in found.stability.frequencies] == [1] * len(pattern.graph.edges)
    with pytest.raises(CausalDslError, match="orient was"):
        discover(frame, "direct-lingam", orient="pc", **options)


def test_ctrl_c_gives_the_replicates_so_far(monkeypatch):
    run_one = BootstrapJob.run

    def interrupting(job, number, must_stop):
        if number == 5:
            signal.raise_signal(signal.SIGINT)
        return run_one(job, number, must_stop)

    monkeypatch.setattr(BootstrapJob, "run", interrupting)
    with pytest.warns(CausalDslWarning, match="cut short by an interrupt after . of 5000"):
        found = discover(weak_frame(), bootstrap=5000, threads=1)
    monkeypatch.undo()
    whole = discover(weak_frame(), bootstrap=len(found.stability.graphs))
    assert (found.cut, found.stability.graphs) == ("interrupt", whole.stability.graphs)


def test_a_time_limit_before_any_replicate_leaves_the_graph_of_all_rows():
    with pytest.warns(CausalDslWarning, match="after 0 of 9 replicates, so this is the graph of"):
        found = discover(weak_frame(), bootstrap=9, time_limit=1e-9)
    assert (found.cut, found.graph) == ("time_limit", found.stability.full.graph)
    assert "stability" not in found.to_scm()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (parse("a -> b"), {}, "needs data to resample"),
        (Covariance(np.eye(3), 7), {}, "needs 8 rows"),
        (Covariance(np.eye(3), 99), {"resampling": "replacement"}, "no rows to draw"),
        (Covariance(np.eye(3), 99), {"query": "E[x0 | do(x1 = 1)]"}, "estimated from rows"),
        (None, {"bootstrap": 0}, "whole number"),
        (None, {"bootstrap": True}, "whole number"),
        (None, {"bootstrap": 10**9}, "the limit is 100,000"),
        (None, {"bootstrap": None, "query": EFFECT}, "query needs bootstrap"),
        (None, {"resampling": "halves"}, "did you mean 'half'"),
        (None, {"query": "E[d | do(z = 1)]"}, "'z'"),
        (None, {"query": "E[d | do(c)]"}, "give 'c' a value"),
        (None, {"query": EFFECT, "estimator": "ols"}, "unknown estimator"),
        (None, {"estimator": "regression"}, "needs a query"),
        (None, {"scheduler": ""}, "scheduler is an address"),
        (None, {"checkpoint": 3}, "path of a file"),
        (None, {"alpha": 2}, "alpha must be"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(CausalDslError, match=message):
        discover(weak_frame() if data is None else data, **{"bootstrap": 3} | options)


def test_the_result_and_its_file_are_drawn_by_stability(tmp_path):
    frame = weak_frame().rename(columns={"d": "d # stability 3%"})
    frame.to_csv(tmp_path / "t.csv", index=False)
    made = run("discover", "t.csv", "--method=pc", "--bootstrap", 20, "-o", "g.scm", cwd=tmp_path)
    assert (made.returncode, made.stderr) == (0, "")
    found = discover(frame, bootstrap=20)
    shares = found.stability.of_edges(found.graph)
    by_hand = draw(found.graph, stability={(a, b): s for (a, _, b), s in shares.items()})
    assert len(set(shares.values())) > 1
    assert run("draw", "g.scm", cwd=tmp_path).stdout == draw(found).svg == by_hand.svg
    assert draw(found, stability=False).svg == draw(found.graph).svg != by_hand.svg
