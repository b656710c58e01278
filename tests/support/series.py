"""Series and cohorts with a known truth, drawn without the product."""

import numpy as np
import pandas as pd
from scipy.special import expit

from causaldsl.discovery.registry import METHODS

FOR_ROWS = [name for name, entry in METHODS.items() if not entry.needs_lags]
"""The methods that take independent rows."""
OWN_PASTS = {(f"{name}[t-1]", "->", f"{name}[t]") for name in "abcd"}
EDGES = OWN_PASTS | {("a[t-2]", "->", "b[t]"), ("b[t]", "->", "c[t]")}
ARROWS = "time t\n" + "\n".join(map(" ".join, sorted(EDGES)))


def series(seed, steps=600, *, noise="normal", curve=lambda a: a, level=0):
    """Each series keeps 0.6 of its last value, and the two other `EDGES` weigh 0.5."""
    random = np.random.default_rng(seed)
    rows = getattr(random, noise)(size=(steps + 30, 4))
    for t in range(2, len(rows)):
        rows[t] += 0.6 * rows[t - 1] + level
        rows[t, 1] += 0.5 * curve(rows[t - 2, 0])
        rows[t, 2] += 0.5 * rows[t, 1]
    return pd.DataFrame(rows[30:], columns=list("abcd"))


def panel(units, steps, spread):
    """Units whose levels differ, and go together across the series, by `spread`."""
    random = np.random.default_rng(0)
    levels = spread * (random.normal(size=(units, 4)) + random.normal(size=(units, 1)))
    parts = (
        series(k, steps, level=own).assign(id=k, year=range(steps)) for k, own in enumerate(levels)
    )
    return pd.concat(parts, ignore_index=True)


COHORT = """time t in 1..3; binary a; event y
    l[t-1], a[t-1] -> l[t], a[t]; l[t] -> a[t], y[t]; a[t] -> y[t]
    intervention guided { a[t] := l[t] > 0 }"""


def cohort(people, rule=None, seed=0):
    """A long table. Without a `rule` for treatment, those with a high l tend to drop out."""
    random, rows = np.random.default_rng(seed), []
    marker, treated, is_seen = np.zeros(people), np.zeros(people), np.ones(people, bool)
    for visit in 1, 2, 3:
        marker = 0.6 * marker - 0.6 * treated + random.normal(size=people)
        chosen = random.random(people) < expit(marker + treated - 0.4)
        treated = 1 * (chosen if rule is None else rule(marker))
        event = 1 * (random.random(people) < expit(0.8 * marker - 0.7 * treated - 2))
        columns = {"id": range(people), "visit": visit, "l": marker, "a": treated, "y": event}
        rows.append(pd.DataFrame(columns)[is_seen])
        is_lost = (random.random(people) < expit(marker - 2)) & (rule is None)
        is_seen = is_seen & (event == 0) & ~is_lost
    return pd.concat(rows, ignore_index=True)


def true_risks(rule):
    """By each wave."""
    people = 400_000
    return cohort(people, rule).groupby("visit").y.sum().cumsum().to_numpy() / people
