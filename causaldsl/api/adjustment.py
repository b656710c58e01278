"""Adjustment sets, front-door sets and instruments."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from causaldsl.api.arguments import Names, check_disjoint, variables
from causaldsl.api.models import ModelLike, as_causal_model
from causaldsl.errors import UsageError, unknown
from causaldsl.graphs.adjustment import Adjustment
from causaldsl.graphs.advice import AdjustmentTest, Advice, DirectEffect, Listing
from causaldsl.graphs.effect import Effect
from causaldsl.graphs.frontdoor import FrontDoor
from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.instruments import conditional_instruments
from causaldsl.graphs.optimal import optimal_set
from causaldsl.graphs.possibilities import Possibilities
from causaldsl.graphs.single_door import SingleDoor
from causaldsl.ir.model import Model
from causaldsl.ir.sources import Source

Item = TypeVar("Item")


def adjustment_sets(
    model: ModelLike,
    x: Names,
    y: Names,
    which: str = "minimal",
    *,
    effect: str = "total",
    include: Names = (),
    exclude: Names = (),
) -> Iterator[Nodes]:
    """The sets z with P(y | do(x)) = Σ_z P(y | x, z) P(z), one at a time.

    `which` is "minimal", "all", or "optimal" for the set of least variance, if there is one.
    Every set has the variables of `include` and none of `exclude`. With `effect="direct"` they are
    the single-door sets, whose regression gives the coefficient of x -> y in a linear model.
    """
    return _sets(*_criterion(as_causal_model(model), effect, x, y, include, exclude), which)


def is_adjustment_set(
    model: ModelLike, x: Names, y: Names, covariates: Names, *, effect: str = "total"
) -> AdjustmentTest:
    """Whether adjusting for the covariates gives the total or direct effect and, if not, why."""
    criterion, proposed = _criterion(as_causal_model(model), effect, x, y, covariates)
    failure = criterion.failure(proposed)
    direct = _direct(criterion, [] if failure else [proposed])
    return AdjustmentTest(criterion.effect.x, criterion.effect.y, proposed, failure, direct)


def backdoor_set(model: ModelLike, x: Names, y: Names) -> Nodes | None:
    """Maathuis and Colombo's generalized back-door set, or None if no set meets that criterion."""
    return Adjustment(_effect(as_causal_model(model), x, y)[0]).backdoor()


def frontdoor_sets(
    model: ModelLike,
    x: Names,
    y: Names,
    which: str = "minimal",
    *,
    include: Names = (),
    exclude: Names = (),
) -> Iterator[Nodes]:
    """The "minimal" front-door sets, or "all" of them, one at a time."""
    if which not in ("minimal", "all"):
        raise unknown("choice of sets", str(which), ["minimal", "all"])
    effect, required = _effect(as_causal_model(model), x, y, include, exclude)
    return FrontDoor(effect).sets(required, minimal=which == "minimal")


def instruments(model: ModelLike, x: Names, y: Names) -> Iterator[tuple[str, Nodes]]:
    """Instruments for the effect of x on y, each with the set that it must be conditioned on."""
    effect = _effect(as_causal_model(model), x, y)[0]
    if len(effect.x) > 1:
        raise UsageError("an instrument serves one treatment; ask for each of x in turn")
    return conditional_instruments(effect)


def adjust(
    model: ModelLike,
    x: Names,
    y: Names,
    which: str = "minimal",
    *,
    effect: str = "total",
    include: Names = (),
    exclude: Names = (),
    limit: int = 20,
) -> Advice:
    """All of the above for one effect, with at most `limit` entries in each list.

    A direct effect has adjustment sets only.
    """
    if not isinstance(limit, int) or limit < 1:
        raise UsageError(f"limit must be a whole number from 1, not {limit!r}")
    criterion, required = _criterion(as_causal_model(model), effect, x, y, include, exclude)
    asked, sets = criterion.effect, _first(limit, _sets(criterion, required, which))
    total = criterion if isinstance(criterion, Adjustment) else None
    has_effect = bool(criterion.arrows if isinstance(criterion, SingleDoor) else asked.first_steps)
    others = total is not None and has_effect and not required
    return Advice(
        asked.x,
        asked.y,
        required,
        has_effect,
        which,
        sets,
        criterion.why_no_set(required),
        optimal_set(total, required) if total else None,
        total.backdoor() if total and not required else None,
        _first(limit, FrontDoor(asked).sets(minimal=True) if others else iter(())),
        _first(limit, conditional_instruments(asked) if others and len(asked.x) == 1 else iter(())),
        _direct(criterion, sets.items),
    )


def _criterion(
    model: Model, effect: str, x: Names, y: Names, include: Names, exclude: Names = ()
) -> tuple[Adjustment | SingleDoor, Nodes]:
    """The criterion for the effect, and the covariates that are required."""
    if effect not in ("total", "direct"):
        raise unknown("effect", str(effect), ["total", "direct"])
    if effect == "direct" and not model.graph.is_diagram:
        raise UsageError(
            f"a direct effect belongs to an arrow of one causal diagram, and a "
            f"{model.graph.kind.upper()} stands for many; give a DAG or an ADMG"
        )
    asked, required = _effect(model, x, y, include, exclude)
    return SingleDoor(asked) if effect == "direct" else Adjustment(asked), required


def _direct(criterion: Adjustment | SingleDoor, valid: Iterable[Nodes]) -> DirectEffect | None:
    if isinstance(criterion, Adjustment):
        return None
    return DirectEffect(tuple(map(criterion.held, valid)), criterion.through)


def _sets(criterion: Adjustment | SingleDoor, required: Nodes, which: str) -> Iterator[Nodes]:
    if which == "optimal":
        if isinstance(criterion, SingleDoor):
            raise UsageError("optimal sets are for total effects; ask for the minimal sets or all")
        best = optimal_set(criterion, required)
        return iter([] if best is None else [best])
    if which not in ("minimal", "all"):
        raise unknown("choice of sets", str(which), ["minimal", "all", "optimal"])
    return criterion.sets(required, minimal=which == "minimal")


def _first(limit: int, items: Iterator[Item]) -> Listing[Item]:
    head = tuple(islice(items, min(limit + 1, sys.maxsize)))
    return Listing(head[:limit], len(head) > limit)


def _effect(
    model: Model, x: Names, y: Names, include: Names = (), exclude: Names = ()
) -> tuple[Effect, Nodes]:
    """The checked effect, and the covariates that are required."""
    x, y = variables(model, x, "x"), variables(model, y, "y")
    required = variables(model, include, "the set", empty=True)
    excluded = variables(model, exclude, "exclude", empty=True, latent=True)
    check_disjoint(**{"x": x, "y": y, "the set": required})
    check_disjoint(include=required, exclude=excluded)
    possible = Possibilities(model.graph)
    if edge := possible.selection_edge(x | y):
        raise UsageError(
            f"no set can be trusted: {edge} shows that the data are selected, but not how"
        )
    source = _source(model, x | y | required)
    effect = Effect(possible, x, y, source.variables - x - y - excluded - model.graph.selection)
    return replace(effect, selected=source.given), required


def _source(model: Model, needed: Nodes) -> Source:
    """The observational joint that has these variables and says at least as much as any other."""
    joints = [
        source
        for source in model.data
        if source.domain is None
        and not source.do
        and source.given <= model.graph.selection
        and needed <= source.variables
    ]
    if not joints:
        names = ", ".join(sorted(needed))
        raise UsageError(f"the declared data have no joint of {names} in the target population")
    best = max(joints, key=lambda source: (-len(source.given), len(source.variables)))
    if not all(other.variables <= best.variables and best.given <= other.given for other in joints):
        raise UsageError(
            "several declared joints could serve, and sets are listed for one table; "
            "keep one data statement, or use identify"
        )
    return best
