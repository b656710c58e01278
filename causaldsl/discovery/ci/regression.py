"""The regressions behind the likelihood-ratio test."""

import numpy as np

from causaldsl.kernels.arrays import Floats
from causaldsl.kernels.complete_rows import orthonormalise

_RIDGE = 1e-9  # Keeps a step finite where a predictor separates the levels.
_MOST_STEPS = 100
_TOLERANCE = 1e-7


def new_directions(block: Floats, basis: Floats) -> Floats:
    """Orthonormal rows for what those of `block`, which is overwritten, add to `basis`."""
    return block[: orthonormalise(block, basis)]


def logistic_deviance(response: Floats, design: Floats) -> float:
    """−2 log-likelihood of a multinomial logistic regression, fitted by damped Newton steps.

    `response` has an indicator for each level, and `design` is orthonormal.
    """
    targets = np.ascontiguousarray(response.T[1:])
    logits = np.zeros_like(targets)
    deviance, chances = _fit(targets, logits)
    for _ in range(_MOST_STEPS):
        gradient = ((targets - chances) @ design).ravel()
        step = np.linalg.solve(_information(chances, design), gradient)
        if (gain := float(step @ gradient)) < _TOLERANCE:
            break
        change = step.reshape(len(targets), -1) @ design.T
        while (trial := _fit(targets, logits + change))[0] > deviance and gain > _TOLERANCE:
            change, gain = change / 2, gain / 2
        logits, (deviance, chances) = logits + change, trial
    return deviance


def _fit(targets: Floats, logits: Floats) -> tuple[float, Floats]:
    """The deviance, and the chance of each level but the first, whose logit is 0."""
    top = logits.max(axis=0, initial=0)
    odds = np.exp(logits - top)
    total = odds.sum(axis=0) + np.exp(-top)
    return 2 * float(np.sum(top + np.log(total)) - np.vdot(targets, logits)), odds / total


def _information(chances: Floats, design: Floats) -> Floats:
    width = design.shape[1]
    weighted = np.hstack([design * chance[:, None] for chance in chances])
    information: Floats = _RIDGE * np.eye(weighted.shape[1]) - weighted.T @ weighted
    for start in range(0, len(information), width):
        own = slice(start, start + width)
        information[own, own] += weighted[:, own].T @ design
    return information
