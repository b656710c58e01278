"""The linear models with loops that have one distribution (Lacerda et al. 2008).

Non-Gaussian noise gives I − B only up to the order and scale of its rows, so every order with no
zero on the diagonal is a model. Only a stable one can have come to an equilibrium. B is (p, p),
with a row for each equation.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from causaldsl.graphs.reach import strong_components
from causaldsl.kernels.arrays import Floats


def with_weakest_loops(unmixing: Floats) -> Floats:
    """B for the order of rows with the largest diagonal, in which no cycle has a gain above 1."""
    order = linear_sum_assignment(-np.log(abs(unmixing.T) + 1e-300))[1]
    return _weights_of(unmixing[order])


def _weights_of(unmixing: Floats) -> Floats:
    return np.asarray(np.eye(len(unmixing)) - unmixing / unmixing.diagonal()[:, None])


def equivalent_weights(weights: Floats) -> Iterator[Floats]:
    """Every B with the same distribution, this one first. Rows can move only within a loop."""
    unmixing = np.eye(len(weights)) - weights
    parents = {v: np.flatnonzero(row).tolist() for v, row in enumerate(weights)}
    movable = [v for own in strong_components(parents) if len(own) > 1 for v in own]
    is_possible = (unmixing != 0)[np.ix_(movable, movable)]

    def orders(chosen: list[int]) -> Iterator[list[int]]:
        if len(chosen) == len(movable):
            yield chosen
            return
        rest = [row for row in range(len(movable)) if row not in chosen]
        for row in sorted(rest, key=lambda each: each != len(chosen)):
            left = is_possible[[each for each in rest if each != row], len(chosen) + 1 :]
            if is_possible[row, len(chosen)] and left[linear_sum_assignment(~left)].all():
                yield from orders([*chosen, row])

    for chosen in orders([]):
        order = np.arange(len(weights))
        order[movable] = np.array(movable, np.int64)[chosen]
        yield _weights_of(unmixing[order])


def gain_of(weights: Floats) -> float:
    """The spectral radius. A model is stable if it is below 1."""
    return float(abs(np.linalg.eigvals(weights)).max())
