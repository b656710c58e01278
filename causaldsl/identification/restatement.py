"""Equal queries: other ways to ask the same, of which one may be identified term by term.

A contrast can be identified although its terms are not: a natural direct effect plus the indirect
one is the total effect, and P(benefit) − P(harm) is the average effect. Nothing here knows which
terms are identified, so the solver and `verify` can both use it.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from math import prod
from typing import Any

from causaldsl.errors import LimitError
from causaldsl.identification.leaves import (
    Cell,
    in_leaves,
    leaves_of,
    read_in,
    symbols_of,
    with_values,
)
from causaldsl.identification.query_algebra import DEPTHS, Algebra, Depth, cancelled, product_of
from causaldsl.identification.questions import OutOfReachError
from causaldsl.identification.spelling import respelt
from causaldsl.identification.witnesses.spot_check import differ_in_a_random_model
from causaldsl.ir import formulas as ir
from causaldsl.ir.formulas import Formula, Variable, equals
from causaldsl.ir.model import Model
from causaldsl.ir.queries import MeanOf

_MOST_CASES = 8


def restatements(model: Model, query: Formula) -> Iterator[Formula]:
    """Other queries with the same value in every model of the graph, the least changed first."""
    plain = respelt(model, query)
    seen = [in_leaves(model, query)]
    if plain not in seen:
        seen.append(plain)
        yield plain
    for depth in DEPTHS if model.graph.is_diagram else ():
        if (restated := _simplified(model, plain, depth)) and restated not in seen:
            seen.append(restated)
            yield restated
    if by_level := _level_by_level(model, plain):
        yield by_level


def _simplified(model: Model, plain: Formula, depth: Depth) -> Formula | None:
    with suppress(LimitError, OutOfReachError):
        algebra = Algebra(model, depth, exchanges=depth == "leaves")
        if algebra.simplifies(form := cancelled(algebra.form(plain))):
            return algebra.formula(form)
    return None


def are_equal(model: Model, first: Formula, second: Formula) -> bool:
    """Whether algebra shows that the queries are equal in every model, and a spot check agrees."""
    if differ_in_a_random_model(model, first, second):
        return False
    if _have_one_form(model, first, second):
        return True
    cells, selection = _cells(model, first), model.graph.selection
    sides = in_leaves(model, first), in_leaves(model, second)
    cases = ([with_values(side, cell, selection) for side in sides] for cell in cells)
    return bool(cells) and all(_have_one_form(model, *case) for case in cases)


def _cells(model: Model, query: Formula) -> list[Cell]:
    """Each setting of the symbols that are conditions on actual variables, if there are few."""
    leaves = leaves_of(in_leaves(model, query))
    conditions = {event for leaf in leaves for event in leaf.given if isinstance(event, Variable)}
    kinds = (model.kind_of.get(v.name) for v in conditions if not v.under)
    levels = dict(sorted(((k.variable, 0), k.levels) for k in kinds if k and k.levels))
    if not (levels and model.graph.is_diagram) or prod(map(len, levels.values())) > _MOST_CASES:
        return []
    return [dict(zip(levels, values, strict=True)) for values in product(*levels.values())]


def _level_by_level(model: Model, plain: Formula) -> Formula | None:
    """Σ_l 1(x = l) · query(x = l). On two levels, the effect on the treated needs x's value."""
    is_counterfactual = any(v.under for leaf in leaves_of(plain) for v in read_in(leaf))
    if not is_counterfactual or any(primes for _, primes in symbols_of(model, plain)):
        return None
    terms = []
    for cell in _cells(model, plain):
        settings = {Variable(name): level for (name, _), level in cell.items()}
        indicators = (MeanOf(equals(v, level), given=(v,)) for v, level in settings.items())
        case = respelt(model, with_values(plain, cell, model.graph.selection))
        terms.append(product_of((*indicators, _simplified(model, case, "conditionals") or case)))
    signs: Any = ("+",) * (len(terms) - 1)
    return ir.Arithmetic(tuple(terms), signs) if len(terms) > 1 else None


def _have_one_form(model: Model, first: Formula, second: Formula) -> bool:
    first, second = respelt(model, first), respelt(model, second)
    if first == second or not model.graph.is_diagram:
        return first == second
    for depth in DEPTHS:
        for exchanges in (True, False):
            with suppress(LimitError, OutOfReachError):
                algebra = Algebra(model, depth, exchanges=exchanges)
                if cancelled(algebra.form(first)) == cancelled(algebra.form(second)):
                    return True
    return False
