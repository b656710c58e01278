"""Means and risks under regimes over waves: whether a query asks for those, and their estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldsl.data.dataset import Dataset
from causaldsl.data.sample import Sample
from causaldsl.errors import OverlapError, UsageError
from causaldsl.estimation.diagnostics import RegimeDiagnostics, RegimeFollowing, StageFollowing
from causaldsl.estimation.estimators.nuisance import CrossFitting
from causaldsl.estimation.identified import from_means
from causaldsl.estimation.inference.sampling import arms_of, fewest_clusters
from causaldsl.estimation.result import Estimate
from causaldsl.estimation.settings import CROSS_FITTING, Settings
from causaldsl.estimation.targets import QueryLeaves, Target, cells_of, without_subscripts
from causaldsl.estimation.task import MeanEstimates, Task
from causaldsl.estimation.waves.cohort import Cohort
from causaldsl.estimation.waves.curves import risk_curve
from causaldsl.estimation.waves.following import Following, Passage, Regime
from causaldsl.estimation.waves.marginal import MarginalModel
from causaldsl.estimation.waves.sequential import Outcomes, RegimeMeans, sequential_means
from causaldsl.estimation.waves.stages import Stage, stages_of
from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.identification.result import Identification
from causaldsl.ir.events import events_before
from causaldsl.ir.formulas import Action, Constant, Draw, Formula, Variable, parts_of, variables_in
from causaldsl.ir.indices import (
    in_time_order,
    series_of,
    time_of,
    with_bare_indices,
    with_ranges,
)
from causaldsl.ir.mechanisms import Equation
from causaldsl.ir.model import Model, quantities_in
from causaldsl.ir.names import listing, print_name
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Quantity
from causaldsl.kernels.arrays import Flags
from causaldsl.language.formula_printer import print_formula

OWN_ESTIMATORS = ("msm", "truncated")
# With fewer followers than this, once weighted, simulated intervals covered too seldom.
_FEWEST_FOLLOWERS = 20
_ASSUMPTIONS = {
    "sequential": "at each stage, the learners approximate the outcome or the treatment given the "
    "past (the interval needs both)",
    "truncated": "the outcome's regressions hold for the regime, since the weights are truncated",
    "msm": "the outcome, or the log odds of an event's hazard, is linear in the number of treated "
    "waves and in the latest treatment; the learners approximate the treatment given the past",
}
_LABELS = {"truncated": "with truncated weights", "msm": "by a marginal structural model"}
_LOSS = "who is lost at a wave depends only on what was recorded before it"
_INSTEAD = (
    ". Ask about fewer waves, or about a rule nearer to what was done. With further assumptions, "
    "the estimator 'msm' fits a marginal structural model, and 'truncated' caps the weights and "
    "leans on the outcome's regressions"
)


class _Question(NamedTuple):
    """What a query's terms share: the `inputs` of each treatment's rules, and the variables."""

    inputs: Mapping[str, Nodes]
    outcomes: Nodes
    baseline: Nodes


def by_waves(verdict: Identification, dataset: Dataset, settings: Settings) -> Estimate | None:
    """The estimate, if the query is about an event, or about a regime of discrete treatments."""
    model = verdict.model
    quantities = [*quantities_in(model, verdict.asked.formula)]
    questions = [own for each in quantities if (own := _question(model, each))]
    named = (name for each in quantities for name in variables_in(each))
    is_cut_short = any(events_before(model, name) for name in named)
    is_asked_for = settings.estimator in OWN_ESTIMATORS
    is_wanted = is_asked_for or is_cut_short or any(len(each.inputs) > 1 for each in questions)
    if not (is_wanted and verdict.identified):
        if is_asked_for:
            raise UsageError(f"the estimator '{settings.estimator}' needs an identified query")
        return None
    if not (obstacle := _obstacle(model, settings, len(questions) == len(quantities))):
        if found := _estimate(verdict, dataset, settings, questions):
            return found
        obstacle = (
            "treatments with a few levels, each unconfounded given its past, and conditions only "
            "on what comes before the first"
        )
    if is_asked_for:
        raise UsageError(f"the estimator '{settings.estimator}' needs {obstacle}")
    if is_cut_short:
        raise UsageError(f"after an event nothing is measured, so the estimate needs {obstacle}")
    return None


def _obstacle(model: Model, settings: Settings, are_regimes: bool) -> str | None:
    """What the sequential estimators need and lack, if anything."""
    [source, *others] = model.data
    if others or source.do or source.given or source.domain:
        return "one observational table of the target population"
    if not are_regimes:
        return "regimes that fix treatments, or set them by a rule without chance"
    if settings.estimator not in (None, "aipw", "sequential", *OWN_ESTIMATORS):
        return f"the default estimator, 'msm' or 'truncated', and not '{settings.estimator}'"
    if further := sorted(settings.chosen - (CROSS_FITTING - {"terms"})):
        return f"to go without {listing(further)}"
    return None


def _rules(model: Model, quantity: Quantity) -> dict[str, Formula | None] | None:
    """Each treatment's rule, which is None for a free one; None for what is no plain regime."""
    assert isinstance(quantity, MeanOf | ProbabilityOf)
    asked = [quantity.formula] if isinstance(quantity, MeanOf) else quantity.events
    worlds = {p.under for each in asked for p in parts_of(each) if isinstance(p, Variable)}
    if len(worlds) != 1 or any(
        isinstance(p, Action) for each in quantity.given for p in parts_of(each)
    ):
        return None
    rules: dict[str, Formula | None] = {a.variable: a.value for a in (*quantity.do, *worlds.pop())}
    for name, rule in model.policy(quantity.policies).items():
        if not isinstance(rule, Equation) or name in rule.parents:
            return None
        rules[name] = rule.formula
    parts = [part for rule in rules.values() if rule for part in parts_of(rule)]
    is_plain = not any(isinstance(part, Draw | Action) for part in parts)
    return rules if is_plain else None


def _question(model: Model, quantity: Quantity) -> _Question | None:
    if (rules := _rules(model, quantity)) is None:
        return None
    assert isinstance(quantity, MeanOf | ProbabilityOf)
    asked = [quantity.formula] if isinstance(quantity, MeanOf) else quantity.events
    inputs = {name: frozenset(variables_in(rule) if rule else ()) for name, rule in rules.items()}
    outcomes, baseline = (
        NO_NODES.union(*map(variables_in, own)) for own in (asked, quantity.given)
    )
    return _Question(inputs, outcomes, baseline)


def _with_events(model: Model, outcomes: Nodes) -> Nodes:
    """The outcomes, and every event up to their wave."""
    events = model.time.events if model.time else NO_NODES
    if not events:
        return outcomes
    if len(outcomes) > 1 and {*map(series_of, outcomes)} <= events:
        raise UsageError(
            "each event ends the others, so ask for their risks one at a time; the share with none "
            "is 1 less their sum, as in 1 - P(y[3] = 1 | …) - P(z[3] = 1 | …)"
        )
    if len(outcomes) > 1 or series_of(min(outcomes)) not in events:
        raise UsageError(
            f"nothing is measured after an event, so {listing(sorted(outcomes))} has no value in "
            f"some units; ask about the event itself at one wave, as in P({min(events)}[…] = 1 | …)"
        )
    last = time_of(min(outcomes)) or 0
    return frozenset(
        n for n in model.graph.nodes if series_of(n) in events and (time_of(n) or 0) <= last
    )


def _estimate(
    verdict: Identification, dataset: Dataset, settings: Settings, questions: Sequence[_Question]
) -> Estimate | None:
    model, plans = verdict.model, {}
    if acted_on := sorted(n for each in questions for n in each.inputs if model.is_event(n)):
        series = print_name(series_of(acted_on[0]))
        raise UsageError(
            f"do cannot set an event; for censoring, or a competing event that is to be removed, "
            f"write `binary {series}` in place of `event {series}`"
        )
    for inputs, outcomes, baseline in questions:
        # Regimes that set the same treatments share their stages and their models.
        alike = [q for q in questions if (q.inputs.keys(), q.outcomes) == (inputs.keys(), outcomes)]
        read = {name: NO_NODES.union(*(q.inputs[name] for q in alike)) for name in inputs}
        asked = _with_events(model, outcomes)
        key, baseline = (frozenset(inputs), outcomes), baseline.union(*(q.baseline for q in alike))
        if key not in plans:
            if not (stages := stages_of(model, read, asked, baseline)):
                return None
            plans[key] = stages, asked, baseline
    names = NO_NODES.union(
        *(s.needed | own | base for stages, own, base in plans.values() for s in stages)
    )
    treatments = NO_NODES.union(*(q.inputs for q in questions))
    raw = dataset.with_gaps(names | treatments)
    if not all(map(raw.levels, treatments)):
        return None
    cohort = Cohort(raw)
    if settings.missing == "drop" and cohort.with_gaps.any():
        dropped = raw.rows_dropped + int(cohort.with_gaps.sum())
        cohort = Cohort(replace(raw.where(~cohort.with_gaps), rows_dropped=dropped))
    leaves, samples = QueryLeaves(verdict, has_own_estimands=False), (cohort.sample,)
    targets, combine = leaves.targets(cells := cells_of(verdict, samples, dataset))
    regimes = _Regimes(cohort, settings)
    for (acted, outcomes), (stages, asked, _) in plans.items():
        own = [
            t
            for t in targets
            if (frozenset(_regime(model, t)), frozenset(variables_in(t.outcome)))
            == (acted, outcomes)
        ]
        regimes.add(own, stages, asked)
    task = Task(verdict, targets, combine, samples, dataset, settings)
    found = from_means(
        task,
        cells,
        regimes.estimates(targets, verdict.text),
        fewest_clusters(samples, arms_of(targets)),
    )
    usage = found.sources[0]._replace(rows_with_gaps=int(cohort.with_gaps.sum()))
    return replace(found, sources=(usage,), is_query=True)


def _regime(model: Model, target: Target) -> Regime:
    rules = _rules(model, target.quantity) or {}
    return {name: rule for name, rule in rules.items() if rule is not None}


class _Regimes:
    """The targets' means, gathered for one set of treatments and outcomes at a time."""

    def __init__(self, cohort: Cohort, settings: Settings) -> None:
        self._cohort, self._sample, self._settings = cohort, cohort.sample, settings
        self._method = settings.estimator if settings.estimator in OWN_ESTIMATORS else "sequential"
        self._fitting = CrossFitting(self._sample, settings)
        self._means: dict[MeanOf, RegimeMeans] = {}
        self._fitted: dict[object, RegimeMeans] = {}
        self._described: list[RegimeFollowing] = []

    def add(self, targets: Sequence[Target], stages: Sequence[Stage], asked: Nodes) -> None:
        model, cohort = self._sample.model, self._cohort
        if not cohort.is_at_risk(stages[0].past, stages[0].needed).all():
            # Gaps at the start are weighted by what everybody has.
            whole = frozenset(n for n in stages[0].needed & stages[0].past if cohort.has([n]).all())
            whole = frozenset(name for name in whole if name not in cohort.events)
            stages = [Stage(None, whole, whole, NO_NODES, whole), *stages]
        following = Following(cohort, stages, asked, self._fitting, self._settings.seed)
        for target in targets:
            regime, y = _regime(model, target), without_subscripts(target.outcome)
            [name, *_] = variables_in(y)
            is_event = name in cohort.events
            key = frozenset(regime.items()), name if is_event else y, target.quantity.given
            if key not in self._fitted:
                others = [_regime(model, each) for each in targets]
                self._fitted[key] = self._under(
                    following, target, regime, others, name if is_event else y
                )
            values, influence, *allowances = self._fitted[key]
            # Any function of an event is linear in its risk.
            ends = [self._sample.evaluate(y, {name: k})[0] for k in (0, 1)] if is_event else [0, 1]
            slope = ends[1] - ends[0]
            self._means[target.quantity] = RegimeMeans(
                ends[0] + slope * values[-1],
                slope * influence[:, -1],
                *(abs(slope) * each for each in allowances),
            )

    def _under(
        self,
        following: Following,
        target: Target,
        regime: Regime,
        others: Sequence[Regime],
        y: str | Formula,
    ) -> RegimeMeans:
        sample, subgroup, waves = self._sample, self._subgroup(target), list[int]()
        if isinstance(y, str):
            names = [n for n in self._cohort.events if series_of(n) == series_of(y)]
            names = names[: names.index(y) + 1]
            outcomes = Outcomes(np.column_stack([*map(sample.numbers, names)]), names)
            waves = [time_of(name) or 0 for name in names]
        else:
            outcomes = Outcomes(sample.evaluate(y)[:, None], [None])
        label = _label(target, regime)
        try:
            passages = following.passages(regime, checks_overlap=self._method == "sequential")
            counts = [
                _followers(sample, each, subgroup)
                for each in passages
                if each.stage.treatment or each is passages[-1]
            ]
            if self._method == "sequential":
                _require_followers(counts, label)
        except OverlapError as error:
            raise OverlapError(f"{error}{_INSTEAD}") from None
        if self._method == "msm":
            means = MarginalModel(following, others, outcomes, subgroup).means(regime)
        else:
            # The bound of Gruber, Phillips, Lee and van der Laan (2022).
            cap = (
                np.sqrt(sample.rows) * np.log(sample.rows) / 5
                if self._method == "truncated"
                else None
            )
            means = sequential_means(self._cohort, passages, outcomes, self._fitting, subgroup, cap)
        fewest = max(min(each.effective for each in counts), 1.0)
        curve = risk_curve(sample, means, waves, self._settings.level, fewest) if waves else None
        event = series_of(y) if isinstance(y, str) else None
        self._described.append(RegimeFollowing(label, tuple(counts), event, curve))
        return means

    def _subgroup(self, target: Target) -> Flags:
        names = {name for each in target.quantity.given for name in variables_in(each)}
        if not self._cohort.has(names).all():
            raise UsageError(
                f"a subgroup is chosen by variables without gaps, unlike {listing(sorted(names))}"
            )
        rows = self._sample.matching(target.given)
        for condition in target.conditions:
            rows &= self._sample.evaluate(condition) != 0
        return rows

    def estimates(self, targets: Sequence[Target], text: str) -> MeanEstimates:
        found = [self._means[target.quantity] for target in targets]
        has_losses = self._cohort.with_gaps.any()
        return MeanEstimates(
            engine="aipw" if self._method == "sequential" else str(self._method),
            form=self._method,
            values=np.array([each.values for each in found]),
            influence={self._sample: np.column_stack([each.influence for each in found])},
            extrapolation=np.array([each.extrapolation for each in found]),
            misfit=np.array([each.misfit for each in found]),
            quantity=f"{text}, {_LABELS[self._method]}" if self._method in _LABELS else None,
            assumptions=(*([_LOSS] if has_losses else []), _ASSUMPTIONS[str(self._method)]),
            diagnostics=RegimeDiagnostics(tuple(self._described)),
        )


def _label(target: Target, regime: Regime) -> str:
    """The regime as it stands in do(…), with any subgroup."""
    fixed = {name: rule for name, rule in regime.items() if isinstance(rule, Constant)}
    names = [name for name in in_time_order(fixed) if name in (target.single_world or target).do]
    settings = [
        print_formula(Variable(n)) + " = " + print_formula(fixed[n])
        for n in sorted(names, key=series_of)
    ]
    text = with_ranges(with_bare_indices(f"({', '.join([*settings, *target.quantity.policies])})"))[
        1:-1
    ]
    given = ", ".join(map(print_formula, target.quantity.given))
    return (text or "no action") + with_bare_indices(f", among {given}" if given else "")


def _followers(sample: Sample, passage: Passage, subgroup: Flags) -> StageFollowing:
    """Those who had an event while they followed count as followers from then on."""
    weights = sample.weights * passage.weights * subgroup
    effective = weights.sum() ** 2 / max(float(weights @ weights), 1e-300)
    return StageFollowing(
        passage.stage.treatment or "the end", int(np.count_nonzero(weights)), float(effective)
    )


def _require_followers(counts: Sequence[StageFollowing], label: str) -> None:
    for each in counts:
        if each.effective < _FEWEST_FOLLOWERS:
            raise OverlapError(
                f"too few units follow {label}: {each.units:,} as far as {each.stage}, worth "
                f"{each.effective:.0f} once weighted, and an interval needs {_FEWEST_FOLLOWERS}"
            )
