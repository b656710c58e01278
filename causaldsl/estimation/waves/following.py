"""Who follows a regime through each stage, and with what probability.

A unit follows a stage if it gets the regime's treatment and is recorded at the next. The two have a
model each, fitted out of fold. A treatment whose mechanism is `repeated` has one model for all the
waves at which it has the same causes.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causaldsl.data.sample import print_stratum
from causaldsl.errors import DataError, OverlapError
from causaldsl.estimation.estimators.nuisance import CrossFitting
from causaldsl.estimation.overlap.positivity import (
    propensity_floor,
    require_propensity,
    require_strata,
    unsupported_region,
)
from causaldsl.estimation.overlap.regions import LARGEST_SHARE
from causaldsl.estimation.waves.cohort import Cohort
from causaldsl.estimation.waves.stages import Stage
from causaldsl.graphs.graph import Nodes
from causaldsl.ir.arrays import DataEvaluator, places_among
from causaldsl.ir.formulas import Constant, Formula
from causaldsl.ir.indices import series_of, shifted, time_of
from causaldsl.ir.names import print_name, shown
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.stats.adaptive import TrainingRows
from causaldsl.stats.cross_fitting import splits
from causaldsl.stats.features import Features
from causaldsl.stats.learners import fit_classes

_FEWEST_SEEN, _CLEAR, _MISFIT = 10, 4.0, 0.15
Regime = Mapping[str, Formula]
"""The rule for each treatment."""


class Passage(NamedTuple):
    """One stage under one regime. All arrays are (units,).

    Attributes:
        at_risk: The units that reach the stage, whatever they were given before.
        follows: Those of them that get the regime's treatment, and are recorded at the next stage.
        factor: 1 / P(follows | past) for those, 0 for the others at risk, and 1 after an event.
        weights: The product of the factors up to here.
        unsupported: The share of the units for which no follower can stand.
    """

    stage: Stage
    at_risk: Flags
    follows: Flags
    factor: Floats
    weights: Floats
    unsupported: float

    @property
    def followers(self) -> Flags:
        """The units that have followed every stage so far."""
        return self.follows & (self.weights > 0)


class Following:
    """The models of treatment and of loss, which all regimes share."""

    def __init__(
        self,
        cohort: Cohort,
        stages: Sequence[Stage],
        outcomes: Nodes,
        fitting: CrossFitting,
        seed: int,
    ) -> None:
        self.cohort, self.stages = cohort, stages
        self._fitting, self._seed = fitting, seed
        self._at_risk = [cohort.is_at_risk(stage.past, stage.needed) for stage in stages]
        everything = frozenset(cohort.sample.table.names)
        reached = [*self._at_risk[1:], cohort.has(outcomes)]
        pasts = [*(stage.past for stage in stages[1:]), everything]
        self._goes_on = [
            own | cohort.has_ended(past) for own, past in zip(reached, pasts, strict=True)
        ]
        for place in range(len(stages)):
            self._require_plain_loss(place)
        self._treatments = self._treatment_models()
        self._staying: dict[int, Floats] = {}

    def chances(self, place: int) -> Floats:
        """(units, levels): the probability of each level of a stage's treatment."""
        return self._treatments[place]

    def passages(self, regime: Regime, *, checks_overlap: bool = True) -> list[Passage]:
        """Each stage under the regime."""
        sample, found = self.cohort.sample, []
        weights = np.ones(sample.rows)
        for place, (stage, at_risk) in enumerate(zip(self.stages, self._at_risk, strict=True)):
            is_given, chance, unsupported = at_risk, np.ones(sample.rows), 0.0
            bearing = sample.weights * weights * at_risk
            if stage.treatment:
                assigned = self._assigned(stage.treatment, regime[stage.treatment], at_risk)
                is_given = at_risk & (sample.codes(stage.treatment) == assigned)
                chance = np.take_along_axis(self.chances(place), assigned[:, None], 1)[:, 0]
                if checks_overlap and bearing.any():
                    arm = _described(stage.treatment, regime[stage.treatment])
                    unsupported = self._require_overlap(
                        stage.causes, is_given, chance, bearing, arm
                    )
                chance = _floored(chance, is_given, at_risk)
            follows = is_given & self._goes_on[place]
            if (is_given & ~follows).any():
                staying = self.staying(place)
                if checks_overlap and (bearing := bearing * is_given).any():
                    arm = "a record after " + (
                        stage.treatment
                        or max(stage.past, key=lambda n: time_of(n) or 0, default="the start")
                    )
                    unsupported += self._require_overlap(
                        stage.signs, follows, staying, bearing, arm
                    )
                chance = chance * _floored(staying, follows, is_given)
            factor = np.where(self.cohort.has_ended(stage.past), 1.0, follows / chance)
            share = (
                (sample.weights * weights) @ at_risk / max(float(sample.weights @ weights), 1e-300)
            )
            weights = weights * factor
            found.append(
                Passage(stage, at_risk, follows, factor, weights, float(share) * unsupported)
            )
        return found

    def goes_on(self, place: int) -> Flags:
        """The units that are recorded at the next stage, or have an event before it."""
        return self._goes_on[place]

    def at_risk(self, place: int) -> Flags:
        """The units that reach a stage."""
        return self._at_risk[place]

    def staying(self, place: int) -> Floats:
        """(units,) the probability of being recorded at the next stage, given the treatment too."""
        if place not in self._staying:
            stage, sample = self.stages[place], self.cohort.sample
            rows, stays = self._at_risk[place], self._goes_on[place]
            own = frozenset([stage.treatment]) if stage.treatment else frozenset[str]()
            if (
                stage.treatment
            ):  # A level such as `censored = 1` says that nothing more is recorded.
                codes = sample.codes(stage.treatment)
                rows = rows & (np.bincount(codes, stays & rows) > 0)[codes]
            features = self.cohort.features(stage.signs | own)
            units = np.arange(sample.rows)
            self._staying[place] = self._out_of_fold(
                features, stays.astype(np.int64), 2, rows, units
            )[:, 1]
        return self._staying[place]

    def _require_plain_loss(self, place: int) -> None:
        """Refuse gaps that go with an event of the next two waves, where the table shows that.

        The units lost should have it as often as others with their past. Those whose event is not
        recorded may count either way, in both groups.
        """
        cohort, stage, at_risk = self.cohort, self.stages[place], self._at_risk[place]
        ahead = [event for event in cohort.events if event not in stage.past]
        waves = sorted({time_of(event) or 0 for event in ahead})[:2]
        lost, others = at_risk & ~self._goes_on[place], at_risk & self._goes_on[place]
        for event in (each for each in ahead if time_of(each) in waves):
            has_had, may_have = cohort.status(event)
            is_known, count = has_had == may_have, np.count_nonzero(lost)
            if min((lost & is_known).sum(), (others & is_known).sum()) < _FEWEST_SEEN:
                continue
            fewest, most = (self._risks(stage, each, others, lost) for each in (has_had, may_have))
            slack = _CLEAR * np.sqrt((1 + most @ (1 - fewest)) * (1 + count / others.sum()))
            seen, possible = has_had[lost].sum(), may_have[lost].sum()
            is_more = (1 - _MISFIT) * seen > most.sum() + slack
            if is_more or (1 - _MISFIT) * fewest.sum() > possible + slack:
                found = f"at least {seen:,}" if is_more else f"at most {possible:,}"
                raise DataError(
                    f"{count:,} units have a gap before {shown(event)}, and {found} of them have "
                    f"had that event by then, where their past predicts "
                    f"{(most if is_more else fewest).sum():,.0f}; so the gaps depend on it. If a "
                    "blank or a missed wave means no event, write 0. If the event comes before the "
                    "wave's measurements, let it depend on the wave before, as in "
                    f"x[t-1] -> {print_name(series_of(event))}[t]; or carry the last values forward"
                )

    def _risks(self, stage: Stage, had: Flags, others: Flags, lost: Flags) -> Floats:
        """(lost,) the probability of `had` that the `others` show at the past of each."""
        names = stage.signs | ({stage.treatment} if stage.treatment else set())
        features = self.cohort.features(names)
        model = self._fitting.fit_mean(features, had[others].astype(np.float64), others, None)
        return model.in_rows(np.flatnonzero(lost)).clip(0, 1)

    def _assigned(self, treatment: str, rule: Formula, at_risk: Flags) -> Indices:
        """The code of the level that the rule gives each unit."""
        sample = self.cohort.sample
        if isinstance(rule, Constant):
            return np.full(sample.rows, sample.code_of(treatment, rule.value))
        values = DataEvaluator.of(sample.model).evaluate(rule, lambda each: sample.coded(each.name))
        places = np.broadcast_to(places_among(values, sample.levels(treatment)), sample.rows)
        if not (places[at_risk] >= 0).all():
            raise OverlapError(
                f"positivity fails: the rule gives {treatment} a value that no unit has"
            )
        return np.where(at_risk, places, 0).astype(np.int64)

    def _require_overlap(
        self, names: Nodes, own: Flags, chance: Floats, bearing: Floats, arm: str
    ) -> float:
        """The share of the units that have come so far for which the `own` units cannot stand."""
        if not own.any():
            raise OverlapError(f"positivity fails: no unit that is at risk has {arm}")
        rows = own | (bearing > 0)
        table = self.cohort.sample.table.select(sorted(names)).where(rows)
        require_strata(table, own[rows], bearing[rows] > 0, arm)
        require_propensity(
            chance[rows], float(chance[rows].mean()), bearing[rows], table.names, arm
        )
        region = unsupported_region(table, own[rows], bearing[rows], arm, LARGEST_SHARE)
        return region.beyond_noise if region else 0.0

    def _treatment_models(self) -> dict[int, Floats]:
        sample, alike = self.cohort.sample, dict[Hashable, list[int]]()
        repeated = sample.model.time.repeated if sample.model.time else ()
        for place, stage in enumerate(self.stages):
            if (name := stage.treatment) and series_of(name) in repeated:
                causes = [
                    (shifted(c, 10**6 - (time_of(name) or 0)), sample.levels(c))
                    for c in stage.causes
                ]
                key = series_of(name), sample.levels(name), frozenset(causes)
                alike.setdefault(key, []).append(place)
            elif name:
                alike[name] = [place]
        return {
            place: own for places in alike.values() for place, own in self._pooled(places).items()
        }

    def _pooled(self, places: Sequence[int]) -> dict[int, Floats]:
        """One model for the treatments of these stages, from all their units at risk."""
        sample, stages = self.cohort.sample, [self.stages[place] for place in places]
        names = [
            sorted(s.causes, key=lambda name: (series_of(name), time_of(name) or 0)) for s in stages
        ]
        columns = [
            (np.concatenate([sample.values(name) for name in same]), len(sample.levels(same[0])))
            for same in zip(*names, strict=True)
        ]
        at_risk = np.concatenate([self._at_risk[place] for place in places])
        codes = np.concatenate([sample.codes(str(stage.treatment)) for stage in stages])
        features = Features.of(len(codes), columns, support=at_risk if at_risk.any() else None)
        levels, units = (
            len(sample.levels(str(stages[0].treatment))),
            np.arange(len(codes)) % sample.rows,
        )
        chances = self._out_of_fold(features, codes, levels, at_risk, units)
        return dict(zip(places, np.split(chances, len(places)), strict=True))

    def _out_of_fold(
        self, features: Features, codes: Indices, levels: int, rows: Flags, units: Indices
    ) -> Floats:
        """(all rows, levels) probabilities, each from the folds that its unit is not in."""
        sample, chances = self.cohort.sample, np.ones((len(codes), levels))
        for train, held in splits(self._fitting.partitions[0]):
            places, asked = np.flatnonzero(rows & train[units]), np.flatnonzero(rows & held[units])
            if len(places) and len(asked):
                weights = sample.weights[units[places]] if sample.is_weighted else None
                learner = self._fitting.treatment_learner
                model = fit_classes(
                    features,
                    TrainingRows(places, weights),
                    codes[places],
                    levels,
                    learner,
                    self._seed,
                )
                chances[asked] = model.in_rows(asked)
        return chances


def _floored(chance: Floats, own: Flags, among: Flags) -> Floats:
    count = max(int(np.count_nonzero(among)), 2)
    return np.asarray(np.maximum(chance, propensity_floor(count, np.count_nonzero(own) / count)))


def _described(treatment: str, rule: Formula) -> str:
    if isinstance(rule, Constant):
        return print_stratum({treatment: rule.value})
    return f"the rule's {treatment}"
