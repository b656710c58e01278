"""A header in another letter case gives the answer of the model's own spelling."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support.series import ARROWS, COHORT, cohort, series

import causaldsl as cd

MODEL = cd.parse("""discrete site {north, NA}; site, age -> dose, pain; dose -> pain
    query E[pain | do(dose = 1)] - E[pain | do(dose = 0)]""")
RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"site": RANDOM.choice(["north", "NA"], 400), "age": RANDOM.normal(size=400)})
ROWS["dose"] = 1.0 * (ROWS.age + RANDOM.logistic(size=400) > 0)
ROWS["pain"] = ROWS.age + ROWS.dose + RANDOM.normal(size=400)
UPPER = ROWS.rename(columns=str.upper)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": pyreadstat.write_sav,
}


def effect(data, model=MODEL, *query, **options):
    return cd.estimate(model, data, *query, learner="linear", **options).estimate


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_kind_of_file(suffix, tmp_path):
    WRITERS[suffix](UPPER, path := tmp_path / f"rows.{suffix}")
    assert effect(path) == pytest.approx(effect(ROWS))


def test_the_other_functions():
    assert cd.fit(line := cd.parse("age, dose -> pain"), UPPER).model == cd.fit(line, ROWS).model
    assert cd.falsify(MODEL, UPPER).to_frame().equals(cd.falsify(MODEL, ROWS).to_frame())
    assert cd.report(MODEL, UPPER).render("markdown") == cd.report(MODEL, ROWS).render("markdown")
    assert "age" in cd.discover(UPPER, knowledge=line).graph.parents("pain")


def test_options_name_a_column_as_the_table_does():
    coded = UPPER.assign(PAIN=UPPER.PAIN.mask(UPPER.index < 20, -99))
    gappy = ROWS.assign(pain=ROWS.pain.mask(ROWS.index < 20))
    assert effect(coded, na={"PAIN": -99}) == effect(gappy)


def test_a_matrix_whose_rows_are_in_another_order(tmp_path):
    model, path = cd.parse("age, dose -> pain"), tmp_path / "matrix.csv"
    UPPER.cov(numeric_only=True).iloc[::-1].to_csv(path)
    truth = cd.fit(model, cd.Covariance(ROWS.cov(numeric_only=True), 400)).to_frame().value
    assert list(cd.fit(model, path, rows=400).to_frame().value) == pytest.approx(list(truth))


def test_the_exact_spelling_wins():
    assert effect(ROWS.assign(AGE=0.0, Pain="text")) == effect(ROWS)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (MODEL, UPPER.assign(Age=ROWS.pain)),
        (cd.parse("observed age, Age, pain; age, Age -> pain"), UPPER),
        (cd.parse("observed age, AGE, pain; age, AGE -> pain"), UPPER),
    ],
)
def test_nothing_is_guessed_among_several(model, data):
    with pytest.raises(cd.DataError, match=r"no column for .*'age'"):
        cd.fit(model, data)


def test_a_latent_variable_takes_no_column():
    hidden = cd.parse("latent site; site -> age; age -> dose, pain; dose -> pain")
    assert effect(UPPER, hidden, "E[pain | do(dose = 1)]") == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("is_wide", [False, True])
def test_waves(is_wide):
    rows, regime = cohort(1_500), (cd.parse(COHORT), "P(y[3] = 1 | do(a[*] = 1))")
    if is_wide:
        rows = rows.pivot(index="id", columns="visit").reset_index(drop=True)
        rows.columns = [f"{name}_{wave}" for name, wave in rows.columns]
    assert effect(rows.rename(columns=str.upper), *regime) == effect(rows, *regime)


def test_series():
    rows, model = series(0), cd.parse(ARROWS)
    upper = rows.rename(columns=str.upper)
    assert cd.fit(model, upper).model == cd.fit(model, rows).model
    found, truth = (cd.discover(each, lags=2, knowledge=model) for each in (upper, rows))
    assert found.graph == truth.graph
