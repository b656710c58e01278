"""The choice of a method when none is named."""

import json

import numpy as np
import pandas as pd
import pytest
from support.commands import run

from causaldsl import Covariance, UsageError, discover, parse, project
from causaldsl.discovery import default
from causaldsl.limits import limited


def collider(rows=400):
    """a -> c <- b, and c -> d."""
    a, b, c, d = np.random.default_rng(1).normal(size=(4, rows))
    c += a + b
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d + c})


def gappy(frame, complete):
    """All but the first rows lack one value each."""
    values = frame.to_numpy().copy()
    rest = np.arange(complete, len(values))
    values[rest, rest % values.shape[1]] = np.nan
    return pd.DataFrame(values, columns=frame.columns)


FRAME = collider()
WIDE = np.random.default_rng(0).normal(size=(8, 12))
MIXED = FRAME.assign(a=FRAME.a > 0)
TOWNS = FRAME.assign(town=list("pqrs") * 100, country=list("uuvv") * 100)


@pytest.mark.parametrize(
    ("data", "plain", "hidden", "words"),
    [
        (FRAME, "exact", "fcit", "4 columns and 400 rows"),
        (Covariance(FRAME.cov(), 400), "exact", "fcit", "4 columns and 400 rows"),
        (MIXED, "exact", "fcit", "4 columns"),
        (FRAME > 0, "exact", "fcit", "4 columns"),
        (gappy(FRAME, 0), "exact", "fcit", "4 columns"),
        (WIDE, "pc", "fci", "a score needs 10 rows"),
        (TOWNS, "exact", "fcit", "6 columns"),
        (parse("a -> b <- c"), "pc", "fci", "an oracle"),
    ],
)
def test_the_choice_follows_the_data_and_runs_that_method(data, plain, hidden, words):
    for latents, method in (False, plain), (True, hidden):
        found, named = discover(data, latents=latents), discover(data, method, latents=latents)
        assert (found, named.reason) == (named, None)
        assert words in found.reason == found.to_dict()["reason"]
        assert f"# {method} was chosen because {found.reason}\n" in found.to_scm()
        assert parse(found.to_scm()).graph == found.graph


def test_a_model_with_hidden_causes_gets_its_pag():
    for model in parse("latent u; a, u -> b; u, d -> c"), parse("a -> b <-> c <- d"):
        assert discover(model).graph == project(model, "pag")


@pytest.mark.parametrize(
    ("limits", "options", "method", "restarts"),
    [
        ((3, 4), {}, "boss", 0),
        ((3, 4), {"restarts": 2}, "boss", 2),
        ((3, 4), {"latents": True}, "fcit", 0),
        ((3, 4), {"latents": True, "start": "ges"}, "fcit", None),
        ((3, 3), {}, "ges", None),
        ((3, 3), {"restarts": 2}, "boss", 2),
        ((3, 3), {"latents": True}, "fcit", None),
        ((3, 3), {"latents": True, "restarts": 2}, "fcit", 2),
    ],
)
def test_many_columns_get_a_quicker_search(monkeypatch, limits, options, method, restarts):
    monkeypatch.setitem(default.BOSS_COLUMNS, "linear", limits)
    found = discover(FRAME, **options)
    assert (found.method, found.options.get("restarts")) == (method, restarts)
    with limited(ges_variables=3):
        assert discover(FRAME).method == "pc"


@pytest.mark.parametrize(
    ("options", "plain", "hidden"),
    [
        ({"alpha": 0.02}, "pc", "fcit"),
        ({"test": "rank"}, "pc", "fci"),
        ({"colliders": "majority"}, "pc", "gfci"),
        ({"penalty": 3}, "exact", "fcit"),
        ({"moves": 2}, "gsp", "gspo"),
        ({"time_limit": 1000}, "exact", "fcit"),
    ],
)
def test_options_steer_the_choice_and_are_honoured(options, plain, hidden):
    for latents, method in (False, plain), (True, hidden):
        found = discover(FRAME, latents=latents, **options)
        assert found.method == method
        assert options.items() <= found.options.items()


def test_many_columns_get_a_higher_penalty_unless_the_user_sets_the_score():
    noise = np.random.default_rng(0).normal(size=(300, 101))
    found, usual = discover(noise), discover(noise, score="gaussian-bic")
    assert (found.options["penalty"], usual.options["penalty"]) == (3, 2)
    assert len(found.graph.edges) < len(usual.graph.edges)
    assert discover(noise, penalty=4).options["penalty"] == 4


def test_options_that_ask_for_nothing_do_not_steer():
    assert discover(FRAME, device="cpu", depth=None) == discover(FRAME)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1": 0.1}, "for l1, name the method: notears, dagma"),
        ({"start": "ges"}, "name the method: gfci"),
        ({"alpha": 0.1, "l1": 0.1}, "no method takes alpha and l1"),
        ({"latents": True, "l1": 0.1}, "no method takes l1 and latents"),
        ({"alpah": 0.1}, "unknown option 'alpah'.*alpha"),
        ({"method": "boss", "latents": True}, "boss assumes no hidden common causes"),
        ({"method": "boss", "evidence": True}, "boss keeps no tests"),
        ({"latents": "no"}, "True or False"),
    ],
)
def test_what_cannot_be_honoured_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        discover(FRAME, **options)


def test_a_bootstrap_chooses_once_on_all_rows():
    data = gappy(FRAME, 70)
    found = discover(data, bootstrap=4)
    assert found.stability.graphs == discover(data, "boss", bootstrap=4).stability.graphs
    assert (found.method, found.reason) == ("boss", discover(data).reason)


def test_halves_may_have_fewer_rows_than_columns():
    wide = np.random.default_rng(0).normal(size=(20, 12))
    levels = collider(30).assign(**{f"k{n}": [f"l{i % n}" for i in range(30)] for n in (7, 8)})
    for data in wide, levels:
        found = discover(data, bootstrap=2)
        assert (found.method, len(found.stability.graphs)) == ("boss", 2)


@pytest.mark.parametrize(
    ("flags", "method"),
    [([], "exact"), (["--latents"], "fcit"), (["--explain", "a"], "pc")],
)
def test_the_command_says_which_method_and_why(tmp_path, flags, method):
    FRAME.to_csv(path := tmp_path / "rows.csv", index=False)
    outcome = run("discover", path, "--format", "json", *flags)
    found = json.loads(outcome.stdout)
    assert (found["method"], bool(found["evidence"])) == (method, "--explain" in flags)
    assert found["reason"]
    assert {(a, b) for a, _, b in found["graph"]["edges"]} == {("a", "c"), ("b", "c"), ("c", "d")}
