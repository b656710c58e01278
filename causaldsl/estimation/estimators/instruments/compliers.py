"""The effect among compliers: the ratio of the instrument's two doubly robust effects.

See Frölich (2007) and Tan (2006). The interval is Anderson and Rubin's.
"""

import numpy as np

from causaldsl.errors import DataError
from causaldsl.estimation.diagnostics import InstrumentDiagnostics
from causaldsl.estimation.estimators.adjustment.aipw import aipw
from causaldsl.estimation.estimators.adjustment.covariates import covariates_for, effects_in
from causaldsl.estimation.estimators.adjustment.problem import AdjustmentProblem, Arm
from causaldsl.estimation.estimators.adjustment.support import (
    Unsupported,
    require_balanced_weights,
)
from causaldsl.estimation.estimators.instruments.reduced_form import (
    confidence_set,
    instrument_sensitivity,
    reduced_form,
    require_relevance,
)
from causaldsl.estimation.estimators.nuisance import parse_terms
from causaldsl.estimation.estimators.partialling import Partialling, SlopeErrors, require_variation
from causaldsl.estimation.inference.ranges import outcome_range, possible_part
from causaldsl.estimation.inference.sampling import require_clusters_in_arms
from causaldsl.estimation.sensitivity import bias_scale
from causaldsl.estimation.targets import print_outcome
from causaldsl.estimation.task import IntervalEstimate, Task
from causaldsl.graphs.graph import NO_NODES
from causaldsl.identification.algebra import ordered_levels
from causaldsl.identification.equations.findings import Finding
from causaldsl.ir.formulas import Formula, Variable, equals, parts_of, variables_in

_CLEAR_F = 10  # From here on, a first stage of the wrong sign is not put down to chance.
_DIFFERENCE = np.array([-1.0, 1.0])


def complier_effect(
    task: Task, finding: Finding, x: str, outcome: Formula
) -> IntervalEstimate | None:
    """The finding's quantity; None unless adjustment gives the instrument's effects."""
    under = (p.under for p in parts_of(finding.quantity) if isinstance(p, Variable) and p.name == x)
    z, moved = next(under)[0].variable, frozenset([x, *variables_in(outcome)])
    given = covariates_for(effects_in(task.model, frozenset([z]), moved), NO_NODES)
    if given is None:
        return None
    sample, covariates = task.dataset.observed({z} | moved | given), tuple(sorted(given))
    require_clusters_in_arms([sample], [x, z])
    arms = tuple(Arm((level,)) for level in ordered_levels(task.model, z))
    terms = parse_terms(task.model, task.settings.terms, covariates)
    problem = AdjustmentProblem(sample, (z,), covariates, terms, arms, task.settings)
    outcomes = [outcome, equals(Variable(x), ordered_levels(task.model, x)[-1])]
    y = sample.evaluate(outcome)
    require_variation(y, print_outcome(outcome))

    problem.require_positivity()
    unsupported = Unsupported(problem)
    by_outcome, assumption, treatment = aipw(problem, outcomes)
    assert treatment is not None
    unsupported.search_scores(treatment)
    require_balanced_weights(problem, treatment, has_outcome_model=True)
    further = np.zeros(2)  # The variances that allow for extrapolation, misfit and rare events.
    for arm in arms:
        further += [unsupported.allowance(arm, each) ** 2 for each in outcomes]

    means = [by_outcome[each] for each in outcomes]
    further += [np.sum(np.square(each.misfit)) for each in means]
    effects = np.array([[_DIFFERENCE @ each.values] for each in means])
    influence = np.column_stack([_DIFFERENCE @ each.influence for each in means])
    direction = _DIFFERENCE @ np.array([treatment.weights(arm) for arm in arms])
    errors = SlopeErrors(Partialling(sample, ()), 1, direction, y - sample.mean(y))
    further[0] += errors.unseen_variance(y)
    form = reduced_form(sample, effects, influence, errors, further)
    require_relevance(form.effects[1], 1, [z], x)
    compliers, level = float(form.effects[1, 0]), task.settings.level
    if compliers < 0 and form.first_stage > _CLEAR_F:
        raise DataError(
            f"raising '{z}' lowers '{x}' in these data, against `monotone`; if the order of its "
            "levels is the other way round, recode it or declare its labels lowest first"
        )
    ratio = float(form.effects[0, 0]) / compliers
    mix = np.array([1, -ratio]) / compliers
    low, high = outcome_range(task.targets[0], [sample])
    pieces = confidence_set(form, level, 1, ratio, [z])
    value, pieces, notes = possible_part(ratio, pieces, (low - high, high - low))
    scales = [bias_scale(_DIFFERENCE, [[r] for r in each.representers]) for each in means]
    subject = "The effect among compliers"
    return IntervalEstimate(
        engine="complier effect",
        value=value,
        standard_error=float(np.sqrt(abs(mix @ form.covariance @ mix))),
        interval=(pieces[0][0], pieces[-1][1]),
        sample=sample,
        quantity=finding.text,
        assumptions=(*finding.assumptions, assumption) if covariates else finding.assumptions,
        diagnostics=InstrumentDiagnostics((z,), covariates, form.first_stage, compliers, pieces),
        sensitivity=instrument_sensitivity(form, scales, level, subject, value),
        notes=notes,
    )
