"""Columns and pairs that cannot take part are listed, and the search goes on."""

import json

import numpy as np
import pandas as pd
import pytest
from support.series import FOR_ROWS
from support.tables import ARROWS, NAMES, arrows_among, known, known_categories

from causaldsl import DataError, discover, estimate, parse
from causaldsl.discovery.registry import METHODS
from causaldsl.graphs.legality import find_flaw

FRAME = known(1000)
ROWS = np.arange(1000)
CLUTTER = {
    "patient_id": (ROWS * 7 % 500, "identifiers"),
    "n": (ROWS + 1, "row numbers"),
    "code": ([f"P{row}" for row in ROWS], "identifiers or free text"),
    "note": (
        [f"seen on day {row}" if row % 9 else "12" for row in ROWS],
        "identifiers or free text",
    ),
    "day": (pd.date_range("2020-01-01", periods=1000), "dates or times"),
    "year": (2020, "constant"),
    "site": ("Leeds", "constant"),
    "blank": (np.nan, "empty"),
    "rare": (np.where(ROWS < 3, ROWS + 0.5, np.nan), "only 3 values"),
    "c_inches": (3 - FRAME.c / 2.54, "a copy of c"),
}


@pytest.mark.parametrize("saved", [False, True])
def test_clutter_is_set_aside_and_changes_nothing(tmp_path, saved):
    data = FRAME.assign(**{name: values for name, (values, _) in CLUTTER.items()})
    if saved:
        data.to_csv(tmp_path / "rows.csv", index=False)
        data = tmp_path / "rows.csv"
    found = discover(data)
    assert found.set_aside == {name: reason for name, (_, reason) in CLUTTER.items()}
    assert (found.graph, arrows_among(found)) == (discover(FRAME).graph, ARROWS)
    assert "year (constant)" in found.to_scm()
    assert json.loads(json.dumps(found.to_dict()))["reading"]["set_aside"] == found.set_aside


@pytest.mark.parametrize("method", FOR_ROWS)
def test_every_method_carries_on(method):
    frame = known(200, noise="uniform")[["a", "c", "d"]]
    options = {"restarts": 1} if "restarts" in METHODS[method].options else {}
    found = discover(frame.assign(flat=1, twin=frame.c, z=frame.a + frame.d), method, **options)
    plain = discover(frame, method, **options)
    assert found.set_aside == {"flat": "constant", "twin": "a copy of c"}
    assert set(found.graph.edges) == {*plain.graph.edges, ("a", "->", "z"), ("d", "->", "z")}
    assert find_flaw(found.graph) is None
    assert parse(found.to_scm()).graph.edges == found.graph.edges


POSITIVE = FRAME + 10
FORMULAS = {
    "a total before its parts": (POSITIVE.a + POSITIVE.b + POSITIVE.f, "abf", 0),
    "a rounded mean": (POSITIVE[["c", "d", "e"]].mean(axis=1).round(2), "cde", 8),
    "a sum of two before them": (POSITIVE.a + POSITIVE.f, "af", 0),
    "a change": (POSITIVE.d - POSITIVE.c, "cd", 8),
    "a rounded ratio": ((1000 * POSITIVE.a / POSITIVE.g**2).round(1), "ag", 8),
    "another unit, rounded": ((POSITIVE.h * 2.54).round(1), "h", 8),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_formula_is_a_child_of_its_sources(name, has_gaps):
    values, sources, place = FORMULAS[name]
    (frame := POSITIVE.copy()).insert(place, "z", values)
    if has_gaps:
        frame.loc[::7, ["b", "z"]] = np.nan
    found = discover(frame)
    assert found.derived == (("z", tuple(sources)),)
    assert arrows_among(found, [*NAMES, "z"]) == ARROWS | {(each, "z") for each in sources}


def test_a_close_relation_is_no_formula():
    close = FRAME.assign(z=FRAME.a + FRAME.b + np.random.default_rng(1).normal(0, 0.01, 1000))
    assert discover(close).derived == ()


def test_knowledge_decides_which_column_is_derived_and_may_name_what_is_set_aside():
    frame = FRAME.assign(change=FRAME.d - FRAME.c, year=2020)
    found = discover(frame, knowledge=parse("tiers year, a, b < c, change < d"))
    assert found.derived == (("d", ("c", "change")),)
    assert discover(frame.iloc[:, ::-1]).derived == (("change", ("d", "c")),)
    with pytest.raises(DataError, match="constant column: 'year'"):
        discover(frame, knowledge=parse("year -> a"))


def test_bands_and_merged_levels_are_children_but_a_strong_cause_is_not():
    assert discover(FRAME.assign(high=FRAME.a > 0.3)).derived == (("high", ("a",)),)
    found = discover(FRAME.assign(town=list("pqrs") * 250, country=list("uuvv") * 250))
    assert ("town", "->", "country") in found.graph.edges
    assert not found.options["knowledge"]
    assert (
        discover(
            FRAME.assign(amount=FRAME.a.clip(0).round(1), some=FRAME.a > 0.05)[["amount", "some"]]
        ).derived
        == ()
    )
    treated = FRAME.a > 0
    assert discover(FRAME.assign(a=treated, y=20 * treated + FRAME.b)[["a", "y"]]).derived == ()


def test_a_bootstrap_keeps_the_derived_column_in_every_graph():
    found = discover(FRAME.assign(z=FRAME.a + FRAME.f, year=1), bootstrap=3)
    assert found.stability.shares["a", "->", "z"] == 1
    assert found.set_aside == {"year": "constant"}


def test_numbers_mixed_with_words_are_labels(tmp_path):
    doors = np.array(["2", "3", "4", "5more"])[np.digitize(FRAME.g, [-1, 0, 1])]
    seats = np.array(["2", "4", "more"])[np.digitize(FRAME.h, [-0.5, 0.5])]
    FRAME.assign(g=doors, h=seats).to_csv(path := tmp_path / "cars.csv", index=False)
    kinds = dict((found := discover(path)).data.kinds)
    assert (kinds["g"], kinds["h"], arrows_among(found)) == ("ordinal", "discrete", ARROWS)


def test_a_typing_slip_among_numbers_is_still_refused():
    ages = [*map(str, (40 + 10 * FRAME.a).round().astype(int))]
    with pytest.raises(DataError, match="'4o', which is not a plain number"):
        discover(FRAME.assign(a=["4o", *ages[1:]]))


def test_a_code_for_a_missing_value_is_a_gap_unless_it_is_said_to_be_a_number():
    frame = FRAME.mask(np.random.default_rng(0).random(FRAME.shape) < 0.05, -99)
    found = discover(frame)
    assert arrows_among(found) == ARROWS
    assert {gap.token for gap in found.reading.gaps} == {"-99"}
    assert not discover(frame, na="").reading.gaps


@pytest.mark.parametrize("method", [None, "ges", "pc", "fci", "fcit"])
@pytest.mark.parametrize("draw", [known, known_categories])
def test_a_pair_that_no_row_has_is_listed(draw, method):
    frame = draw(6000)
    frame.loc[:2999, "g"] = frame.loc[3000:, "a"] = np.nan
    found = discover(frame, method)
    assert found.untested == (("a", "g"),)
    assert ("e", "g") in {tuple(sorted(edge[::2])) for edge in found.graph.edges}
    assert "g" not in {other for _, other in found.graph.around["a"]}
    assert "# untested: 1" in found.to_scm()


def test_a_table_of_nothing_but_clutter_is_refused():
    with pytest.raises(DataError, match=r"no column can take part.*'year' \(constant\)"):
        discover({"year": [2020] * 30, "name": [f"n{row}" for row in range(30)]})


@pytest.mark.parametrize("method", ["direct-lingam", "ica-lingam", "cam"])
def test_arrows_that_the_noise_does_not_support_give_no_false_estimate(method):
    found = discover("examples/crops.csv", method)
    query = "E[harvest | do(irrigation = 250)] - E[harvest | do(irrigation = 150)]"
    low, high = estimate(parse(found.to_scm()), "examples/crops.csv", query).interval
    assert 0 < low < 0.75 < high


@pytest.mark.parametrize("options", [{}, {"latents": True}, {"method": "pc"}])
def test_a_derived_column_can_be_a_cause(options):
    frame = FRAME[["a", "b"]].eval("profit = a - b").eval("bonus = profit + @FRAME.f")
    found = discover(frame, **options)
    assert ("profit", "->", "bonus") in found.graph.edges
    assert len(found.graph.edges) == (5 if "method" in options else 3)
    assert find_flaw(found.graph) is None


@pytest.mark.parametrize("latents", [False, True])
@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_share_the_edges_of_their_category(drop_first, latents):
    region = np.random.default_rng(0).integers(4, size=1000)
    dummies = pd.get_dummies(
        pd.DataFrame({"region": np.array(list("NESW"))[region]}), drop_first=drop_first
    )
    frame = dummies.assign(b=FRAME.b, y=np.array([0, 1, 2, -1])[region] + FRAME.a + FRAME.b)
    found = discover(frame, latents=latents)
    assert {*found.graph.linked("y", "<-", "<-o")} == {*dummies, "b"}
    assert find_flaw(found.graph) is None


@pytest.mark.parametrize(
    "values", [[19, 29, 49, 99], [99, 199, 299, 999], range(-1, 15), [3, 4, 5, *[999] * 9]]
)
def test_a_number_that_only_looks_like_a_code_stays(values):
    found = discover(FRAME.assign(p=np.random.default_rng(0).choice(values, 1000)))
    assert not found.reading.gaps


def test_ticks_ratios_and_days_are_variables():
    rng = np.random.default_rng(0)
    ticked, ratio = rng.random(1000) < 0.4, rng.integers(3, size=1000)
    causes = {
        "tick": np.where(ticked, "x", None),
        "ratio": np.array(["1:10", "1:20", "1:50"])[ratio],
        "day": ROWS + 1,
    }
    found = discover({**causes, "y": ticked + ratio + ROWS / 500 + FRAME.a})
    assert (arrows_among(found, found.graph.nodes), found.set_aside) == (
        {(name, "y") for name in causes},
        {},
    )


def test_a_copy_that_a_query_names_stays():
    found = discover(FRAME.assign(twice=2 * FRAME.b), bootstrap=2, query="E[c | do(twice = 1)]")
    assert found.set_aside == {"b": "a copy of twice"}
