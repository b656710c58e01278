"""Models with time: `python benchmarks/over_time.py cohorts|series|waves|simulate`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits
from timing import Comparison, print_table, timed

import causaldsl as cd

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
Rule = Callable[[np.ndarray], np.ndarray]


def cohort(random: np.random.Generator, people: int, rule: Rule | None = None) -> pd.DataFrame:
    """The long table of examples/visits.scm. Under a `rule` for treatment, nobody drops out."""
    age, marker, treated = random.normal(size=people), np.zeros(people), np.zeros(people)
    is_seen, visits = np.ones(people, bool), []
    for visit in (1, 2, 3):
        marker = 0.6 * marker + 0.4 * age - 0.6 * treated + random.normal(0, 0.8, people)
        chance = expit(-0.6 + 0.8 * marker + 1.8 * treated)
        treated = 1 * (random.random(people) < chance if rule is None else rule(marker))
        risk = expit(-2.3 + 0.6 * marker + 0.2 * marker**2 + 0.3 * age - 0.7 * treated)
        stroke = 1 * (random.random(people) < risk)
        columns = {"age": age, "marker": marker, "treated": treated, "stroke": stroke}
        visits.append(pd.DataFrame({"id": range(people), "visit": visit, **columns})[is_seen])
        is_lost = random.random(people) < expit(-2.2 + 0.7 * marker - 0.4 * treated)
        is_seen = is_seen & (stroke == 0) & ~(is_lost & (rule is None))
    return pd.concat(visits).sort_values(["id", "visit"])


def true_risk(rule: Rule, visit: int = 3, people: int = 2_000_000) -> float:
    rows = cohort(np.random.default_rng(0), people, rule)
    return rows.stroke[rows.visit <= visit].sum() / people


def unless_refused(model: cd.Model, rows: pd.DataFrame, query: str) -> cd.Estimate | None:
    try:
        return cd.estimate(model, rows, query)
    except cd.DataError:
        return None


def cohort_coverage(sets: int) -> None:
    model = cd.load(EXAMPLES / "visits.scm")
    always, never = ([true_risk(f, v) for v in (1, 2, 3)] for f in (np.ones_like, np.zeros_like))
    truths = {"always": always[-1] - never[-1], "guided": true_risk(lambda marker: marker > 0)}
    found: dict[str, list] = {name: [] for name in truths}
    for seed in range(sets):
        rows = cohort(np.random.default_rng(seed + 1), 2_000)
        for name in truths:
            found[name].append(unless_refused(model, rows, name))
    for name, truth in truths.items():
        print_coverage(f"Cohort of 2,000, `{name}`", found[name], truth)
    curves = [each.details.regimes[0].risks for each in found["always"] if each]
    held = [
        all(e.band[0] <= r <= e.band[1] for e, r in zip(c, always, strict=True)) for c in curves
    ]
    print(f"| Its band under `treated[*] = 1` | | {np.mean(held):.1%} | | | |", flush=True)


def series_coverage(sets: int) -> None:
    model = cd.load(EXAMPLES / "warehouse.scm")
    arrows = cd.parse("time t\n" + "\n".join(f"{a} -> {b}" for a, _, b in model.graph.edges))
    later = "E[stock[t] | do(orders[t-6] = 11)] - E[stock[t] | do(orders[t-6] = 10)]"
    level = "E[stock[t] | do(orders[t-3] = 11)]"
    for name, query in ("the effect six weeks on", later), ("a mean under an order", level):
        truth, found = cd.compute(model, query, draws=4_000_000).value, []
        for seed in range(sets):
            rows = cd.simulate(model, 2_100, seed=seed + 1)[100:]
            found.append(unless_refused(arrows, rows, query))
        print_coverage(f"Series of 2,000 weeks, {name}", found, truth)


def print_coverage(name: str, found: list, truth: float) -> None:
    answered = [each for each in found if each]
    values, errors, low, high = np.array(
        [[e.estimate, e.standard_error, *e.interval] for e in answered]
    ).T
    coverage = np.mean((low <= truth) & (truth <= high))
    print(
        f"| {name} | {1 - len(answered) / len(found):.0%} | {coverage:.1%} "
        f"| {np.median(values) - truth:.4f} | {values.std():.4f} | {np.median(errors):.4f} |",
        flush=True,
    )


def long_study(waves: int, people: int) -> tuple[cd.Model, pd.DataFrame]:
    """Five variables a wave, one of them an event, and a treatment that is seldom changed."""
    text = f"""time t in 1..{waves}; binary a, w; event y
        u[t] := 0.6*u[t-1] - 0.3*a[t-1] + Normal(0, 0.8)
        v[t] := 0.5*v[t-1] + 0.3*u[t] + Normal(0, 0.8)
        w[t] ~ Bernoulli(logistic(0.5*v[t] + w[t-1] - 0.5))
        a[1] ~ Bernoulli(logistic(0.5*u[1]))
        a[t] ~ Bernoulli(logistic(7*a[t-1] - 3.5 + 0.4*u[t] + 0.2*w[t]))
        y[t] ~ Bernoulli(logistic(-4 + 0.4*u[t] + 0.3*v[t] - 0.4*a[t]))
        u[0] := 0; v[0] := 0; w[0] := 0; a[0] := 0
        query P(y[{waves}] = 1 | do(a[*] = 1)) - P(y[{waves}] = 1 | do(a[*] = 0))"""
    model = cd.parse(text)
    return model, cd.simulate(model, people)


def growth() -> None:
    print("| Waves | `identify` | `estimate`, with that | For each wave | Estimate | Truth |")
    print("|--:|--:|--:|--:|--:|--:|")
    cd.estimate(*long_study(3, 1_000))
    for waves in (5, 10, 20, 40):
        model, rows = long_study(waves, 10_000)
        seconds, found = timed(cd.estimate, model, rows)
        last = f"y[{waves}]"
        always, never = (cd.simulate(model, 400_000, do={"a": k})[last].mean() for k in (1, 0))
        print(
            f"| {waves} | {timed(cd.identify, model)[0]:.2f} s | {seconds:.2f} s "
            f"| {seconds / waves:.2f} s | {found.estimate:.3f} ± {found.standard_error:.3f} "
            f"| {always - never:.3f} |",
            flush=True,
        )


def simulation() -> None:
    model, steps = cd.load(EXAMPLES / "warehouse.scm"), 1_000_000
    noise = partial(np.random.Generator(np.random.SFC64(0)).standard_normal, (2, steps))
    work = Comparison(
        "A million weeks of the warehouse",
        partial(cd.simulate, model, steps),
        "its noise alone",
        noise,
    )
    print_table([work], repeats=9, threads=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cohorts", "series", "waves", "simulate"])
    parser.add_argument("--sets", type=int, default=400)
    options = parser.parse_args()
    if options.what in ("waves", "simulate"):
        (growth if options.what == "waves" else simulation)()
    else:
        print("| Case | Refused | Coverage | Median error | Standard deviation | Standard error |")
        print("|---|--:|--:|--:|--:|--:|")
        with threadpool_limits(1):
            (cohort_coverage if options.what == "cohorts" else series_coverage)(options.sets)
