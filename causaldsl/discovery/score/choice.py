"""Which score the options ask for."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.moments import refuse_unordered
from causaldsl.discovery.registry import SCORE_BY_MAKEUP, SCORES, ScoreFunction
from causaldsl.discovery.score.base import DecomposableScore
from causaldsl.discovery.score.interventional import RegimeBic, WhereNotSet
from causaldsl.discovery.score.user import UserScore
from causaldsl.errors import UsageError
from causaldsl.independence.embedding import Form, unshared_pairs
from causaldsl.lazy import resolve

_FORMS: Mapping[object, Form] = {
    "gaussian-bic": "numbers",
    "copula-bic": "copula",
    "basis-bic": "curves",
    "mixed-bic": "indicators",
}


def choose_score(
    context: SearchContext, score: str | ScoreFunction | None, penalty: float | None
) -> DecomposableScore:
    """The score, or without one that of the columns' kinds. The context's options record it."""
    if not (isinstance(data := context.data, Table) and data.contexts):
        return _of_all_rows(context, score, penalty)
    name = SCORE_BY_MAKEUP[data.makeup] if score is None else score
    make = partial(_of_all_rows, score=name, penalty=penalty)
    # The copula's correction for ties needs the correlations of one set of rows.
    if (form := _FORMS.get(name)) and (form != "copula" or data.makeup == "continuous"):
        if form == "numbers":
            refuse_unordered(context, data)
        penalty = SCORES[str(name)].default_penalty if penalty is None else penalty
        context.options.update(score=name, penalty=penalty)
        return _without_unshared(RegimeBic(context, make, form, penalty), data)
    if any(sets for _, sets in data.contexts):
        return WhereNotSet(context, make)
    chosen = make(context)
    chosen.allowed = chosen.allowed & ~np.isin(context.names, [*dict(data.contexts)])
    return chosen


def _of_all_rows(
    context: SearchContext, score: str | ScoreFunction | None, penalty: float | None
) -> DecomposableScore:
    if callable(score):
        if penalty is not None:
            raise UsageError("a score that is a function has its own penalty; leave out penalty")
        own = UserScore(context, score)
        context.options["score"] = own.name
        return own
    name = SCORE_BY_MAKEUP[context.data.makeup] if score is None else score
    entry, data = SCORES[name], context.data
    penalty = entry.default_penalty if penalty is None else penalty
    context.options.update(score=name, penalty=penalty)
    make: Callable[..., DecomposableScore] = resolve(entry.reference)
    if not (isinstance(data, Table) and data.has_missing):
        return make(context, penalty)
    if entry.counts:
        context.options["seed"] = context.seed
        chosen = make(
            context, penalty, resolve("discovery.score.completion:completed")(context, data)
        )
    else:
        chosen = make(context, penalty)
    return _without_unshared(chosen, data)


def _without_unshared(chosen: DecomposableScore, data: Table) -> DecomposableScore:
    """The score, with no edge where gaps leave too few rows to judge by."""
    if not data.has_missing:
        return chosen
    context = chosen.context
    unshared = unshared_pairs(data) & ~(context.required | context.required.T)
    chosen.allowed = chosen.allowed & ~unshared
    context.untested.update((a, b) for a, b in np.argwhere(np.triu(unshared)).tolist())
    return chosen
