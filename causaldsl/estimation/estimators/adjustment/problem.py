"""Adjustment within one subgroup: what each method is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from causaldsl.data.sample import Sample
from causaldsl.data.table import Table
from causaldsl.errors import DataError, OverlapError
from causaldsl.estimation.estimators.nuisance import CrossFitting, features_of
from causaldsl.estimation.overlap.positivity import require_rows, require_strata
from causaldsl.estimation.settings import Settings
from causaldsl.estimation.task import RieszRepresenter
from causaldsl.ir.formulas import Formula, Value, variables_in
from causaldsl.kernels.arrays import Flags, Floats, Indices

Levels = tuple[Value, ...]
"""A value for each treatment."""


class Arm(NamedTuple):
    """The treatments' values that are set and, for an effect on the treated, those received."""

    at: Levels
    among: Levels | None = None


@dataclass(frozen=True, eq=False)
class AdjustmentProblem:
    """The means of outcomes in some arms, adjusted for the covariates, in one sample's rows."""

    sample: Sample
    treatments: tuple[str, ...]
    covariates: tuple[str, ...]
    terms: tuple[Formula, ...]
    arms: tuple[Arm, ...]
    settings: Settings

    @property
    def is_continuous(self) -> bool:
        """Whether there is one treatment, a continuous one."""
        return not self.sample.levels(self.treatments[0])

    @property
    def dose(self) -> Floats:
        """The values of a continuous treatment."""
        return self.sample.numbers(self.treatments[0])

    @cached_property
    def levels(self) -> tuple[Levels, ...]:
        """The treatments' values that the arms name."""
        return tuple(dict.fromkeys(at for arm in self.arms for at in arm if at is not None))

    def stratum(self, at: Levels) -> Mapping[str, Value]:
        """The treatments, by name, at these values."""
        return dict(zip(self.treatments, at, strict=True))

    def describe(self, at: Levels) -> str:
        """These values of the treatments in this subgroup, for a message."""
        return self.sample.describe(self.stratum(at))

    def received(self, at: Levels | None) -> Flags:
        """Which rows received these values of discrete treatments. None stands for any."""
        return np.ones(self.sample.rows, np.bool_) if at is None else self._rows_by_level[at]

    @cached_property
    def _rows_by_level(self) -> Mapping[Levels, Flags]:
        return {at: self.sample.matching(self.stratum(at)) for at in self.levels}

    @cached_property
    def treatment_codes(self) -> Indices:
        """Each row's place in `levels`; one past the last if it received something else."""
        codes = np.full(self.sample.rows, len(self.levels))
        for code, at in enumerate(self.levels):
            codes[self.received(at)] = code
        return codes

    @cached_property
    def covariate_table(self) -> Table:
        """The covariates' columns."""
        return self.sample.table.select(self.covariates)

    @cached_property
    def features(self) -> Floats:
        """(rows, features): the covariates, and the terms that do not read a treatment."""
        plain = [t for t in self.terms if set(self.treatments).isdisjoint(variables_in(t))]
        return features_of(self.sample, self.covariates, plain)

    def dose_features(self, at: Value | None = None, *, alone: bool = False) -> Floats:
        """The dose, observed or set, and the terms that read it (with `alone`, nothing else)."""
        [name] = self.treatments
        read = ((term, variables_in(term)) for term in self.terms)
        terms = [t for t, names in read if name in names and not (alone and len(names) > 1)]
        dose = self.dose if at is None else np.full(self.sample.rows, at)
        fixed = None if at is None else {name: at}
        return np.column_stack([dose, *(self.sample.evaluate(term, fixed) for term in terms)])

    def cross_fitting(self, *, split: bool = True) -> CrossFitting:
        """The learners, with folds that spread each level of the treatment evenly."""
        if self.is_continuous:
            return CrossFitting(self.sample, self.settings, split=split)
        has_features = bool(self.covariates or self.terms)
        return CrossFitting(
            self.sample, self.settings, self.treatment_codes, split=split and has_features
        )

    def with_linear_learners(self) -> "AdjustmentProblem":
        """The same problem, with linear and logistic models whatever the user chose."""
        settings = replace(self.settings, learner="linear", treatment_learner=None)
        return replace(self, settings=settings)

    def require_positivity(self) -> None:
        """Each arm needs rows in every category of the covariates, or a dose in range."""
        if self.is_continuous:
            for arm in self.arms:
                self._require_dose(arm.at)
            return
        for at in self.levels:
            require_rows(int(np.count_nonzero(self.received(at))), self.describe(at))
        if any(map(self.sample.levels, self.covariates)):
            for at, among in self.arms:
                own, asked = self.received(at), self.received(among)
                require_strata(self.covariate_table, own, asked, self.describe(at))

    def _require_dose(self, at: Levels) -> None:
        low, high, [dose] = self.dose.min(), self.dose.max(), at
        message = f"positivity fails for {self.describe(at)}: the data run from {low:g} to {high:g}"
        if isinstance(dose, str) or low == high:
            raise DataError(message)
        if not low <= dose <= high:
            raise OverlapError(message)


class ArmMeans(NamedTuple):
    """One outcome's mean in each arm: (arms,) values, (arms, rows) influence, and representers.

    `misfit` has each arm's allowance for confounding that the learners have not wholly found.
    """

    values: Floats
    influence: Floats
    representers: Sequence[RieszRepresenter]
    misfit: Sequence[float] = ()


class TreatmentModel(Protocol):
    """A fitted model of the treatment given the covariates, as the diagnostics read it."""

    def score(self, arm: Arm) -> Floats:
        """Each row's probability of the arm, or its expected dose."""

    def weights(self, arm: Arm) -> Floats:
        """Weights with mean 1 that make the arm's rows stand for its population."""


class AdjustedMeans(NamedTuple):
    """What a method finds for each outcome, what it assumes, and its model of the treatment."""

    by_outcome: Mapping[Formula, ArmMeans]
    assumption: str
    treatment: TreatmentModel | None = None


AdjustmentMethod = Callable[[AdjustmentProblem, Sequence[Formula]], AdjustedMeans]


def representer_of(
    sample: Sample, regression: object, weights: Floats, residuals: Floats
) -> RieszRepresenter:
    """From each row's weight on its outcome, with mean 1, and its residual or 0."""
    coordinates = weights * np.sqrt(sample.weights) / sample.rows
    squares = float(sample.weights @ residuals**2)
    return RieszRepresenter((sample, regression), coordinates, squares)
