"""Linear models with loops and non-Gaussian noise: Two-Step and LiNG.

Both fit x = Bx + e by `sparse_ica`, and differ in where they start.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.cyclic.equivalence import equivalent_weights, gain_of, with_weakest_loops
from causaldsl.discovery.cyclic.fask import CLEAR_SKEW, directed_by_skew, skewness
from causaldsl.discovery.cyclic.noise import (
    NoiseData,
    cyclic_graph,
    doubts_about,
    supported_result,
    within_tiers,
)
from causaldsl.discovery.cyclic.saturation import straightened
from causaldsl.discovery.cyclic.sparse_ica import SparseFit, SparseUnmixing
from causaldsl.discovery.functional import noise_checks as checks
from causaldsl.discovery.functional.equations import (
    NOISE_FAMILY_NOTE,
    LinearEquations,
    nearest_families,
    write_equations,
)
from causaldsl.discovery.functional.fallback import doubts_in
from causaldsl.discovery.lingam.ica import fast_ica
from causaldsl.discovery.pairs import Pair, both_ways
from causaldsl.discovery.preparation.shape import straightest_when_pooled
from causaldsl.discovery.registry import METHODS
from causaldsl.discovery.result import Discovery, Doubt
from causaldsl.ir.model import Model
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.limits import current_limits, limit_error
from causaldsl.stats.covariance import centred

_CANDIDATE_SCORE, _DECISIVE_SCORE, _ROUNDS = 6.0, 6.0, 3
_MOST_MODELS = 64
_NOT_GAUSSIAN = 1e-5  # The level is strict, as unmixing seeks out what chance bends most.
_BY_CHANCE, _CLEAR_MISFIT, _BIAS = 3.0, 6.0, 0.2
# −log p for each row. Error of measurement alone gives up to about 0.013, and changes few arrows.
_LEAST_DEPENDENCE = 0.02
_REVERSE_FITS = "the reverse arrow fits about as well"
_INEXACT = (
    "linear equations fit only roughly, as when sensors saturate or add error, so none are given"
)
_BY_SKEW = (
    "the noise is skewed to the right, so the directions are fask's, which misfit disturbs less"
)
_IN_LOGS = "the equations are linear in logarithms, so none are given"
_STABLE = "this takes the loops to be stable; ling lists the other models that fit as well"
_DISAGREE = "skewness and unmixing direct it differently"
_OTHER_STABLE = "another stable model has the same distribution"


def two_step(
    context: SearchContext, *, penalty: float, threshold: float, full_dag: bool
) -> Discovery:
    """Two-Step (Sanchez-Romero et al. 2019): find each variable's neighbours, then unmix on those.

    Step one keeps the pairs with a partial correlation given all others: the adjacent ones, and
    those with a common child. Both steps select by BIC, which the paper's lasso approximates.
    """

    def first_step(data: NoiseData) -> tuple[Flags, Floats]:
        precision, count = np.linalg.inv(data.moments.correlation), len(data.columns)
        squares = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
        is_near = (data.rows - count) * squares > _CANDIDATE_SCORE + 2 * np.log(count)
        return is_near, np.zeros(squares.shape)

    search, fit = _unmixed(context, first_step, penalty, threshold)
    return search.result(fit, full_dag=full_dag, lists_all=False)


def ling(context: SearchContext, *, penalty: float, threshold: float, full_dag: bool) -> Discovery:
    """LiNG (Lacerda, Spirtes, Ramsey and Hoyer 2008): unmix freely, prune, and list every model."""

    def first_step(data: NoiseData) -> tuple[Flags, Floats]:
        weights = with_weakest_loops(fast_ica(data.columns, context.monitor)[0])
        return data.rows * weights**2 > _CANDIDATE_SCORE, weights

    search, fit = _unmixed(context, first_step, penalty, threshold)
    return search.result(fit, full_dag=full_dag, lists_all=True)


def _unmixed(
    context: SearchContext,
    first_step: Callable[[NoiseData], tuple[Flags, Floats]],
    penalty: float,
    threshold: float,
) -> tuple["_LoopSearch", SparseFit]:
    """The search from the candidates and weights of a first step, again if columns are bent."""
    data = NoiseData.of(context)
    search = _LoopSearch(context, data, data.least_score(penalty), threshold)
    fit = search.sparse(*first_step(data))
    if search.misfit(fit) and (logs := _in_logarithms(context)):
        data = NoiseData.of(logs)
        search = _LoopSearch(context, data, data.least_score(penalty), threshold, are_logs=True)
        fit = search.sparse(*first_step(data))
    if search.misfit(fit) and not context.monitor.must_stop():
        straight = straightened(context, data, fit)
        search = _LoopSearch(context, straight, data.least_score(penalty), threshold, as_read=data)
        fit = search.sparse(*first_step(straight))
    return search, fit


def _in_logarithms(context: SearchContext) -> SearchContext | None:
    """The context with logarithms of its skewed amounts, if their relations are straighter."""
    table = context.data
    assert isinstance(table, Table)
    straight = straightest_when_pooled(table, [np.ones(table.rows, bool)])
    return None if straight is None or straight is table else replace(context, source=straight)


def _arrows_of(weights: Floats | Flags) -> list[Pair]:
    """The strongest first."""
    pairs = ((cause, effect) for effect, cause in np.argwhere(weights).tolist())
    return sorted(pairs, key=lambda arrow: -abs(float(weights[arrow[::-1]])))


class _LoopSearch:
    """From candidate arrows to a sparse fit, and from that to a result.

    If the `data` are straightened, `as_read` has them as they were.
    """

    def __init__(
        self,
        context: SearchContext,
        data: NoiseData,
        least_score: float,
        threshold: float,
        as_read: NoiseData | None = None,
        *,
        are_logs: bool = False,
    ) -> None:
        self._context, self._data, self._least = context, data, (least_score, threshold)
        self._unmixing = SparseUnmixing(context, data.columns, data.rows)
        self._allowed, self._required = context.allowed.T, context.required.T
        self._as_read, self._are_logs = as_read, are_logs

    def sparse(self, candidates: Flags, start: Floats) -> SparseFit:
        """Prune; then offer again each arrow's reverse, and the pairs whose noises depend."""
        self._context.monitor.begin("unmixing", _ROUNDS)
        fit = self._unmixing.pruned(self._fitted(candidates, start), *self._least)
        for _ in range(_ROUNDS):
            if self._context.monitor.must_stop():
                break
            weights = with_weakest_loops(np.eye(len(start)) - fit.weights)
            wider = (weights != 0) | (weights != 0).T | self._dependent(weights)
            fit, before = self._unmixing.pruned(self._fitted(wider, weights), *self._least), fit
            self._context.monitor.advance(1)
            if (fit.arrows == before.arrows).all():
                break
        if misfit := self.misfit(fit):  # It biases the weights, however many rows there are.
            least_score = self._least[0] * (1 + _BIAS * self._data.rows * misfit)
            fit = self._unmixing.pruned(fit, least_score, self._least[1])
        arrows = np.zeros(start.shape, bool)
        for cause, effect in within_tiers(self._context, _arrows_of(fit.weights)):
            arrows[effect, cause] = True
        return fit if (arrows == fit.arrows).all() else self._fitted(arrows, fit.weights)

    def _dependence(self, weights: Floats) -> Floats:
        """(p, p) The largest correlation of a noise with another, or with a curve in that one.

        The opposite arrows of a two-cycle can cancel in the plain correlation.
        """
        noises, size = centred(self._noises(weights))[0], self._data.moments.rows
        clipped = np.tanh(noises)
        curves = np.array([noises, clipped, clipped**2])
        curves[1:] -= np.einsum("kij,ij->ki", curves[1:], noises)[..., None] * noises / size
        left = np.max([abs(centred(each)[0] @ noises.T) for each in curves], 0) / size
        return np.asarray(np.maximum(left, left.T) * ~np.eye(len(left), dtype=bool))

    def _dependent(self, weights: Floats) -> Flags:
        left = self._dependence(weights)
        return (self._data.rows * left**2 > self._least[0]) & (left > self._least[1] / 2)

    def misfit(self, fit: SparseFit) -> float:
        """The mean squared dependence along the arrows, beyond chance; 0 unless that is clear."""
        scores = self._data.rows * self._dependence(fit.weights)[fit.arrows] ** 2 - _BY_CHANCE
        scores = np.sort(scores)[: len(scores) - len(scores) // 20]  # A bend shows on many.
        is_clear = scores.sum() > _CLEAR_MISFIT * (1 + len(scores) ** 0.5)
        return float(scores.mean() / self._data.rows) if is_clear else 0.0

    def _fitted(self, candidates: Flags, start: Floats) -> SparseFit:
        arrows = candidates & self._allowed | self._required
        if arrows.sum() > (most := current_limits().unmixing_arrows):
            raise limit_error(
                "unmixing_arrows",
                f"the variables are so densely joined that over {most:,} arrows would be fitted; "
                "use fewer columns, or ccd",
            )
        return self._unmixing.fitted(arrows, start)

    def _noises(self, weights: Floats) -> Floats:
        return np.asarray(self._data.columns - weights @ self._data.columns)

    def result(self, fit: SparseFit, *, full_dag: bool, lists_all: bool) -> Discovery:
        """The stablest model that knowledge allows, with the stable ones or all that equal it."""
        context, found = self._context, [*islice(equivalent_weights(fit.weights), _MOST_MODELS + 1)]
        if len(found) > _MOST_MODELS and lists_all:
            context.notes.append(f"only the first {_MOST_MODELS} equivalent models are listed")
        kept = (
            w
            for w in found[1:_MOST_MODELS]
            if within_tiers(context, own := _arrows_of(w)) == sorted(own)
        )
        models = sorted([found[0], *kept], key=gain_of)
        gains, arrows = [*map(gain_of, models)], _arrows_of(models[0])
        noises = self._noises(models[0])
        noises /= noises.std(axis=1, keepdims=True)
        reasons = self._undecided(fit) | checks.gaussian_arrows(
            arrows, checks.looks_gaussian(noises, _NOT_GAUSSIAN)
        )
        for weights, gain in zip(models[1:], gains[1:], strict=True):
            if gain < max(gains[0] * 1.001, 1) or gains[0] >= 1:
                reasons |= dict.fromkeys({*arrows} ^ {*_arrows_of(weights)}, _OTHER_STABLE)
        doubts = doubts_about(context, reasons)
        unjoined = np.triu(self._dependent(models[0]) & (models[0] == 0) & (models[0].T == 0), 1)
        suspects = [*arrows, *_arrows_of(unjoined)]
        misfits = checks.dependence_doubts(context, suspects, noises, _LEAST_DEPENDENCE)
        if self._as_read:
            context.notes.append(_INEXACT)
            is_skewed = np.median(skewness(noises, self._data.rows)) > CLEAR_SKEW
            if is_skewed and not (misfits or full_dag or lists_all):
                return self._by_skew(self._as_read, arrows)
        context.notes.extend(
            [_IN_LOGS] * self._are_logs + [_STABLE] * (len(models) > 1 and not lists_all)
        )
        written = [*map(self._equations, models if lists_all else models[:1])]
        figures: dict[str, object] = {"gain": round(gains[0], 3)}
        if lists_all:
            stable = tuple(k for k, gain in enumerate(gains, 1) if gain < 1)
            figures |= {"models": len(models), "stable models": stable}
        graph, shown = written[0].model.graph, [each.model for each in written] * lists_all
        result = context.result(graph, figures, models=tuple(Model(each.graph) for each in shown))
        if not (self._as_read or self._are_logs):
            notes = (*result.notes, NOISE_FAMILY_NOTE)
            result = replace(result, models=tuple(shown), notes=notes, **written[0]._asdict())
        return supported_result(context, result, doubts, misfits, full_dag=full_dag)

    def _by_skew(self, data: NoiseData, unmixed: list[Pair]) -> Discovery:
        """FASK's arrows on the pairs that both searches join."""
        context, names, usual = self._context, self._context.names, METHODS["fask"].defaults
        settings: Any = {name: usual[name] for name in ("penalty", "threshold", "alpha")}
        joined = {*both_ways(unmixed)}
        arrows = [
            each
            for each in directed_by_skew(context, data, **settings, expected=unmixed)
            if each in joined
        ]
        differing = sorted({min(own, own[::-1]) for own in {*arrows} ^ {*unmixed}})
        doubts = (Doubt(names[a], names[b], _DISAGREE) for a, b in differing)
        context.notes.append(_BY_SKEW)
        graph = cyclic_graph(context, arrows)
        return context.result(graph, {}, unsupported=doubts_in(graph, doubts))

    def _undecided(self, fit: SparseFit) -> dict[Pair, str]:
        """The single arrows that are not clearly ahead of their reverse, when both are fitted."""
        scores = self._unmixing.scores(self._fitted(fit.arrows | fit.arrows.T, fit.weights))
        is_close = fit.arrows & ~fit.arrows.T & (scores - scores.T < _DECISIVE_SCORE)
        return dict.fromkeys(_arrows_of(is_close), _REVERSE_FITS)

    def _equations(self, weights: Floats) -> LinearEquations:
        graph, noises = cyclic_graph(self._context, _arrows_of(weights)), self._noises(weights)
        names, moments = self._context.names, self._data.moments
        return write_equations(
            graph, names, moments, weights, noises.var(axis=1), nearest_families(noises)
        )
