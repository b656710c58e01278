"""`fit` against lavaan 0.7.2, whose numbers for these seeded data are in lavaan.json.

To write that file again, with R: `PYTHONPATH=tests python tests/fitting/test_fit_lavaan.py`.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.lavaan import Case, disagreements, lavaan_numbers, name_of

from causaldsl import convert, fit, parse

NUMBERS = Path(__file__).with_name("lavaan.json")


def population(rows=300):
    """Skewed, heavy-tailed data that none of the models fits exactly."""
    random = np.random.RandomState(0)  # Its stream is the same in every NumPy.

    def noise():
        return random.standard_t(7, rows) + 0.3 * random.exponential(size=rows)

    x, common = 2 + noise(), noise()
    z = 0.5 * x + noise()
    m = 1 + 0.6 * x + 0.15 * z + noise()
    f = 0.5 * x + noise()
    g = 0.6 * f + noise()
    columns = {"x": x, "z": z, "m": m, "y": 0.5 * m + 0.2 * x + noise() * (1 + 0.3 * abs(x - 2))}
    columns["sex"] = (x + noise() > 2).astype(int)
    for j, loading in enumerate([1, 0.8, 1.2], 1):
        columns[f"a{j}"] = 3 + loading * f + noise() + 0.3 * common * (j == 2)
        columns[f"b{j}"] = 1 + loading * g + noise() + 0.5 * common * (j == 2)
    level, slope = 50 + 2 * noise(), 1 + 0.7 * noise()
    columns |= {f"t{t}": level + t * slope + 0.05 * t * t + noise() for t in range(4)}
    return pd.DataFrame(columns)


def case(model, *, gaps=False, robust=False):
    data = population()
    data = data[[name for name in data if name in re.findall(r"\w+", model)]]
    if gaps:  # At random, and not completely so: the first column decides.
        first, random = data.iloc[:, 0], np.random.RandomState(1)
        chance = 0.1 + 0.25 * (first > first.median()).to_numpy()[:, None]
        data = data.mask((random.uniform(size=data.shape) < chance) & (data.columns != first.name))
    return Case(model, data, robust)


MEDIATION = "m ~ a*x; y ~ b*m + c*x + z; ab := a*b; total := c + ab; share := ab/total"
FACTORS = "f =~ a1 + a2 + a3; g =~ b1 + b2 + b3; g ~ p*f; f ~ q*x; pq := p*q"
GROWTH = """i =~ 1*t0 + 1*t1 + 1*t2 + 1*t3; s =~ 0*t0 + 1*t1 + 2*t2 + 3*t3
t0 + t1 + t2 + t3 ~ 0*1; i ~ mi*1; s ~ ms*1; t0 ~~ v*t0; t1 ~~ v*t1; last := mi + 3*ms"""
EFFECTS_CODING = """f =~ NA*a1 + l1*a1 + l2*a2 + l3*a3; l1 + l2 + l3 == 3
a1 ~ i1*1; a2 ~ i2*1; a3 ~ i3*1; f ~ NA*1; i1 + i2 + i3 == 0; y ~ f"""
CASES = {
    "mediation": case(MEDIATION),
    "mediation, robust": case(MEDIATION, robust=True),
    "mediation, gaps": case(MEDIATION, gaps=True),
    "mediation, gaps, robust": case(MEDIATION, gaps=True, robust=True),
    "factors": case(FACTORS),
    "factors, robust": case(FACTORS, robust=True),
    "factors, gaps, robust": case(FACTORS, gaps=True, robust=True),
    "growth": case(GROWTH),
    "growth, gaps": case(GROWTH, gaps=True),
    "effects coding": case(EFFECTS_CODING),
    "three constraints": case(
        "m ~ a*x + b*z; y ~ c*m + d*x; y ~~ v*y; m ~~ w*m; a + b == 0.8; 2*d == c - 0.1; v == 2*w"
    ),
    "a constraint on a definition": case("y ~ a*x + b*m; m ~ x; both := a + b; both == 0.6"),
    "functions": case("y ~ a*x + b*m; d := exp(a)/(1 + b^2) - sqrt(abs(a*b)) + plogis(log(b))"),
    "a written covariance": case("m ~ x + z; y ~ m; x ~~ z"),
    "a slope fixed at 0": case("m ~ x + 0*z; y ~ m"),
    "a written intercept": case("m ~ x + z; y ~ m + 1"),
    "a fixed intercept": case("m ~ x + z; y ~ m + 0*1", robust=True),
    "a fixed variance": case("m ~ x + z; y ~ m; y ~~ 2*y; m ~~ 1.2*m", robust=True),
    "a population model": case("m ~ 0.6*x + 0.2*z; y ~ 0.5*m"),
    "a binary predictor": case("m ~ x + sex; y ~ m", robust=True),
    "feedback": case("m ~ a*y + x; y ~ b*m + z + a1; m ~~ y; gain := a*b"),
    "feedback, gaps, robust": case("m ~ y + x; y ~ m + z", gaps=True, robust=True),
    "feedback between factors": case("f =~ a1 + a2 + a3; g =~ b1 + b2 + b3; f ~ g + x; g ~ f + z"),
    "a known reliability": case("f =~ m; m ~~ ((1 - 0.8)*2)*m; y ~ f; f ~ x"),
}


@pytest.fixture(scope="module")
def numbers():
    return json.loads(NUMBERS.read_text())


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_every_number_is_lavaans(name, numbers):
    found = CASES[name].fitted()
    assert disagreements(found, numbers[name]) == []
    assert not found.problems
    assert parse(found.to_scm()) == found.model
    assert json.loads(found.render("json"))["goodness"]["srmr"] == found.goodness.srmr


@pytest.mark.parametrize("name", ["factors", "growth, gaps", "effects coding"])
def test_each_of_lavaans_modifications_is_listed_unless_it_closes_a_cycle(name, numbers):
    found = CASES[name].fitted()
    theirs = {name_of(*row[:3]) for row in numbers[name]["modifications"]}
    missed = theirs - {each.name for each in found.modifications}
    assert missed <= {"f -> x", "g -> x", "g -> f", "y -> f"}
    assert len(theirs) > 5
    indices = [round(each.index, 6) for each in found.modifications]
    assert indices == sorted(indices, reverse=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_an_export_is_the_same_model(name):
    first = CASES[name].fitted()
    text = convert(parse(CASES[name].model, format="lavaan"), "lavaan")
    again = fit(parse(text, format="lavaan"), CASES[name].data, robust=CASES[name].robust)
    assert again.goodness.degrees_of_freedom == first.goodness.degrees_of_freedom
    for each in (*first.parameters, *first.defined):
        numbers = again[each.name].value, again[each.name].standard_error or 0
        assert numbers == pytest.approx((each.value, each.standard_error or 0), rel=1e-5)


@pytest.mark.slow
def test_lavaan_still_gives_these_numbers_and_the_same_for_our_exports():
    if not shutil.which("Rscript") or subprocess.call(["Rscript", "-e", "library(lavaan)"]):
        pytest.skip("needs R with lavaan and jsonlite")
    exports = {
        f"{name}, exported": each._replace(
            model=convert(parse(each.model, format="lavaan"), "lavaan")
        )
        for name, each in CASES.items()
        if not each.robust
    }
    cases = CASES | exports
    for name, theirs in lavaan_numbers(cases).items():
        assert disagreements(cases[name].fitted(), theirs) == [], name


if __name__ == "__main__":
    entries = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in lavaan_numbers(CASES).items())
    NUMBERS.write_text("{\n" + ",\n".join(entries) + "\n}\n")
