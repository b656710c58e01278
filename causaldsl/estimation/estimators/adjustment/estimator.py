"""Adjustment for covariates: whether it answers a task, for which set, and in which population."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldsl.data.gaps import EVERY_ROW, Strata
from causaldsl.data.mechanism import UnrecoverableError
from causaldsl.data.sample import Sample, print_stratum
from causaldsl.errors import CausalDslError, DataError, UsageError
from causaldsl.estimation.estimators.adjustment.covariates import (
    covariates_for,
    effects_in,
    efficient_covariates,
    named_covariates,
)
from causaldsl.estimation.estimators.adjustment.subgroups import (
    METHODS,
    AdjustedTargets,
    by_subgroup,
)
from causaldsl.estimation.targets import SingleWorldMean
from causaldsl.estimation.task import MeanEstimates, Task
from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.graphs.possibilities import CausalEffect
from causaldsl.ir.formulas import Value, has_labels, variables_in
from causaldsl.ir.scales import in_rising_order

# A covariate that is there only for precision must have this many rows a feature in each arm.
_ROWS_PER_FEATURE = 8


class _Question(NamedTuple):
    """Targets that set the same treatments, with a minimal adjustment set for them all."""

    means: Sequence[SingleWorldMean]
    treatments: tuple[str, ...]
    effects: Sequence[CausalEffect]
    required: Nodes
    minimal: Nodes

    def sample(self, task: Task, covariates: Nodes) -> Sample:
        """An outcome is read only in the rows that have the values at which it is asked for."""
        needs: dict[str, Strata] = dict.fromkeys({*self.treatments, *covariates}, EVERY_ROW)
        for mean in self.means:
            stratum = frozenset({**mean.given, **mean.do}.items())
            for name in variables_in(mean.outcome):
                needs[name] = needs.get(name, frozenset()) | {stratum}
        return task.dataset.observed(needs)


def by_efficient_adjustment(task: Task) -> MeanEstimates | None:
    """Adjustment for the set of least variance, if it is not the minimal one and the rows allow it.

    Its further covariates are a matter of precision alone, so none of them is a reason to refuse.
    """
    if (question := _question(task)) is None:
        return None
    effect = next(each for each in question.effects if question.minimal <= each.covariates)
    causes = effect.possible.ancestors(effect.y, effect.x) & effect.covariates
    if not (candidates := causes - effect.affected - question.minimal):
        return None
    beside = effect.x | effect.y | question.minimal
    at_hand = task.dataset.complete_columns(beside, candidates) | question.minimal
    chosen = efficient_covariates(effect, at_hand, question.required)
    if chosen is None or chosen == question.minimal:
        return None
    with suppress(CausalDslError):
        sample = question.sample(task, chosen)
        if _has_rows_for(sample, question, chosen - question.minimal):
            return _adjusted(task, question, sample, chosen)
    return None


def _has_rows_for(sample: Sample, question: _Question, further: Nodes) -> bool:
    features = sum(max(1, len(sample.levels(name)) - 1) for name in further)
    if not all(map(sample.levels, question.treatments)):
        return 2 * _ROWS_PER_FEATURE * features <= sample.rows
    arms = {frozenset({**mean.given, **mean.do}.items()) for mean in question.means}
    fewest = min(np.count_nonzero(sample.matching(dict(arm))) for arm in arms)
    return bool(_ROWS_PER_FEATURE * features <= fewest)


def by_adjustment(task: Task) -> MeanEstimates | None:
    """Every target by adjustment for the user's set of covariates, or else for a minimal one."""
    if (question := _question(task)) is None:
        return None
    covariates = question.minimal
    if task.settings.adjust is not None:
        named = frozenset(task.settings.adjust)
        covariates = named_covariates(question.effects, named, question.required)
    try:
        sample = question.sample(task, covariates)
    except UnrecoverableError:
        if task.settings.adjust is not None:
            raise
        # The estimand says how to recover the effect, and another estimator follows it.
        return None
    return _adjusted(task, question, sample, covariates)


def _question(task: Task) -> _Question | None:
    means = [mean for target in task.targets if (mean := target.single_world)]
    acted = {tuple(sorted(mean.do)) for mean in means if mean.do}
    if len(means) < len(task.targets) or len(acted) != 1:
        return None
    [treatments] = acted
    x = frozenset(treatments)
    y = NO_NODES.union(*(variables_in(mean.outcome) for mean in means))
    required = NO_NODES.union(*(mean.conditioned for mean in means)) - x
    effects = [] if x & y else effects_in(task.model, x, y)
    covariates = covariates_for(effects, required)
    is_asked_for = task.settings.estimator or task.settings.chosen
    if covariates is None or not (is_asked_for or y & effects[0].affected):
        return None
    return _Question(means, treatments, effects, required, covariates)


def _adjusted(
    task: Task, question: _Question, sample: Sample, covariates: Nodes
) -> MeanEstimates | None:
    means, treatments = question.means, question.treatments
    if not all(_is_answerable(sample, mean, treatments) for mean in means):
        return None
    name, population = task.settings.population, None
    if name is not None:
        _require_population_applies(task, question, sample)
        population = "in the overlap population"
    if name in ("treated", "untreated"):
        among = {treatments[0]: _levels_by_population(question, sample)[name]}
        means = [mean._replace(given={**mean.given, **among}) for mean in means]
        population = f"among those who have {print_stratum(among)}"
    adjusted = AdjustedTargets(task, sample, treatments, tuple(sorted(covariates)))
    for subgroup in by_subgroup(means):
        adjusted.add(subgroup)
    found = adjusted.estimates(population)
    # As in a trial: covariates that are there only for precision leave no confounding behind.
    return found if question.minimal else replace(found, misfit=None)


def _require_population_applies(task: Task, question: _Question, sample: Sample) -> None:
    name, treatments = task.settings.population, question.treatments
    if not _has_other_populations(question, sample):
        raise UsageError(
            f"population '{name}' is for means under levels of a discrete treatment, with no "
            "condition on the treatment received"
        )
    if name in ("treated", "untreated") and not _levels_by_population(question, sample):
        raise UsageError(
            f"population '{name}' needs one treatment with two levels, such as 0 and 1 or no "
            f"and yes; name the level in the query, as in E[y[{treatments[0]} = …] | "
            f"{treatments[0]} = …]"
        )
    if name == "overlap" and task.settings.estimator not in (None, "aipw"):
        raise UsageError("the overlap population takes the estimator aipw")
    if name == "overlap" and len({frozenset(mean.do.items()) for mean in question.means}) < 2:
        raise UsageError(
            "the overlap population is that of two or more levels, and the query has one"
        )


def _has_other_populations(question: _Question, sample: Sample) -> bool:
    is_plain = all(m.do and m.given.keys().isdisjoint(m.do) for m in question.means)
    return is_plain and all(map(sample.levels, question.treatments))


def _levels_by_population(question: _Question, sample: Sample) -> dict[str, Value]:
    """The levels of the treated and the untreated; none unless there are two, in a known order."""
    name, levels = question.treatments[0], sample.levels(question.treatments[0])
    if question.treatments[1:] or len(levels) != 2:
        return {}
    if has_labels(levels):
        is_ordered = sample.column(name).declared and sample.column(name).scale != "discrete"
        levels = in_rising_order(levels) or (levels if is_ordered else ())
    else:
        levels = tuple(sorted(levels, key=bool)) if 0 in levels else ()
    return {"treated": levels[-1], "untreated": levels[0]} if levels else {}


def answerable_instead(task: Task) -> str:
    """What to add to a refusal for poor overlap: the populations in which there is an answer."""
    is_adjustment = task.settings.estimator in (None, *METHODS)
    if task.settings.population or not is_adjustment or (question := _question(task)) is None:
        return ""
    try:
        sample = question.sample(task, question.minimal)
    except UnrecoverableError:
        return ""
    if not all(map(sample.levels, question.treatments)):
        return "; ask about another dose, or about a subgroup that has this one"
    if not (question.minimal and _has_other_populations(question, sample)):
        return ""
    offers = []
    treatment, names = question.treatments[0], _levels_by_population(question, sample)
    levels = sample.levels(treatment)[::-1] if not question.treatments[1:] else ()
    for level in levels if len(levels) == 2 else ():
        if _has_overlap_among(task, question, sample, level):
            among = print_stratum({treatment: level})
            how = next((f"population={n}" for n, own in names.items() if own == level), None)
            offers.append(
                f"among those who have {among} ({how or f'as E[y[{treatment} = …] | {among}]'})"
            )
    if len({frozenset(mean.do.items()) for mean in question.means}) > 1:
        offers.append("in the overlap population (population=overlap)")
    offers.append("after trimming (population=trimmed)")
    return f". What can be answered is another quantity: the same {', or '.join(offers)}"


def _has_overlap_among(task: Task, question: _Question, sample: Sample, level: Value) -> bool:
    treatments, covariates = question.treatments, tuple(sorted(question.minimal))
    means = [m._replace(given={**m.given, treatments[0]: level}) for m in question.means]
    adjusted = AdjustedTargets(task, sample, treatments, covariates)
    try:
        for subgroup in by_subgroup(means):
            adjusted.add(subgroup)
    except DataError:
        return False
    return True


def _is_answerable(sample: Sample, mean: SingleWorldMean, treatments: Sequence[str]) -> bool:
    """A subgroup must have rows of its own, and a continuous treatment must be the only one."""
    in_conditions = {name for condition in mean.conditions for name in variables_in(condition)}
    is_joint = len(treatments) > 1
    categorical = [*mean.given, *treatments] if is_joint else [*mean.given]
    restricted = in_conditions | set(mean.given) if is_joint else in_conditions
    return all(map(sample.levels, categorical)) and not (mean.do and restricted & set(treatments))
