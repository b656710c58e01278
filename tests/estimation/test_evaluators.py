"""The evaluators of formulas agree with each other, also on where there is no value."""

import itertools

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causaldsl as cd
from causaldsl.api.models import as_query
from causaldsl.estimation.estimate.values import Operand, evaluate
from causaldsl.ir.evaluation import number_at
from causaldsl.ir.formulas import Variable

FORMS = [
    "({} + {})",
    "({} * {})",
    "({} > {})",
    "({} == {})",
    "({} > 0 and {} > 0)",
    "({} > 0 or {} > 0)",
    "(not {} > {})",
    "(if {} > 0 then {} else y)",
    "max({}, {})",
    "sqrt({} - {})",
    "logistic(-1000 * {} * {})",
    "(abs({}) ^ abs({}))",
]
FORMULAS = st.recursive(
    st.sampled_from(["y", "(y - 1)", "(-y)", "sqrt(y)"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=5,
)


def or_none(function):
    try:
        return round(float(function()), 9)
    except cd.CausalDslError:
        return None


@settings(max_examples=150, derandomize=True, deadline=None)
@given(FORMULAS, st.sampled_from([-2, 0, 1, 3]))
def test_scalars_columns_and_simulation_agree(text, y):
    model = cd.parse(f"y := {y}")
    formula = as_query(model, f"E[{text}]").formula.formula
    values = [
        or_none(lambda: number_at(model, formula, {Variable("y"): y})),
        or_none(lambda: evaluate(model, formula, {"y": Operand(float(y))})),
        or_none(lambda: cd.simulate(cd.parse(f"y := {y}; w := 0 + {text}"), 1)["w"][0]),
    ]
    for first, second in itertools.combinations(values, 2):
        assert first == second


def test_an_event_without_a_value_is_refused_unless_it_is_guarded():
    model, rows = cd.parse("observed y"), pd.DataFrame({"y": [-1.5, 0.5, 2.5, 3.5] * 25})
    with pytest.raises(cd.DataError, match="undefined"):
        cd.estimate(model, rows, "P(log(y) > 0)")
    assert cd.estimate(model, rows, "P(y > 0 and log(y) > 0)").estimate == pytest.approx(0.5)
