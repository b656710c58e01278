"""The targets' adjusted means, gathered subgroup by subgroup."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from causaldsl.data.sample import Sample, print_stratum
from causaldsl.errors import DataError, UsageError
from causaldsl.estimation.diagnostics import AdjustmentDiagnostics, ArmComparison
from causaldsl.estimation.estimators.adjustment.aipw import aipw
from causaldsl.estimation.estimators.adjustment.comparisons import compared_arms
from causaldsl.estimation.estimators.adjustment.populations import (
    in_overlap_population,
    trimmed_rows,
)
from causaldsl.estimation.estimators.adjustment.problem import (
    AdjustedMeans,
    AdjustmentMethod,
    AdjustmentProblem,
    Arm,
)
from causaldsl.estimation.estimators.adjustment.regression import regression
from causaldsl.estimation.estimators.adjustment.support import (
    Unsupported,
    require_balanced_weights,
)
from causaldsl.estimation.estimators.adjustment.weighting import weighting
from causaldsl.estimation.estimators.nuisance import parse_terms
from causaldsl.estimation.overlap.positivity import require_rows
from causaldsl.estimation.targets import SingleWorldMean
from causaldsl.estimation.task import ComparedTargets, MeanEstimates, RieszRepresenter, Task
from causaldsl.ir.formulas import Constant, Formula, Node, Variable, transform, variables_in
from causaldsl.ir.queries import Query
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.language.printer import print_query
from causaldsl.stats.learners import is_binary
from causaldsl.stats.least_squares import row_blocks

METHODS: Mapping[str, AdjustmentMethod] = {
    "aipw": aipw,
    "regression": regression,
    "weighting": weighting,
}


Causal = Mapping[int, tuple[Formula, Arm]]
"""The outcome and the arm of each target under an action, by its place."""


def by_subgroup(means: Sequence[SingleWorldMean]) -> list[dict[int, SingleWorldMean]]:
    """The means of each subgroup, by their places. The treatment received picks no subgroup."""
    subgroups: dict[object, dict[int, SingleWorldMean]] = {}
    for place, mean in enumerate(means):
        given = frozenset(pair for pair in mean.given.items() if pair[0] not in mean.do)
        subgroups.setdefault((given, frozenset(mean.conditions)), {})[place] = mean
    return list(subgroups.values())


def subgroup_of(sample: Sample, mean: SingleWorldMean) -> tuple[Sample, Flags | slice]:
    """The sample of the mean's subgroup, and its rows among all."""
    given = {name: at for name, at in mean.given.items() if name not in mean.do}
    parts = [print_stratum(given)] if given else []
    parts += [print_query(Query(condition)) for condition in mean.conditions]
    if not parts:
        return sample, slice(None)
    rows = sample.matching(given)
    for condition in mean.conditions:
        rows &= sample.evaluate(condition) != 0
    if not rows.any():
        raise DataError(f"positivity fails: no row has {', '.join(parts)}")
    return sample.where(rows, ", ".join(parts)), rows


def arm_of(mean: SingleWorldMean, treatments: Sequence[str]) -> Arm:
    """The treatments' values that a mean sets, and those that its rows received."""
    among = tuple(mean.given[name] for name in treatments if name in mean.given)
    return Arm(tuple(mean.do[name] for name in treatments), among or None)


class AdjustedTargets:
    """The estimates of a task's targets, adjusted for one set of covariates."""

    def __init__(
        self, task: Task, sample: Sample, treatments: tuple[str, ...], covariates: tuple[str, ...]
    ) -> None:
        self._task, self._settings, self._sample = task, task.settings, sample
        self._treatments, self._covariates = treatments, covariates
        self._method = task.settings.estimator or "aipw"
        self._terms = parse_terms(task.model, task.settings.terms, [*covariates, *treatments])
        count = len(task.targets)
        self._values, self._extrapolation, self._misfit = np.zeros((3, count))
        self._influence = np.zeros((count, sample.rows))
        self._representers: list[list[RieszRepresenter]] = [[] for _ in range(count)]
        self._benchmarks: dict[str, list[list[RieszRepresenter]]] = {
            name: [[] for _ in range(count)] for name in task.settings.benchmark or ()
        }
        if stray := sorted(self._benchmarks.keys() - {*covariates}):
            raise UsageError(
                f"a benchmark is a covariate that is adjusted for ({', '.join(covariates)}), "
                f"and '{stray[0]}' is not"
            )
        self._assumption: str | None = None
        self._comparisons: list[ArmComparison] = []
        self._compared: list[ComparedTargets] = []
        self._trimmed = np.zeros(2)  # The weight that trimming keeps, and that before it.

    def add(self, means: Mapping[int, SingleWorldMean]) -> None:
        """Estimate the targets of one subgroup."""
        sample, rows = subgroup_of(self._sample, next(iter(means.values())))
        causal = {p: (m.outcome, arm_of(m, self._treatments)) for p, m in means.items() if m.do}
        if self._settings.population == "trimmed":
            sample, rows = self._trim(self._problem(sample, causal), rows)
        for place, mean in means.items():
            if not mean.do:
                y = sample.evaluate(mean.outcome)
                self._values[place] = sample.mean(y)
                self._influence[place, rows] = y - self._values[place]
        if causal:
            self._adjust(self._problem(sample, causal), rows, causal)
        if sample is not self._sample:
            self._influence[list(means)] *= self._sample.rows / self._sample.weights[rows].sum()

    def _problem(self, sample: Sample, targets: Causal) -> AdjustmentProblem:
        arms = tuple(dict.fromkeys(arm for _, arm in targets.values()))
        terms = self._terms
        if sample.levels(self._treatments[0]):
            terms = _at_each_level(terms, self._treatments, arms)
        return AdjustmentProblem(
            sample, self._treatments, self._covariates, terms, arms, self._settings
        )

    def _trim(self, problem: AdjustmentProblem, rows: Flags | slice) -> tuple[Sample, Flags]:
        _require_arms(problem)
        kept, among_all = trimmed_rows(problem), np.zeros(self._sample.rows, np.bool_)
        if not kept.any():
            raise DataError("no row is left after trimming: the arms have nothing in common")
        among_all[rows] = kept
        self._trimmed += self._sample.weights[among_all].sum(), self._sample.weights[rows].sum()
        return problem.sample.where(kept), among_all

    def _fit(self, problem: AdjustmentProblem, outcomes: Sequence[Formula]) -> AdjustedMeans:
        is_overlap = self._settings.population == "overlap"
        return (in_overlap_population if is_overlap else METHODS[self._method])(problem, outcomes)

    def _checked_fit(
        self, problem: AdjustmentProblem, outcomes: Sequence[Formula]
    ) -> tuple[AdjustedMeans, Unsupported | None]:
        """The fit, and the regions that the arms' rows leave empty, where those count."""
        if self._settings.population == "overlap":
            _require_arms(problem)
            return self._fit(problem, outcomes), None
        problem.require_positivity()
        unsupported = Unsupported(problem)
        found = self._fit(problem, outcomes)
        if found.treatment is None:
            return found, None  # A parametric model is meant to hold beyond its rows.
        unsupported.search_scores(found.treatment)
        require_balanced_weights(problem, found.treatment, has_outcome_model=self._method == "aipw")
        return found, unsupported

    def _adjust(self, problem: AdjustmentProblem, rows: Flags | slice, targets: Causal) -> None:
        sample, arms = problem.sample, problem.arms
        outcomes = list(dict.fromkeys(outcome for outcome, _ in targets.values()))
        (by_outcome, self._assumption, treatment), unsupported = self._checked_fit(
            problem, outcomes
        )
        is_everything = len(arms) == len(self._values) and len(outcomes) == 1
        if is_everything and sample is self._sample:
            self._influence = by_outcome[outcomes[0]].influence  # In order already: no copy.
        for place, (outcome, arm) in targets.items():
            found, own = by_outcome[outcome], arms.index(arm)
            self._values[place] = found.values[own]
            self._representers[place] = [found.representers[own]]
            self._misfit[place] = found.misfit[own] if found.misfit else 0.0
            if found.influence is not self._influence:
                self._influence[place, rows] = found.influence[own]
            if unsupported:
                self._extrapolation[place] = unsupported.allowance(arm, outcome)
        for name, representers in self._benchmarks.items():
            without = self._fit(_without(problem, name), outcomes).by_outcome
            for place, (outcome, arm) in targets.items():
                representers[place] = [without[outcome].representers[arms.index(arm)]]
        places = {target: place for place, target in targets.items()}
        for baseline, treated, comparison in compared_arms(problem, treatment):
            for outcome in outcomes:
                pair = places.get((outcome, baseline)), places.get((outcome, treated))
                if pair[0] is not None and pair[1] is not None and baseline != treated:
                    y = sample.evaluate(outcome)
                    unadjusted = _raw_difference(problem, y, baseline, treated)
                    self._compared.append(
                        ComparedTargets(
                            len(self._comparisons), pair[0], pair[1], unadjusted, is_binary(y)
                        )
                    )
            self._comparisons.append(comparison)

    def estimates(self, population: str | None) -> MeanEstimates:
        """All the targets. `population` says whose means they are, if not everybody's."""
        if self._settings.population == "trimmed":
            share = self._trimmed[0] / self._trimmed[1]
            population = f"in the {share:.0%} of the rows that are left after trimming"
        has_model = self._covariates or not self._sample.levels(self._treatments[0])
        return MeanEstimates(
            engine=self._method,
            values=self._values,
            influence={self._sample: self._influence.T},
            extrapolation=self._extrapolation,
            misfit=self._misfit,
            representers=self._representers,
            compared=self._compared,
            benchmarks=self._benchmarks,
            quantity=population and f"{self._task.identification.text}, {population}",
            assumptions=(self._assumption,) if self._assumption and has_model else (),
            diagnostics=AdjustmentDiagnostics(
                covariates=self._covariates, comparisons=tuple(self._comparisons)
            ),
        )


def _at_each_level(
    terms: Sequence[Formula], treatments: Sequence[str], arms: Sequence[Arm]
) -> tuple[Formula, ...]:
    """Each level has its own models, so a term such as x*age^2 is one for each level of x."""
    found: dict[Formula, None] = {}
    for term, arm in product(terms, arms):
        values = {name: Constant(value) for name, value in zip(treatments, arm.at, strict=True)}

        def fixed(part: Node, values: Mapping[str, Constant] = values) -> Node | None:
            return values.get(part.name) if isinstance(part, Variable) else None

        found[transform(term, fixed)] = None
    return tuple(term for term in found if variables_in(term))


def _require_arms(problem: AdjustmentProblem) -> None:
    for at in problem.levels:
        require_rows(int(np.count_nonzero(problem.received(at))), problem.describe(at))


def _without(problem: AdjustmentProblem, covariate: str) -> AdjustmentProblem:
    return replace(
        problem,
        covariates=tuple(name for name in problem.covariates if name != covariate),
        terms=tuple(term for term in problem.terms if covariate not in variables_in(term)),
    )


def _raw_difference(
    problem: AdjustmentProblem, y: Floats, baseline: Arm, treated: Arm
) -> float | None:
    if problem.is_continuous:
        return None
    sample, weighted = problem.sample, problem.sample.weighted(y)

    def mean(rows: Flags) -> float:
        total = sum(weighted[block] @ rows[block] for block in row_blocks(sample.rows))
        size = sample.weights @ rows if sample.is_weighted else np.count_nonzero(rows)
        return float(total / size)

    return mean(problem.received(treated.at)) - mean(problem.received(baseline.at))
