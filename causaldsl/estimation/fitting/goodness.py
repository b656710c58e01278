"""χ², the comparative fit index (Bentler 1990) and RMSEA (Steiger and Lind 1980)."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from causaldsl.estimation.fitting.likelihood import Likelihood
from causaldsl.estimation.fitting.result import Goodness


def goodness_of(model: Likelihood, discrepancy: float, dimension: int) -> Goodness:
    """The statistics of a model that has `dimension` independent parameters."""
    names, means, covariance, rows = model.moments
    pairs = math.comb(len(names), 2)
    degrees = pairs + len(names) * (1 if means is None else 2) - dimension
    chi_square = rows * discrepancy if discrepancy > 1e-11 else 0.0
    if degrees <= 0:
        return Goodness(chi_square, 0, None, None, None)
    blocks = list(_baseline_blocks(model))
    volume = sum(np.linalg.slogdet(covariance[np.ix_(block, block)])[1] for block in blocks)
    baseline = rows * float(volume - np.linalg.slogdet(covariance)[1])
    baseline -= pairs - sum(math.comb(len(block), 2) for block in blocks)
    excess = max(chi_square - degrees, 0)
    cfi = 1 - excess / max(baseline, excess) if excess else 1.0
    p_value = float(chdtrc(degrees, chi_square))
    return Goodness(chi_square, degrees, p_value, cfi, math.sqrt(excess / degrees / rows))


def _baseline_blocks(model: Likelihood) -> Iterator[list[int]]:
    """The baseline's independent groups: as in lavaan, only freely covarying predictors join."""
    place = {name: j for j, name in enumerate(model.moments.names)}
    slopes = [slot for slot in model.slots if slot[1] == "~"]
    predictors = ({x for _, _, x in slopes} - {y for y, _, _ in slopes}) & place.keys()
    linked = {name: {name} for name in model.nodes}
    for a, operator, b in model.slots:
        if operator == "~~":
            linked[a].add(b)
            linked[b].add(a)
    for name, j in place.items():
        group = linked[name]
        if not (group <= predictors and all(linked[other] == group for other in group)):
            yield [j]
        elif name == min(group):
            yield sorted(place[other] for other in group)
