"""Studies with a known truth whose regressions jump or bend too sharply for a cubic spline."""

from collections.abc import Callable
from functools import partial

import numpy as np
from studies import EFFECT, ROWS, Case, Tables, coin

DOSES = (0, 5, 10, 20, 40, 50, 60, 80, 100, 150, 200, 400)
DIAGNOSES = tuple(f"d{k}" for k in range(12))
FINDINGS = tuple(f"z{k}" for k in range(5))


def saturating_dose(random: np.random.Generator, rows: int) -> Tables:
    """An Emax curve on twelve doses, of which the lowest has half of the full effect of 3."""
    x, (z, noise) = random.choice(DOSES, rows), random.normal(size=(2, rows))
    return {"rows": {"z": z, "x": x, "y": 3 * x / (x + 5) + z + noise}}


def pension_age(random: np.random.Generator, rows: int) -> Tables:
    """Treatment and outcome both jump at the age z = 65. The effect is 1."""
    z, (g, noise) = random.uniform(40, 90, rows), random.normal(size=(2, rows))
    x = coin(random, np.where(z >= 65, 2.0, -2.0))
    return {"rows": {"z": z, "g": g, "x": x, "y": x + 3 * (z >= 65) + g + noise / 2}}


def frailty_score(random: np.random.Generator, rows: int) -> Tables:
    """Twelve related diagnoses confound by their count, along a U. The effect is 1."""
    frailty = random.normal(size=rows)
    diagnoses = {name: coin(random, frailty - 0.5) for name in DIAGNOSES}
    risk = abs(sum(diagnoses.values()) - 5) / 3 - 0.8
    x = coin(random, risk)
    return {"rows": diagnoses | {"x": x, "y": x + 1.5 * risk + random.normal(size=rows)}}


def seasons(random: np.random.Generator, rows: int) -> Tables:
    """Treatment and outcome both rise each winter, through eight years z. The effect is 1."""
    z = random.uniform(0, 8, rows)
    x = coin(random, winter := np.cos(2 * np.pi * z))
    return {"rows": {"z": z, "x": x, "y": x + winter + random.normal(size=rows)}}


def slopes_by_site(random: np.random.Generator, rows: int) -> Tables:
    """Age z matters differently in each of 20 sites, to treatment and outcome. The effect is 1."""
    site, z = random.integers(0, 20, rows), random.normal(size=rows)
    x = coin(random, risk := 0.6 * random.normal(size=20)[site] * z)
    y = x + 1.5 * risk + random.normal(size=rows)
    return {"rows": {"site": np.char.add("s", site.astype(str)), "z": z, "x": x, "y": y}}


def by_rule(
    rule: Callable[[np.ndarray], np.ndarray], times: float, random: np.random.Generator, rows: int
) -> Tables:
    """A rule in five findings moves treatment and outcome, in `times` the rows. The effect is 1."""
    z = random.normal(size=(len(FINDINGS), round(times * rows)))
    x = coin(random, risk := rule(z))
    y = x + 1.5 * risk + random.normal(size=len(x))
    return {"rows": dict(zip(FINDINGS, z, strict=True)) | {"x": x, "y": y}}


def guideline(z: np.ndarray) -> np.ndarray:
    return np.where(z[0] > 0.2, (z[1] > -0.4) & (z[2] < 0.8), (z[3] > 0.6) | (z[4] < -1)) * 2.0 - 1


def worst_finding(z: np.ndarray) -> np.ndarray:
    return 1.2 * (z[:4].max(axis=0) - 1)


def three_of_five(z: np.ndarray) -> np.ndarray:
    return 2.0 * ((z > 0.1).sum(axis=0) >= 3) - 1


def out_of_range(z: np.ndarray) -> np.ndarray:
    return 2.0 * (abs(z[:3]) > 1.2).any(axis=0) - 1


def dose_by_guideline(random: np.random.Generator, rows: int) -> Tables:
    """The guideline raises a dose, whose slope is 1."""
    z = random.normal(size=(len(FINDINGS), rows))
    x = 0.5 + 0.4 * guideline(z) + random.normal(size=rows)
    y = x + 1.5 * guideline(z) + random.normal(size=rows)
    return {"rows": dict(zip(FINDINGS, z, strict=True)) | {"x": x, "y": y}}


def beyond_the_controls(random: np.random.Generator, rows: int) -> Tables:
    """Few treated and a large pool. 8% of the treated lie past it, where the outcome bends."""
    pool, count = random.normal(-1.5, 1.2, 8 * rows), rows // 5
    near, far = random.uniform(-0.5, 1.4, count), random.uniform(1.6, 2.6, count)
    a = np.append(pool[pool < 1.5], np.where(random.random(count) < 0.08, far, near))
    x, (b, noise) = 1 * (np.arange(len(a)) >= len(a) - count), random.normal(size=(2, len(a)))
    y = x + a + b + 3 * np.maximum(a - 1.3, 0) ** 2 + noise
    return {"rows": {"a": a, "b": b, "x": x, "y": y}}


BY_FINDINGS = f"{', '.join(FINDINGS)} -> x, y; x -> y; {ROWS}; {EFFECT}"
AWKWARD_CURVES = {
    "guideline": Case(BY_FINDINGS, 1, partial(by_rule, guideline, 5)),
    "worst-finding": Case(BY_FINDINGS, 1, partial(by_rule, worst_finding, 5)),
    "guideline-in-a-clinic": Case(BY_FINDINGS, 1, partial(by_rule, guideline, 0.6)),
    "three-of-five": Case(BY_FINDINGS, 1, partial(by_rule, three_of_five, 1)),
    "out-of-range": Case(BY_FINDINGS, 1, partial(by_rule, out_of_range, 1)),
    "dose-by-guideline": Case(BY_FINDINGS, 1, dose_by_guideline),
    "shift-by-guideline": Case(
        f"{', '.join(FINDINGS)} -> x, y; x -> y; {ROWS}; intervention more {{ x := x + 0.5 }}; "
        "query E[y | do(more)] - E[y]",
        0.5,
        dose_by_guideline,
    ),
    "treated-beyond-the-controls": Case(
        f"a, b -> x, y; x -> y; binary x; {ROWS}; query E[y[x = 1] - y[x = 0] | x = 1]",
        1,
        beyond_the_controls,
    ),
    "seasons": Case(f"z -> x, y; x -> y; {ROWS}; {EFFECT}", 1, seasons),
    "slopes-by-site": Case(f"site, z -> x, y; x -> y; {ROWS}; {EFFECT}", 1, slopes_by_site),
    "count-of-diagnoses": Case(
        f"{', '.join(DIAGNOSES)} -> x, y; x -> y; {ROWS}; {EFFECT}", 1, frailty_score
    ),
    "saturating-dose": Case(
        f"z -> x, y; x -> y; {ROWS}; query E[y | do(x = 5), z = 0] - E[y | do(x = 0), z = 0]",
        1.5,
        saturating_dose,
    ),
    "rule-at-pension-age": Case(
        f"z -> x, y; g, x -> y; {ROWS}; intervention rule {{ x := if g > 0 then 1 else 0 }}\n"
        "query E[y | do(rule)] - E[y | do(x = 0)]",
        0.5,
        pension_age,
    ),
}
