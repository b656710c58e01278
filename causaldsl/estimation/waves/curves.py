"""The risk of an event by wave, with an interval at each and a band that holds for all at once."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from causaldsl.data.sample import Sample
from causaldsl.estimation.diagnostics import RiskAtWave
from causaldsl.estimation.inference.marginals import wilson
from causaldsl.estimation.inference.sampling import unit_totals
from causaldsl.estimation.waves.sequential import RegimeMeans

_DRAWS = 4_000


def risk_curve(
    sample: Sample, means: RegimeMeans, waves: Sequence[int], level: float, fewest: float
) -> tuple[RiskAtWave, ...]:
    """The band is the sup-t one (Montiel Olea and Plagborg-Møller 2019), on Wilson's scale.

    A risk of 0 has no standard error, and is taken as that of `fewest` plain units.
    """
    totals = unit_totals(sample, means.influence) / sample.rows
    covariance = totals.T @ totals + means.extrapolation**2 + means.misfit**2
    errors = np.sqrt(covariance.diagonal())
    risks = np.minimum.accumulate(means.values.clip(0, 1)[::-1])[::-1]
    rarer = np.maximum(np.minimum(risks, 1 - risks), np.minimum(errors, 0.5))
    sizes = np.where(errors > 1e-9, rarer * (1 - rarer) / np.maximum(errors, 1e-9) ** 2, fewest)
    draws = np.random.default_rng(0).multivariate_normal(
        0 * errors, covariance, _DRAWS, method="eigh"
    )
    pointwise = float(ndtri((1 + level) / 2))
    joint = max(pointwise, np.quantile((abs(draws) / np.maximum(errors, 1e-9)).max(axis=1), level))
    ends = (
        wilson(risks, sizes, np.array(z)).clip(0, 1).tolist()
        for z in (-pointwise, pointwise, -joint, joint)
    )
    return tuple(
        RiskAtWave(wave, risk, error, (low, high), (lowest, highest))
        for wave, risk, error, low, high, lowest, highest in zip(
            waves, risks.tolist(), errors.tolist(), *ends, strict=True
        )
    )
