"""Rows that are pooled from experiments on a linear model, or one whose effects saturate."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import causaldsl as cd


class Study(NamedTuple):
    """The `rows` have a column `env`. `truth` is the DAG."""

    rows: pd.DataFrame
    targets: dict[str, list[str]]
    truth: cd.Graph


def random_weights(random: np.random.Generator, count: int, degree: float) -> np.ndarray:
    """[cause, effect], between 0.3 and 0.9 in size, in a random order."""
    weights = np.triu(random.random((count, count)) < degree / (count - 1), 1)
    weights = (
        weights * random.uniform(0.3, 0.9, weights.shape) * random.choice([-1, 1], weights.shape)
    )
    order = random.permutation(count)
    return weights[np.ix_(order, order)]


def study(
    seed: int,
    count: int = 30,
    experiments: int = 10,
    rows: tuple[int, int] = (1_000, 200),
    change: str = "set",
    degree: float = 3,
    noise: str = "normal",
    saturates: bool = False,
) -> Study:
    """So many `rows` without an experiment, and in each. One variable is set, shifted or scaled."""
    random = np.random.default_rng(seed)
    weights, names = random_weights(random, count, degree), [f"x{k}" for k in range(count)]
    parts, targets = [], {}
    for k, v in enumerate([None, *random.permutation(count)[:experiments]]):
        own, errors = weights.copy(), getattr(random, noise)(size=(rows[bool(k)], count))
        if v is not None:
            targets[f"e{k}"] = [names[v]]
            own[:, v] *= change != "set"
            errors[:, v] = errors[:, v] * 2 if change == "scale" else errors[:, v] + 2
        values = errors @ np.linalg.inv(np.eye(count) - own)
        for _ in range(count * saturates):  # Each pass settles one more generation.
            values = errors + 2 * np.tanh(values) @ own
        parts.append(pd.DataFrame(values, columns=names).assign(env=f"e{k}"))
    truth = cd.Graph("dag", names, [(names[a], "->", names[b]) for a, b in np.argwhere(weights)])
    return Study(pd.concat(parts, ignore_index=True), targets, truth)


def interventional_class(truth: cd.Graph, targets: dict[str, list[str]]) -> cd.Graph:
    """Two made-up causes of each experiment's targets compel the edges that it shows."""
    arrows = [(f"{env}{k}", "->", v) for env, own in targets.items() for v in own for k in "ab"]
    joint = cd.Graph("dag", {*truth.nodes, *(a for a, _, _ in arrows)}, [*truth.edges, *arrows])
    edges = cd.project(joint, "cpdag").edges
    return cd.Graph("pdag", truth.nodes, [e for e in edges if e[0] in truth and e[2] in truth])
