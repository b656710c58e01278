"""The search for formulas beside pyoperon, on one thread each.

There are 500 rows with inputs in [0.5, 3], and normal noise whose standard deviation is a share of
the formula's. A formula is recovered if its error on [0.25, 6] is under 2% of its own spread there.
"""

import argparse
import math
import re
import warnings

import numpy as np
import pandas as pd
from laws import FIRST, FURTHER
from timing import timed

import causaldsl as cd

FUNCTIONS = {
    name: getattr(np, name) for name in ("exp", "log", "sqrt", "abs", "sin", "cos", "tanh")
}
FUNCTIONS |= {"logistic": lambda x: 1 / (1 + np.exp(-x)), "min": np.minimum, "max": np.maximum}
SYMBOLS = "add,sub,mul,div,square,sqrt,pow,exp,log,sin,cos,constant,variable"


def values(formula: str, rows: pd.DataFrame) -> np.ndarray:
    return eval(formula.replace("^", "**"), FUNCTIONS, dict(rows.items())) + np.zeros(len(rows))


def case(law: str, noise: float, seed: int) -> tuple[pd.DataFrame, np.ndarray, float, pd.DataFrame]:
    """The inputs, the outcomes, the noise's standard deviation, and the inputs to test on."""
    random, names = np.random.default_rng(seed), sorted(set(re.findall(r"\b[abc]\b", law)))
    inputs, wider = (
        pd.DataFrame(random.uniform(*ends, (rows, len(names))), columns=names)
        for ends, rows in (((0.5, 3), 500), ((0.25, 6), 2_000))
    )
    sd = noise * (exact := values(law, inputs)).std()
    return inputs, exact + random.normal(0, sd, len(inputs)), sd, wider


def ours(inputs: pd.DataFrame, outcomes: np.ndarray) -> str:
    model = cd.parse(f"{', '.join(inputs)} -> y")
    found = cd.fit(model, inputs.assign(y=outcomes), formulas=True, threads=1)
    return min(found.alternatives["y"], key=lambda each: each.excess).formula


def operon(inputs: pd.DataFrame, outcomes: np.ndarray, sd: float, seconds: int | None) -> object:
    """It is told the noise, which its description length needs."""
    from pyoperon.sklearn import SymbolicRegressor

    budget = (
        {"max_time": seconds, "max_evaluations": 10**9, "generations": 10**6} if seconds else {}
    )
    search = SymbolicRegressor(
        SYMBOLS,
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=25,
        uncertainty=[sd],
        random_state=0,
        **budget,
    )
    return search.fit(np.array(inputs, np.float32), np.array(outcomes, np.float32))


def is_recovered(guess: np.ndarray, truth: np.ndarray) -> bool:
    return bool(np.sqrt(np.mean((np.asarray(guess) - truth) ** 2)) < 0.02 * truth.std())


def compared(law: str, noise: float, *, equal_time: bool) -> tuple[bool, float, bool, float]:
    inputs, outcomes, sd, wider = case(law, noise, 1)
    mine, formula = timed(ours, inputs, outcomes)
    theirs, peer = timed(operon, inputs, outcomes, sd, math.ceil(mine) if equal_time else None)
    truth = values(law, wider)
    found = values(formula, wider), peer.predict(np.array(wider, np.float32))
    return is_recovered(found[0], truth), mine, is_recovered(found[1], truth), theirs


def first() -> None:
    print("| Formula | Recovered | Time | By pyoperon | Its time | Ratio |")
    print("|---|---|--:|---|--:|--:|")
    for name, law in FIRST.items():
        ok, mine, peer, theirs = compared(law, 0.01, equal_time=False)
        cells = ("no", "yes")[ok], f"{mine:.2g} s", ("no", "yes")[peer], f"{theirs:.2g} s"
        print(f"| {name} | {' | '.join(cells)} | {mine / theirs:.2g} |", flush=True)


def further() -> None:
    """pyoperon has our time on each, rounded up to whole seconds."""
    print("| Noise | Recovered, of 30 | Mean time | By pyoperon | Its mean time |")
    print("|--:|--:|--:|--:|--:|")
    for noise in 0.01, 0.1:
        runs = np.array([compared(law, noise, equal_time=True) for law in FURTHER.values()])
        ok, mine, peer, theirs = runs.sum(axis=0) / [1, len(runs), 1, len(runs)]
        print(f"| {noise:.0%} | {ok:g} | {mine:.2g} s | {peer:g} | {theirs:.2g} s |", flush=True)


def null() -> None:
    constants = 0
    for seed in range(100):
        inputs = case("a + b + c", 0, seed)[0]
        outcomes = np.random.default_rng([seed, 1]).normal(size=len(inputs))
        constants += not re.search(r"\b[abc]\b", ours(inputs, outcomes))
    print("| Runs on pure noise | Whose answer is a constant |")
    print("|--:|--:|")
    print(f"| 100 | {constants} |")


if __name__ == "__main__":
    tasks = {each.__name__: each for each in (first, further, null)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=tasks)
    task = tasks[parser.parse_args().what]
    warnings.simplefilter("ignore")
    ours(*case("a", 0.01, 0)[:2])
    task()
