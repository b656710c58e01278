"""Finite feature maps whose inner products approximate a Gaussian or a matching kernel."""

import math
from collections.abc import Sequence
from functools import cache
from hashlib import sha256

import numpy as np
from scipy.special import ndtr

from causaldsl.discovery.ci.distributions import normal_scores
from causaldsl.discovery.ci.sample import indicators
from causaldsl.kernels.arrays import Flags, Floats

_GRID = 16
_TAIL_FEATURES = 6
_MOST_COSINES, _MOST_WAVES = 64, 64


def generator(seed: int, name: str) -> np.random.Generator:
    """The random numbers of one variable, whatever its place among the columns."""
    digest = sha256(name.encode(errors="surrogatepass")).digest()
    return np.random.default_rng([seed, int.from_bytes(digest)])


def smooth_features(scores: Floats, count: int) -> Floats:
    """Nyström features of the unit Gaussian kernel on normal scores (Williams and Seeger 2001)."""
    landmarks, weights = _leading_functions(count)
    features: Floats = _gaussian(scores, landmarks) @ weights
    return features


def level_features(codes: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Indicators of the levels, or a random projection of them if there are over `count`."""
    levels, places = np.unique(codes, return_inverse=True)
    if len(levels) <= count:
        return indicators(codes)
    return rng.normal(scale=count**-0.5, size=(len(levels), count))[places]


def condition_features(
    values: Floats, categorical: Flags, rngs: Sequence[np.random.Generator]
) -> Floats:
    """Functions of each condition alone, and random waves in all of them (Rahimi and Recht 2007).

    What they cannot fit passes for dependence, so there are more of them where there are more rows.
    Cosines of a rank resolve the crowded middle of a column, and normal scores its tails.
    """
    rows, count = values.shape
    cosines = min(int(3 * rows ** (1 / 3) / count**0.5), min(_MOST_COSINES, rows // 8) // count)
    waves = min(_MOST_WAVES, int(4 * rows ** (1 / 3)), rows // 12) if count > 1 else 0
    blocks, axes, frequencies = [np.ones((rows, 1))], [], []
    for column, has_levels, rng in zip(values.T, categorical, rngs, strict=True):
        if has_levels:
            blocks.append(own := indicators(column))
            axes.append(own)
            frequencies.append(rng.uniform(0, 2 * math.pi, (own.shape[1], waves)))
            continue
        scores = normal_scores(column)
        ranks = ndtr(scores)
        angles = np.outer(
            ranks.astype(np.float32), np.arange(1, cosines + 1, dtype=np.float32) * math.pi
        )
        blocks += [scores[:, None], smooth_features(scores, _TAIL_FEATURES), np.cos(angles)]
        # Every other wave runs along the ranks, scaled to the variance of the normal scores.
        axes.append(np.column_stack([scores, ranks * 12**0.5]))
        turns = np.eye(2)[:, np.arange(waves) % 2]
        frequencies.append(turns * rng.normal(size=waves) * 2 / count**0.5)
    # Cosines are much quicker in single precision.
    angles = (np.hstack(axes) @ np.vstack(frequencies)).astype(np.float32)
    return np.hstack([*blocks, np.cos(angles), np.sin(angles)])


@cache
def _leading_functions(count: int) -> tuple[Floats, Floats]:
    landmarks = normal_scores(np.arange(float(_GRID))) * 1.5
    values, vectors = np.linalg.eigh(_gaussian(landmarks, landmarks))
    return landmarks, vectors[:, -count:] / np.sqrt(values[-count:])


def _gaussian(left: Floats, right: Floats) -> Floats:
    similarity: Floats = np.exp(-0.5 * np.subtract.outer(left, right) ** 2)
    return similarity
