"""Ratings and answers that are written in words."""

import numpy as np
import pandas as pd
import pytest

import causaldsl as cd
from causaldsl.data.ratings import rating_order

TRUTH = "a ~ Normal(0, 1); b ~ Normal(0, 1); c := a + b + Normal(0, 1); d := c + Normal(0, 1)"


@pytest.mark.parametrize(
    "scale",
    [
        ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly Agree"],
        ["Very unlikely", "Somewhat unlikely", "Somewhat likely", "Very likely"],
        ["never", "sometimes", "often", "always"],
        ["Poor", "Fair", "Good", "Very good", "Excellent"],
        ["1 - nie", "2 - selten", "10 - immer"],
    ],
)
def test_a_scale_is_put_in_order(scale):
    assert [sorted(scale)[k] for k in rating_order(sorted(scale))] == scale


@pytest.mark.parametrize("labels", [["north", "south", "union"], ["agree", "disagree", "no idea"]])
def test_other_labels_have_none(labels):
    assert rating_order(labels) is None


def test_one_rating_in_words_gives_the_graph_of_numbers():
    hidden = cd.simulate(cd.parse(TRUTH), 2_000)
    rows = hidden.apply(lambda own: np.digitize(own / own.std(), [-1.3, -0.5, 0.5, 1.3]))
    words = np.array(["Never", "Rarely", "Sometimes", "Often", "Always"])
    assert cd.discover(rows.assign(c=words[rows.c])).graph == cd.discover(rows).graph


def test_three_ratings_among_more_categories_keep_their_order():
    hidden = cd.simulate(cd.parse(TRUTH), 2_000)[[*"abc"]]
    rows = hidden.apply(lambda own: np.digitize(own / own.std(), [-1.3, -0.5, 0.5, 1.3]))
    others = np.random.default_rng(0).choice(["p", "q"], (4, len(rows)))
    found = cd.discover(rows.assign(**dict(zip("wxyz", others, strict=True))))
    assert (found.options["score"], found.graph.parents("c")) == ("copula-bic", ["a", "b"])


def test_a_binary_variable_reads_no_and_yes():
    rows = cd.simulate(cd.parse("x ~ Bernoulli(0.5); y ~ Bernoulli(0.2 + 0.5*x)"), 300)
    worded = pd.DataFrame(
        {"x": np.where(rows.x == 1, "Yes", "No"), "y": np.where(rows.y == 1, "y", "n")}
    )
    model = cd.parse("binary x, y; x -> y; query E[y | do(x = 1)]")
    assert cd.estimate(model, worded).estimate == cd.estimate(model, rows).estimate
