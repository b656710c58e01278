"""What the two estimators on series regressions share: a learner ahead of the series, and scope."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from causaldsl.data.sample import Sample
from causaldsl.errors import DataError
from causaldsl.estimation.lowering.estimands import written_out
from causaldsl.estimation.settings import Settings
from causaldsl.estimation.targets import treatments_of
from causaldsl.estimation.task import Task
from causaldsl.identification.estimands.expressions import Ratio, walk
from causaldsl.identification.estimands.terms import Slot
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.stats.codes import looks_like_codes
from causaldsl.stats.cross_fitting import assign_folds, splits
from causaldsl.stats.features import encode
from causaldsl.stats.joint_terms import add_joint_terms
from causaldsl.stats.learners import is_built_in, regress
from causaldsl.stats.screening import jump_in_mean
from causaldsl.stats.sieve import Sieve
from causaldsl.stats.sieve_growth import grow_sieve
from causaldsl.stats.strata import varies_within

LEAST_SCALE = 0.2
"""The least conditional spread of a continuous variable, as a share of the average."""
# A series is refused if terms without room explain so much of the residual variance, and that is
# so much of the response's.
_MOST_UNMET_SHARE, _NEGLIGIBLE_RESIDUALS = 0.05, 0.01


def needs_monte_carlo(task: Task) -> bool:
    """Whether a divisor varies with a continuous variable, or an estimand is too long.

    Regressions would then have to follow a density through its tails, or be repeated very often.
    """
    if not (continuous := task.continuous):
        return False
    for target in task.targets:
        if target.estimand.is_long:
            return True
        whole = written_out(target.estimand, any_value=lambda _: 0)
        divisors = (part.parts[1] for _, part in walk(whole) if isinstance(part, Ratio))
        if any(name in continuous for each in divisors for name, _ in each.free_slots):
            return True
    return False


def assumed_shape(learner: object) -> str:
    """What the series regressions can fit, in words."""
    if learner == "linear":
        return "linear, within each level of the discrete variables that the query fixes"
    return (
        "close to cubic splines and products of up to three variables, with fewer terms where "
        "rows are few, and with the rules, jumps, bends and further products that its "
        "residuals show"
    )


def may_be_codes(task: Task, name: str, values: Floats) -> bool:
    """Whether an undeclared column may need an effect for each value. A dose never does."""
    is_free = task.settings.learner != "linear" and name not in treatments_of(task.identification)
    return is_free and looks_like_codes(values)


def noise_units(task: Task, sample: Sample, rows: Indices) -> Indices:
    """For each of these rows, the unit whose shared noise is no sign that codes matter.

    That is its cluster, unless a treatment varies within clusters: their effects can then be told
    from the treatment's, and may confound it.
    """
    if (clusters := sample.clusters) is None:
        return rows
    for name in treatments_of(task.identification) & set(sample.table.names):
        codes = np.unique(sample.values(name), return_inverse=True)[1]
        if varies_within(clusters, codes)[clusters].mean() > 0.5:
            return rows
    return clusters[rows]


def treatment_places(task: Task, slots: Sequence[Slot]) -> list[int]:
    """Which of a regression's conditions the query sets, itself or by a named intervention."""
    treatments = treatments_of(task.identification)
    for target in task.targets:
        treatments.update(task.model.policy(target.quantity.policies))
    return [place for place, (name, _) in enumerate(slots) if name in treatments]


class SeriesFit(NamedTuple):
    """A series regression, as the tests of its fit read it. Each array has a value for each row.

    Its rows are those of `sample` that have one value of each variable in `stratum`. Simulated
    rows have no sample.
    """

    conditional: str
    slots: Sequence[Slot]
    response: Floats
    weights: Floats
    units: Indices
    sample: Sample | None
    stratum: Collection[str]


def grow_to_fit(task: Task, sieve: Sieve, fit: SeriesFit, residuals: Floats) -> bool:
    """Give the sieve the terms that the residuals call for; were there any?

    It is an error if the rows cannot bear them all, unless a learner makes up for that.
    """
    size, variance = len(sieve.terms), float(fit.response.var())
    treatments = treatment_places(task, fit.slots)
    add_first = partial(add_joint_terms, fit.response, treatments)
    unmet = grow_sieve(sieve, residuals, fit.weights, fit.units, variance, treatments, add_first)
    is_material = unmet > _MOST_UNMET_SHARE and residuals.var() > _NEGLIGIBLE_RESIDUALS * variance
    if is_material and is_built_in(task.settings.learner):
        raise DataError(
            f"{fit.conditional} is too irregular for a series of {len(sieve.terms)} terms, as its "
            "residuals still show a pattern; choose the learner 'boosting' or 'forest'"
        )
    _add_jumps_in_treatment(task, sieve, fit)
    return len(sieve.terms) > size


def _add_jumps_in_treatment(task: Task, sieve: Sieve, fit: SeriesFit) -> None:
    """Give the sieve a step wherever a treatment among its conditions jumps along a covariate.

    The weights of an estimate jump there too, so a step in the response that is too small to be
    found would bias it. This is double selection (Belloni, Chernozhukov and Hansen 2014).
    """
    if (sample := fit.sample) is None:
        return
    names, recorded = [name for name, _ in fit.slots], set(sample.table.names)
    treatments = treatments_of(task.identification) & recorded & {*names, *fit.stratum}
    covariates = [j for j in sieve.numeric_columns if names[j] in recorded - treatments]
    for treatment, j in product(sorted(treatments), covariates):
        pairs = np.array([sample.values(names[j]), sample.values(treatment)], float)
        if (cut := jump_in_mean(*pairs[:, ~np.isnan(pairs).any(axis=0)])) is not None:
            sieve.add_step(j, cut)


def require_rows_for_terms(conditional: str, rows: int, terms: int) -> None:
    """Refuse a regression with fewer than two rows for each term."""
    if rows < 2 * terms:
        raise DataError(
            f"{conditional} has too few rows to be fitted: {rows}, where it needs {2 * terms}"
        )


def paired_draws(
    slots: Sequence[Slot], random: np.random.Generator, size: int
) -> Iterator[tuple[Slot, Floats]]:
    """Uniform draws that pick rows: the same for different variables, so that they fit together.

    Two symbols of one variable get independent draws.
    """
    seen: Counter[str] = Counter()
    draws = cache(lambda _: random.random(size))
    for slot in slots:
        seen[slot[0]] += 1
        yield slot, draws(seen[slot[0]])


class FirstStageLearner:
    """A scikit-learn learner with one fit for each fold, whose errors a series then regresses.

    Columns with `levels` hold codes. `rows` are their places in the sample, and may repeat.

    Attributes:
        fold: (rows,) each row's fold.
        in_rows: (folds, rows) predictions.
        held_out: (rows,) predictions, each by the fit that did not see the row.
    """

    def __init__(
        self,
        settings: Settings,
        sample: Sample,
        rows: Indices,
        columns: Sequence[Floats],
        levels: Sequence[int],
        response: Floats,
    ) -> None:
        self._levels = levels
        units = rows if sample.clusters is None else sample.clusters[rows]
        self.fold = assign_folds(len(rows), settings.fold_count, settings.seed, units)
        x, weights = self._features(columns), sample.weights[rows]
        self._fits = [
            regress(
                x[train],
                response[train],
                weights[train] if sample.is_weighted else None,
                settings.learner,
                settings.seed,
            )
            for train, _ in splits(self.fold)
        ]
        self.in_rows = self.by_fold(columns)
        self.held_out: Floats = self.in_rows[self.fold, np.arange(len(rows))]

    def by_fold(self, columns: Sequence[Floats]) -> Floats:
        """(folds, points) predictions."""
        x, places = np.unique(self._features(columns), axis=0, return_inverse=True)
        return np.array([fit(x)[places.ravel()] for fit in self._fits])

    def _features(self, columns: Sequence[Floats]) -> Floats:
        return encode(len(columns[0]), zip(columns, self._levels, strict=True))


def jackknife_deviations(by_fold: Floats) -> Floats:
    """√(K − 1) (each of K folds' values − their mean), which vary as the error of one fit does."""
    return np.asarray((by_fold - by_fold.mean(axis=0)) * np.sqrt(len(by_fold) - 1))


def stacking_weight(beyond_series: Floats, response: Floats, weights: Floats) -> float:
    """How much to keep of what the learner predicts beyond the series: its slope, within [0, 1]."""
    squares = float(weights @ beyond_series**2)
    if squares <= 1e-12 * weights.sum() * response.var():
        return 0.0
    return float(np.clip(weights * beyond_series @ response / squares, 0, 1))
