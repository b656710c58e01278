"""Linear Gaussian data, and Fisher's z as the textbooks compute it."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
from scipy.stats import norm


def random_dag(count, degree, rng):
    """A matrix of weights, [cause, effect], with the variables in causal order."""
    weights = rng.uniform(0.3, 1, (count, count)) * rng.choice([-1, 1], (count, count))
    return np.triu(weights * (rng.random((count, count)) < degree / (count - 1)), 1)


def sample(weights, rows, rng):
    return rng.normal(size=(rows, len(weights))) @ np.linalg.inv(np.eye(len(weights)) - weights)


def exact_sample(covariance, rows=1000):
    """Rows whose covariance is exactly the given one, so that tests make no errors."""
    noise = np.random.default_rng(0).normal(size=(rows, len(covariance)))
    white = np.linalg.qr(noise - noise.mean(axis=0))[0]
    return white @ np.linalg.cholesky(covariance).T


def exact_frame(arrows, hidden="", rows=1000):
    """An exact sample from arrows such as "ab bc", with weight 0.8 and one-letter names."""
    names = sorted(set(arrows) - {" "})
    weights = np.zeros((len(names), len(names)))
    for a, b in arrows.split():
        weights[names.index(a), names.index(b)] = 0.8
    mixing = np.linalg.inv(np.eye(len(names)) - weights)
    frame = pd.DataFrame(exact_sample(mixing.T @ mixing, rows), columns=names)
    return frame.drop(columns=list(hidden))


def partial_correlation(correlation, x, y, given):
    precision = np.linalg.inv(correlation[np.ix_([x, y, *given], [x, y, *given])])
    return -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])


def p_value(correlation, rows, x, y, given):
    z = np.arctanh(partial_correlation(correlation, x, y, given))
    return 2 * norm.sf(abs(z) * np.sqrt(rows - len(given) - 3))


def naive_skeleton(data, alpha, depth=None):
    """PC-stable's neighbours, and every separating set that it meets with its p-value."""
    rows, count = data.shape
    correlation = np.corrcoef(data.T)
    near = {x: set(range(count)) - {x} for x in range(count)}
    separations = {}
    for size in range(count if depth is None else depth + 1):
        before = {x: sorted(others) for x, others in near.items()}
        for x, y in permutations(range(count), 2):
            for given in combinations([v for v in before[x] if v != y], size):
                if y in before[x] and (p := p_value(correlation, rows, x, y, given)) >= alpha:
                    separations.setdefault(frozenset((x, y)), []).append((p, given))
                    near[x].discard(y)
                    near[y].discard(x)
    return near, separations
