"""Tabu search, against one that lists and scores whole graphs."""

from itertools import permutations

import numpy as np
import pytest

from causaldsl.kernels.cpdag import CpdagKnowledge, new_labelled_dag
from causaldsl.kernels.gaussian_bic import new_regressions
from causaldsl.kernels.hill_climbing import PATIENCE, climb, new_climb

COUNT, ROWS, PENALTY, TIE = 5, 200, 5.0, 1e-6


def cost_of(correlation, arrows):
    total = PENALTY * len(arrows)
    for child in range(COUNT):
        family = [child, *(a for a, b in arrows if b == child)]
        total -= ROWS * np.log(np.linalg.inv(correlation[np.ix_(family, family)])[0, 0])
    return total


def neighbours(arrows, allowed):
    for b, a in permutations(range(COUNT), 2):
        if allowed[b, a] and (b, a) not in arrows:
            yield arrows ^ {(a, b)}
        if allowed[a, b] and (a, b) in arrows:
            yield arrows ^ {(a, b), (b, a)}


def is_acyclic(arrows):
    matrix = np.array([[(a, b) in arrows for b in range(COUNT)] for a in range(COUNT)], int)
    return not np.linalg.matrix_power(matrix, COUNT).any()


def naive_search(correlation, allowed):
    seen, best, idle = [frozenset()], frozenset(), 0
    while idle < PATIENCE:
        fresh = [g for g in neighbours(seen[-1], allowed) if g not in seen and is_acyclic(g)]
        if not fresh:
            break
        least = min(cost_of(correlation, g) for g in fresh)
        seen.append(next(g for g in fresh if cost_of(correlation, g) < least + TIE))
        is_best = least < cost_of(correlation, best) - TIE
        best, idle = (seen[-1], 0) if is_best else (best, idle + 1)
    return best


@pytest.mark.parametrize("seed", range(8))
def test_it_takes_the_same_steps(seed):
    random = np.random.default_rng(seed)
    correlation = np.corrcoef(
        random.normal(size=(COUNT, COUNT)) @ random.normal(size=(COUNT, ROWS))
    )
    allowed = (random.random((COUNT, COUNT)) < 0.85) & ~np.eye(COUNT, dtype=bool)
    order = np.zeros(COUNT + 1, np.int64), np.empty(0, np.int64)
    known = CpdagKnowledge(allowed, np.zeros_like(allowed), *order)
    fits = new_regressions(correlation, np.ones(COUNT), ROWS, PENALTY, 2, COUNT)
    climb(fits, new_labelled_dag(COUNT, COUNT), known, state := new_climb(known, TIE), 1_000)
    found = zip(state.tails[state.best].tolist(), state.heads[state.best].tolist(), strict=True)
    assert {*found} == naive_search(correlation, allowed)
