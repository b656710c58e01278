"""Front doors, mediation, sequences of treatments, transport and selection, by the one-step method.

Each is an iterated expectation (Bang and Robins 2005; Tchetgen Tchetgen and Shpitser 2012;
Dahabreh, Robertson, Steingrimsson, Stuart and Hernán 2020), or for a front door a sum of them.
Under selection, the odds of being in the unselected sample are proportional to one over the
probability of selection, so the share that is selected need not be known.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from causaldsl.errors import DataError
from causaldsl.estimation.diagnostics import AdjustmentDiagnostics, ArmComparison
from causaldsl.estimation.estimators.forms import form_assumptions, form_of
from causaldsl.estimation.estimators.nuisance import CrossFitting, StackedSamples
from causaldsl.estimation.estimators.one_step.cross_fits import GroupedRows
from causaldsl.estimation.estimators.one_step.means import OneStep
from causaldsl.estimation.lowering.iterated_expectations import (
    Component,
    IteratedExpectation,
    as_iterated_expectation,
    components_of,
)
from causaldsl.estimation.overlap.balance import WeightedArm, covariate_balance, score_overlap
from causaldsl.estimation.targets import Target, treatments_of
from causaldsl.estimation.task import MeanEstimates, Task
from causaldsl.graphs.reach import descendants

DOUBLY_ROBUST = "(the value needs one of the two, the interval both)"
_THROUGH_MEDIATORS = (
    "the learners approximate the outcome, with its mean over the mediators, and the treatment, "
    "with and without the mediators"
)
_LEARNERS = {
    "front-door": _THROUGH_MEDIATORS,
    "mediation": _THROUGH_MEDIATORS,
    "sequential": "at each treatment, the learners approximate the outcome and that treatment "
    "given the past",
    "transport": "the learners approximate the outcome, and which population and treatment a row "
    "has",
    "selection": "the learners approximate the outcome, and which sample and treatment a row has",
}
"""What the learners must get right, for each form that this estimator takes."""


def by_one_step(task: Task) -> MeanEstimates | None:
    """Every target, if the task has one of the forms and all its estimands can be lowered."""
    form = form_of(task)
    if form not in _LEARNERS or task.settings.estimator not in (None, "aipw", form):
        return None
    if (lowered := lower_targets(task)) is None:
        return None
    expectations, components = lowered
    if all(len(each.steps) == 1 for each in expectations):
        return None
    try:
        return _estimate(task, form, expectations, components)
    except DataError:
        # Widened models can need overlap that the estimand does not; its own terms then decide.
        if task.settings.chosen or not any(each.is_widened for each in expectations):
            raise
        return None


def lower_targets(
    task: Task,
) -> tuple[list[IteratedExpectation], list[tuple[Component, ...]]] | None:
    """Each target as an iterated expectation, and as components; None unless all have both."""
    expectations, components = [], []
    for target in task.targets:
        expectation = as_iterated_expectation(target.estimand, task.samples)
        if expectation is None or (own := components_of(expectation)) is None:
            return None
        expectations.append(expectation)
        components.append(own)
    return expectations, components


def confoundable(target: Target, components: Sequence[Component]) -> Iterator[Component]:
    """The components in which some rows' outcomes stand for other rows', as confounding needs."""
    for component in components:
        is_observed = component.population or component.first_group.stratum <= target.given.items()
        if len(component.expectation.steps) > 1 or not is_observed:
            yield component


def _estimate(
    task: Task,
    form: str,
    whole: Sequence[IteratedExpectation],
    components: Sequence[Sequence[Component]],
) -> MeanEstimates:
    expectations = list(dict.fromkeys(part.expectation for own in components for part in own))
    groups = list(dict.fromkeys(step.group for each in expectations for step in each.steps))
    data = GroupedRows(StackedSamples(task.samples))
    fitted = OneStep(
        data,
        expectations,
        CrossFitting(data.sample, task.settings, data.strata(groups)),
        checks_regions=True,
    )
    means = [fitted.estimate(own) for own in components]
    return MeanEstimates(
        engine="aipw",
        form=form,
        values=np.array([mean.value for mean in means]),
        influence=data.stack.by_sample(np.column_stack([mean.errors for mean in means])),
        extrapolation=np.array([mean.extrapolation for mean in means]),
        misfit=np.array([mean.misfit for mean in means]),
        representers=[
            [fitted.representer(component) for component in confoundable(target, own)]
            for target, own in zip(task.targets, components, strict=True)
        ],
        assumptions=(f"{_LEARNERS[form]} {DOUBLY_ROBUST}", *form_assumptions(task, form)),
        diagnostics=_diagnostics(task, form, whole, tuple(_comparisons(data, fitted))),
    )


def _diagnostics(
    task: Task,
    form: str,
    expectations: Sequence[IteratedExpectation],
    comparisons: tuple[ArmComparison, ...],
) -> AdjustmentDiagnostics:
    """A mediator is averaged over among rows with a fixed treatment, and a covariate otherwise."""
    steps = [step for each in expectations for step in each.steps]
    treatments = treatments_of(task.identification) & {n for s in steps for n in s.group.levels}
    has_mediators = form in ("front-door", "mediation")
    mediators: set[str] = set()
    for outer, inner in (pair for each in expectations for pair in pairwise(each.steps)):
        if has_mediators and treatments & outer.group.levels.keys():
            mediators.update(set(inner.history) - set(outer.history))
    if mediators and task.model.graph.is_diagram:  # A covariate can be averaged over there too.
        mediators &= descendants(task.model.graph, treatments)
    covariates = {name for step in steps for name in step.history} - treatments - mediators
    return AdjustmentDiagnostics(
        treatments=tuple(sorted(treatments)),
        mediators=tuple(sorted(mediators)) if has_mediators else None,
        covariates=tuple(sorted(covariates)),
        comparisons=comparisons,
    )


def _comparisons(data: GroupedRows, fitted: OneStep) -> Iterator[ArmComparison]:
    """Each regression's rows against those at which it is read."""
    sampling = data.sample.weights
    for steps, (_, weights, propensity, bearing, _) in fitted.steps.items():
        group, history = steps[-1]
        if not history:
            continue
        asked = WeightedArm(steps[-2].group.describe(), bearing, bearing)
        own = WeightedArm(group.describe(), sampling * data.rows(group), sampling * weights)
        yield ArmComparison(
            f"{own.name} given {', '.join(history)}",
            asked.name,
            score_overlap(f"probability of {own.name}", propensity, (0, 1), [asked, own]),
            covariate_balance(fitted.history(steps), asked, own),
        )
