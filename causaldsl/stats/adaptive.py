"""The learner "splines": a regression that starts linear, and takes the terms which it lacks.

Each round tests the residuals for curves, products, jumps, ridge functions and codes, lets in what
is significant, and refits with a ridge penalty for each group. Then come the rules that products
may be standing in for. If the residuals still bend with the prediction, as when effects multiply or
a probability levels off short of 1, a spline in it becomes the link. Last come local effects, for
what is left within cells. Every choice reads the responses of the training rows alone.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.stats.basis import Singles, SplineBasis
from causaldsl.stats.codes import Indicators, Levels, Threshold, fill_unseen, levels_differ
from causaldsl.stats.features import Features
from causaldsl.stats.least_squares import row_blocks
from causaldsl.stats.local_effects import FittedRows, LocalEffects, fit_local_effects
from causaldsl.stats.penalised import PenalisedRegression
from causaldsl.stats.projection_pursuit import ProjectionPursuit, RidgeFunction
from causaldsl.stats.rules import (
    RULE_COLUMNS,
    DerivedCovariate,
    WorkingRegression,
    find_extreme,
    find_rules,
    find_slope_changes,
)
from causaldsl.stats.screening import Proposal, Residuals, Screening, Term, find_jump, multiply

_ROUNDS = 4
# Gains in deviance over σ² at which Newton's method stops: within a round, and at the end.
_ROUGH, _FINE = 5.0, 0.1
_ROWS_PER_PRODUCT, _MOST_PRODUCTS = 10, 60
# A fit samples a share of its rows, within bounds; a logistic one so many from each class.
_SAMPLED_SHARE, _SAMPLED_ROWS = 0.3, (12_000, 100_000)
_CLASS_SHARE, _CLASS_ROWS = 0.06, (6_000, 50_000)
_ROWS_PER_LEVEL, _SHUFFLED_ROWS = 50, 6_000
# Neighbouring rows are sampled together, so many as share a line of the processor's cache.
_RUN = 16
# The share by which "fixed" effects are shrunk, to keep them apart from the curve and finite.
_FIXED_SHRINKAGE, _FIXED_LOGISTIC_SHRINKAGE = 0.002, 0.05
# Local effects are shrunk so many times less than would predict best.
_UNDERSMOOTHING, _LOGISTIC_UNDERSMOOTHING = 8.0, 3.0
# A jump is sought in a column whose spline has needed a function of this degree.
_WIGGLY_DEGREE = 5
# Rules are sought if the fit needed over one product for so many rows: a rule that is strong
# enough to bias an estimate takes more products the more rows there are to show them.
_ROWS_PER_SUSPECT_PRODUCT = 1_000
_DEGREE_BESIDE_RULES = 2
# The number of the first rule's term, below those of jumps and ridge functions.
_FIRST_RULE = -100_000
_PREDICTED_ROWS = 8_000


class TrainingRows(NamedTuple):
    """The rows that one fit learns from.

    Attributes
    ----------
    places
        Their numbers among the rows of the features.
    weights, clusters
        One for each of these rows, or None.
    group
        Flags over all rows: those that would be among these, if no fold were held out.
    """

    places: Indices
    weights: Floats | None = None
    clusters: Indices | None = None
    group: Flags | None = None


class AdaptiveRegression:
    """E[y | x], by a logistic model if `is_logistic`. y is not constant.

    Without `curved` it stays linear, and only absorbs the categories that are held as codes.

    Codes get fixed effects, because a doubly robust estimate keeps the product of the biases of its
    two models, and with tens of rows in a level, shrinking both would leave more than its interval
    allows for. For the same reason local effects are undersmoothed. A model whose probabilities
    will be divided by takes `random_effects` instead, with full shrinkage.
    """

    def __init__(
        self,
        features: Features,
        rows: TrainingRows,
        y: Floats,
        seed: int,
        *,
        is_logistic: bool,
        curved: bool = True,
        random_effects: bool = False,
    ) -> None:
        self._features, self._is_logistic = features, is_logistic
        self._expansion = expansion = features.expansion(curved=curved)
        levels = max((len(each.values) for each in expansion.factors), default=0)
        rows, y = _subsample(rows, y, _ROWS_PER_LEVEL * levels, is_logistic, curved, seed)
        weights = np.ones(len(y)) if rows.weights is None else rows.weights / rows.weights.mean()
        self._centre, self._scale = (
            (0.0, 1.0) if is_logistic else (float(y.mean()), float(y.std()) or 1.0)
        )
        margins = features.margins(expansion, rows.places)
        fit = PenalisedRegression(
            margins,
            expansion.basis.linear,
            (y - self._centre) / self._scale,
            weights,
            is_logistic=is_logistic,
            shrinks_slopes=curved,
        )
        shrinkage = _FIXED_LOGISTIC_SHRINKAGE if is_logistic and curved else _FIXED_SHRINKAGE
        factors = _Factors(features, expansion.factors, rows, shrinkage, random_effects and curved)
        factors.admit_declared(fit)
        fit.optimise(_ROUGH)
        jumps = _Jumps(features, expansion.basis, rows.places)
        self._linear = slice(1, expansion.basis.linear)
        ridges: list[RidgeFunction] = []
        derived: dict[Term, DerivedCovariate] = {}
        if curved:
            fit.allow_for_design(rows.clusters)
            slopes = fit.coefficients[self._linear]
            pursuit = ProjectionPursuit(margins[self._linear], slopes, fit.residuals)
            _grow(fit, Screening(expansion.basis, margins), factors, jumps, pursuit, len(y))
            ridges = pursuit.found
            derived = _add_rules(fit, features, expansion.basis, margins, rows.places)
        fit.optimise(_FINE)
        found = dict(zip(fit.terms, fit.coefficients, strict=True))
        steps = [
            (own, np.array([0, found.pop(term)]))
            for term, own in jumps.found.items()
            if term in found
        ]
        self._rules = [(own, found.pop(term)) for term, own in derived.items() if term in found]
        self._ridges = [
            (ridge, np.array([found.pop(term) for term in ridge.terms]))
            for ridge in ridges
            if ridge.terms[0] in found
        ]
        used = sorted({margin for term in found for margin in term})
        self._used, places = np.array(used), {margin: place for place, margin in enumerate(used)}
        self._terms = [tuple(places[margin] for margin in term) for term in found]
        self._coefficients = np.array([*found.values()], np.float32)
        self._effects: list[tuple[Levels | Threshold, Floats]] = [*factors.effects(fit), *steps]
        self._link: AdaptiveRegression | None = None
        if curved and expansion.basis.linear > 2 and (index := fit.bent_predictor()) is not None:
            own = rows._replace(places=np.arange(len(y)))
            index_features = Features(index[:, None], quantities=[0], is_shared=False)
            self._link = AdaptiveRegression(index_features, own, y, seed, is_logistic=is_logistic)
        self._local: LocalEffects | None = None
        if curved and len(features.quantities) < features.values.shape[1]:
            means = self._response(fit.predictor)
            undersmoothing = _LOGISTIC_UNDERSMOOTHING if is_logistic else _UNDERSMOOTHING
            self._local = fit_local_effects(
                features,
                FittedRows(rows.places, y, means, weights, rows.clusters, is_logistic),
                factors.admitted,
                self._column_pairs(fit.lone_products),
                1.0 if random_effects else undersmoothing,
            )

    def _column_pairs(self, products: Sequence[Term]) -> list[tuple[int, int]]:
        """The pairs of the features' columns that meet in these products, in the same order."""
        column = self._features.number_columns[self._expansion.basis.column].tolist()
        pairs = (combinations(sorted(column[margin] for margin in term), 2) for term in products)
        return [*dict.fromkeys(chain.from_iterable(pairs))]

    def __call__(self, x: Floats) -> Floats:
        """The predictions at any (points, columns) values."""
        basis, values = self._expansion.basis, np.empty(len(x))
        for block in row_blocks(len(x), _PREDICTED_ROWS):
            values[block] = self._summed(
                basis.margins(self._features.numbers(x[block]), self._used)
            )
        for levels, effects in self._effects:
            values += effects[levels.places(x[:, levels.column])]
        means = self._response(sum((size * rule(x) for rule, size in self._rules), values))
        return self._local(x, means) if self._local else means

    def in_rows(self, rows: Indices) -> Floats:
        """The predictions in these rows of the features."""
        features, values = self._features, np.empty(len(rows))
        for block in row_blocks(len(rows), _PREDICTED_ROWS):
            values[block] = self._summed(features.margins(self._expansion, rows[block], self._used))
        for levels, effects in self._effects:
            values += effects[levels.places(features.values[rows, levels.column])]
        if not (self._rules or self._local):
            return self._response(values)
        x = features.take(rows)
        means = self._response(sum((size * rule(x) for rule, size in self._rules), values))
        return self._local(x, means) if self._local else means

    def _summed(self, margins: Singles) -> Singles:
        summed = self._coefficients @ multiply(margins, self._terms)
        for ridge, coefficients in self._ridges:
            summed += coefficients @ ridge(margins[self._linear])
        return np.asarray(summed)

    def _response(self, predictor: Floats) -> Floats:
        if self._link is not None:
            return self._link(predictor[:, None])
        return expit(predictor) if self._is_logistic else self._centre + self._scale * predictor


def _grow(
    fit: PenalisedRegression,
    screening: Screening,
    factors: "_Factors",
    jumps: "_Jumps",
    pursuit: ProjectionPursuit,
    rows: int,
) -> None:
    """Add terms until a round keeps none.

    Codes, jumps, ridge functions and triples wait for the second round, when they cannot stand in
    for a curve or for a pair.
    """
    for turn in range(_ROUNDS):
        known, residuals, parents = set(fit.terms), fit.residuals, fit.lone_products
        proposals: list[Proposal] = [*screening.curves(residuals, known)]
        if turn < _ROUNDS - 1 and (
            pairs := screening.all_pairs(residuals, known, is_first=not turn)
        ):
            proposals.append(pairs)
        taken = known.union(*(each.terms for each in proposals))
        if (room := min(_MOST_PRODUCTS, rows // _ROWS_PER_PRODUCT) - len(parents)) > 0:
            proposals += screening.products(residuals, taken, parents, triples=turn == 1)[:room]
        if turn > 0:
            proposals += jumps.proposals(residuals, known)
            proposals += pursuit.proposals(residuals)
        has_new_levels = turn > 0 and factors.admit_significant(fit)
        if proposals:
            fit.add(proposals)
        if proposals or has_new_levels:
            fit.optimise(_ROUGH)
        if turn > 0 and not has_new_levels and known.issuperset(fit.terms):
            return


def _add_rules(
    fit: PenalisedRegression,
    features: Features,
    basis: SplineBasis,
    margins: Singles,
    rows: Indices,
) -> dict[Term, DerivedCovariate]:
    """Let in the rules that the fit's products may be standing in for.

    They are sought in the columns of those products, and then in those with the steepest slopes.
    """
    if len(products := fit.lone_products) <= len(rows) // _ROWS_PER_SUSPECT_PRODUCT:
        return {}
    steepest = 1 + np.argsort(-np.abs(fit.coefficients[1 : basis.linear]))
    numbers = [*dict.fromkeys(basis.column[[*chain(*products), *steepest]].tolist())]
    if len(columns := features.may_jump(numbers := numbers[:RULE_COLUMNS])) < 2:
        return {}
    is_smooth = np.isin(basis.column, numbers) & (basis.degree <= _DEGREE_BESIDE_RULES)
    is_smooth[: basis.linear] = True
    scores, weights, _ = fit.residuals
    response = (fit.predictor + scores / np.maximum(weights, 1e-6)).astype(np.float32)
    regression = WorkingRegression(features.take(rows), margins[is_smooth], response, weights)
    rules = find_rules(regression, columns, test := fit.score_statistics)
    found: list[DerivedCovariate] = [*rules, *find_extreme(regression, columns, test)]
    if rules:
        found += find_slope_changes(regression.x, columns, rules, test)
    terms: dict[Term, DerivedCovariate] = {(_FIRST_RULE - k,): own for k, own in enumerate(found)}
    if terms:
        fit.add([Proposal([t], 1.0, np.ones(1), own(regression.x)) for t, own in terms.items()])
        # Twice, for the penalties to drive out the terms that stood in.
        fit.optimise(_ROUGH)
        fit.optimise(_ROUGH)
    return terms


class _Jumps:
    """The search for steps in the rows of one fit.

    Attributes
    ----------
    found
        The threshold of each term that was proposed.
    """

    def __init__(self, features: Features, basis: SplineBasis, rows: Indices) -> None:
        self._features, self._basis, self._rows = features, basis, rows
        self._smooth: set[int] = set()
        self.found: dict[Term, Threshold] = {}

    def proposals(self, residuals: Residuals, known: Collection[Term]) -> Iterator[Proposal]:
        """At most one step in each column whose spline wiggles."""
        basis, alone = self._basis, [term[0] for term in known if len(term) == 1 and term[0] > 0]
        wiggly = {int(basis.column[each]) for each in alone if basis.degree[each] >= _WIGGLY_DEGREE}
        for column in self._features.may_jump(sorted(wiggly)):
            if column in self._smooth:
                continue
            values = self._features.values[self._rows, column]
            if (cut := find_jump(values, residuals)) is None:
                self._smooth.add(column)
                continue
            term = (-1 - len(self.found),)
            self.found[term] = Threshold(column, cut)
            yield Proposal([term], 1.0, np.ones(1), (values > cut).astype(np.float32))


class _Factors:
    """The columns of codes in the rows of one fit, and which have effects.

    Fixed effects are shrunk by the share `shrinkage`. With `is_random`, codes get random ones.
    """

    def __init__(
        self,
        features: Features,
        factors: list[Levels],
        rows: TrainingRows,
        shrinkage: float,
        is_random: bool,
    ) -> None:
        self._features, self._rows = features, rows
        self._shrinkage, self._is_random = shrinkage, is_random
        self._waiting = [
            (own, own.places(features.values[rows.places, own.column])) for own in factors
        ]
        self._admitted: list[tuple[Levels, Indices]] = []

    @property
    def admitted(self) -> list[Levels]:
        """The columns that have effects."""
        return [levels for levels, _ in self._admitted]

    def admit_declared(self, fit: PenalisedRegression) -> None:
        """Categories get fixed effects without a test."""
        if not self._is_random:
            declared = self._features.categories
            self._admit(fit, [each for each in self._waiting if each[0].column in declared])

    def admit_significant(self, fit: PenalisedRegression) -> bool:
        """Admit the columns whose levels differ in the residuals; were there any?"""
        scores, clusters = fit.residuals.scores, self._rows.clusters
        found = [each for each in self._waiting if levels_differ(each[1], scores, clusters)]
        self._admit(fit, found)
        return bool(found)

    def effects(self, fit: PenalisedRegression) -> list[tuple[Levels, Floats]]:
        """The effect of each level of each admitted column, and last that of any other value."""
        if fit.levels is None:
            return []
        found, features, group = [], self._features, self._rows.group
        for (levels, codes), span in zip(self._admitted, fit.levels.indicators.spans, strict=True):
            effects, seen = fit.levels.effects[span], np.bincount(codes, minlength=levels.size)
            if not self._is_random and group is not None and not seen[:-1].all():
                everywhere = levels.places(features.values[:, levels.column])
                in_group, in_all = (
                    np.bincount(everywhere[rows], minlength=levels.size)
                    for rows in (group, features.support)
                )
                effects = fill_unseen(effects, seen, in_group, np.maximum(in_all, in_group))
            found.append((levels, effects))
        return found

    def _admit(self, fit: PenalisedRegression, found: Sequence[tuple[Levels, Indices]]) -> None:
        if not found:
            return
        self._admitted += found
        taken = {levels.column for levels, _ in found}
        self._waiting = [each for each in self._waiting if each[0].column not in taken]
        factors, codes = zip(*self._admitted, strict=True)
        indicators = Indicators(codes, [each.size for each in factors])
        information = indicators.totals(fit.residuals.weights)
        penalty = self._shrinkage * np.where(information > 0, information, 1)
        fit.absorb(
            indicators, np.ones(len(penalty)) if self._is_random else penalty, self._is_random
        )


def _subsample(
    rows: TrainingRows, y: Floats, least: int, is_logistic: bool, curved: bool, seed: int
) -> tuple[TrainingRows, Floats]:
    """The rows in random order, and only a sample if they are many, which bounds time and memory.

    A large class is sampled by itself, and weighted back up. At least `least` rows are left.
    """
    if len(y) <= _SHUFFLED_ROWS or not curved:
        return rows, y
    random = np.random.default_rng([seed, len(y), int(rows.places.sum())])
    weights = np.ones(len(y)) if rows.weights is None else rows.weights
    runs = rows.places // _RUN
    draws, order = random.random((2, runs.max() + 1))
    if is_logistic:
        most = max(least, float(np.clip(_CLASS_SHARE * len(y), *_CLASS_ROWS)))
        classes = y.astype(np.intp)
        shares = np.minimum(1, most / np.bincount(classes))[classes]
        weights = weights / shares
    else:
        most = max(least, float(np.clip(_SAMPLED_SHARE * len(y), *_SAMPLED_ROWS)))
        shares = np.full(len(y), most / len(y))
    chosen = np.flatnonzero(draws[runs] < shares)
    chosen = chosen[np.argsort(order[runs[chosen]], kind="stable")]
    clusters = None if rows.clusters is None else rows.clusters[chosen]
    return TrainingRows(rows.places[chosen], weights[chosen], clusters, rows.group), y[chosen]
