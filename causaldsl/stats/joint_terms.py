"""Terms of a sieve in several covariates at once, which no product of low degree comes close to.

A guideline's rule or a cut in a risk score may drive both treatment and outcome. What a series
misses of it is a bias that more rows do not lessen.
"""

from collections import Counter
from collections.abc import Collection

import numpy as np

from causaldsl.kernels.arrays import Floats
from causaldsl.stats.basis import Singles
from causaldsl.stats.learners import regress
from causaldsl.stats.least_squares import Whitening, partial_out
from causaldsl.stats.rules import (
    NEEDED,
    RULE_COLUMNS,
    DerivedCovariate,
    WorkingRegression,
    find_extreme,
    find_rules,
)
from causaldsl.stats.sieve import Joint, SieveTerm
from causaldsl.stats.sieve_growth import Growth

# z² with which a term must explain a treatment. It was fitted to the same rows, so this is high.
_NEEDED_BY_TREATMENT = 30.0


def add_joint_terms(response: Floats, treatments: Collection[int], growth: Growth) -> None:
    """Add the `rules` that the response needs, and then what the default learner finds.

    That learner predicts each treatment, and the response less the treatments' effects, from the
    covariates. Either prediction enters if it is needed for its own target, as in double selection
    (Belloni, Chernozhukov and Hansen 2014).
    """
    sieve, y = growth.sieve, response[growth.rows]
    counts = Counter(factor.column for factor in sieve.straight_factors)
    ordered = {*sieve.numeric_columns, *(j for j, count in counts.items() if count == 1)}
    if len(covariates := sorted(ordered.difference(treatments))) < 2 or not growth.roots.all():
        return
    _add_if_needed(growth, _rules(growth, y, covariates))
    for j in sorted(ordered.intersection(treatments)):
        term = _learnt(growth, growth.columns[j], covariates)
        if len(sieve.terms) < growth.most and _explains(growth, term, j):
            growth.add(term)
    design = growth.design
    coefficients = Whitening(design @ design.T).solve(design @ (growth.roots * y))
    is_effect = [any(factor.column in treatments for factor in term) for term in sieve.terms]
    effects = (coefficients * is_effect) @ design / growth.roots
    _add_if_needed(growth, [_learnt(growth, y - effects, covariates)])


def _add_if_needed(growth: Growth, terms: list[SieveTerm]) -> None:
    """All of them, if one is significant."""
    novel = (growth.beyond_sieve(growth.values(term)) for term in terms)
    if any(growth.is_significant(each, NEEDED) for each in novel):
        for term in terms[: max(growth.most - len(growth.sieve.terms), 0)]:
            growth.add(term)


def _rules(growth: Growth, y: Floats, covariates: list[int]) -> list[SieveTerm]:
    order, terms = np.random.default_rng(0).permutation(len(y)), growth.sieve.terms
    is_smooth = [len(term) < 2 and sum(factor.degree for factor in term) <= 2 for term in terms]
    arrays = growth.design[is_smooth] / growth.roots, (y - y.mean()) / y.std(), growth.roots**2
    singles = (each[..., order].astype(np.float32) for each in arrays)
    regression, places = (
        WorkingRegression(np.array(growth.columns).T[order], *singles),
        order.argsort(),
    )

    def test(candidates: Singles) -> Floats:
        novel = (growth.beyond_sieve(growth.roots * each[places]) for each in candidates)
        return np.array([growth.gain(each) / growth.dispersion for each in novel])

    columns = _strongest(growth, y, covariates)[:RULE_COLUMNS]
    found: list[DerivedCovariate] = [*find_rules(regression, columns, test)]
    found += find_extreme(regression, columns, test)
    return [(Joint(each.__call__),) for each in found]


def _strongest(growth: Growth, y: Floats, covariates: list[int]) -> list[int]:
    """In order of how much their terms go with the response."""
    design, strength = growth.design, np.zeros(len(growth.columns))
    shares = (design @ (growth.roots * (y - y.mean()))) ** 2 / (np.vecdot(design, design) + 1e-300)
    for term, share in zip(growth.sieve.terms, shares, strict=True):
        strength[[factor.column for factor in term]] += share
    return sorted(covariates, key=lambda j: -strength[j])


def _learnt(growth: Growth, target: Floats, covariates: list[int]) -> SieveTerm:
    x = np.array([growth.columns[j] for j in covariates]).T
    if not np.ptp(target):
        return ()
    predict = regress(x, target, growth.roots**2, clusters=growth.units)
    return (Joint(lambda points: predict(points[:, covariates])),)


def _explains(growth: Growth, term: SieveTerm, column: int) -> bool:
    """Whether it predicts that column better than the terms of the other columns do."""
    is_other = [all(factor.column != column for factor in each) for each in growth.sieve.terms]
    if not growth.beyond_sieve(values := growth.values(term)).any():
        return False
    pair = np.column_stack([growth.roots * growth.columns[column], values])
    own, novel = partial_out(pair, growth.design[is_other].T).T
    return bool((own @ novel) ** 2 > _NEEDED_BY_TREATMENT * own.var() * (novel @ novel))
