"""Finite feature maps whose inner products approximate a Gaussian or a matching kernel."""

from functools import cache
from hashlib import sha256

import numpy as np

from causaldsl.discovery.ci.distributions import normal_scores
from causaldsl.discovery.ci.sample import indicators
from causaldsl.kernels.arrays import Floats

_GRID = 32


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
    return rng.normal(size=(len(levels), count))[places] / np.sqrt(count)


@cache
def _leading_functions(count: int) -> tuple[Floats, Floats]:
    landmarks = normal_scores(np.arange(float(_GRID))) * 1.2
    values, vectors = np.linalg.eigh(_gaussian(landmarks, landmarks))
    return landmarks, vectors[:, -count:] / np.sqrt(values[-count:])


def _gaussian(left: Floats, right: Floats) -> Floats:
    similarity: Floats = np.exp(-0.5 * np.subtract.outer(left, right) ** 2)
    return similarity
