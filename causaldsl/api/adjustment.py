"""Adjustment sets, front-door sets and instruments."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Literal, TypeAlias, TypeVar

from causaldsl.api.arguments import Names, as_set, check_disjoint, in_window, variables
from causaldsl.api.models import ModelLike, as_causal_model
from causaldsl.errors import UsageError
from causaldsl.graphs.adjustment import Adjustment, AdjustmentFailure, SingleDoor, optimal_set
from causaldsl.graphs.advice import AdjustmentTest, Advice, DirectEffect, Listing
from causaldsl.graphs.frontdoor import FrontDoor
from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.instruments import conditional_instruments
from causaldsl.graphs.loops import walk_behind
from causaldsl.graphs.possibilities import CausalEffect, PossibleDiagrams
from causaldsl.graphs.reach import Path
from causaldsl.ir.groups import SplitGroupError, arranged
from causaldsl.ir.loops import without_loops
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing
from causaldsl.ir.sources import Source
from causaldsl.ir.windows import further_steps, longest_lag
from causaldsl.options import one_of, whole_number

Item = TypeVar("Item")
EffectKind: TypeAlias = Literal["total", "direct"]
Enumeration: TypeAlias = Literal["minimal", "all"]
Which: TypeAlias = Literal[Enumeration, "optimal"]


def adjustment_sets(
    model: ModelLike,
    x: Names,
    y: Names,
    which: Which = "minimal",
    *,
    effect: EffectKind = "total",
    include: Names = (),
    exclude: Names = (),
) -> Iterator[Nodes]:
    """Enumerate the sets z with P(y | do(x)) = Σ_z P(y | x, z) P(z).

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    x, y
        The treatments and the outcomes: each a name, or a collection of names.
    which
        "minimal", "all", or "optimal" for the set of least asymptotic variance, if there is one.
    effect
        "total", or "direct" for the single-door criterion, under which a regression gives the
        coefficient of x -> y in a linear model.
    include, exclude
        Variables that every set must have, and that none may have.

    Returns
    -------
    Iterator[frozenset[str]]
        The sets, each found when it is asked for.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("z -> x, y; x -> y")
    >>> list(causaldsl.adjustment_sets(model, "x", "y"))
    [frozenset({'z'})]
    """
    return _sets(*_criterion(as_causal_model(model), effect, x, y, include, exclude), which)


def is_adjustment_set(
    model: ModelLike, x: Names, y: Names, covariates: Names, *, effect: EffectKind = "total"
) -> AdjustmentTest:
    """Test whether adjusting for some covariates gives the effect of x on y.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    x, y
        The treatments and the outcomes: each a name, or a collection of names.
    covariates
        The set to test.
    effect
        "total", or "direct" for the single-door criterion, under which a regression gives the
        coefficient of x -> y in a linear model.

    Returns
    -------
    AdjustmentTest
        True or false as a bool, with the `failure` and its path if it is false.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("z -> x, y; x -> y")
    >>> print(causaldsl.is_adjustment_set(model, "x", "y", []))
    {} is no adjustment set for the effect of x on y: the non-causal path x <- z -> y is open.
    """
    criterion, proposed = _criterion(model := as_causal_model(model), effect, x, y, covariates)
    failure = _as_drawn(criterion.failure(proposed), model)
    direct = _direct(criterion, [] if failure else [proposed])
    return AdjustmentTest(criterion.effect.x, criterion.effect.y, proposed, failure, direct)


def open_paths(model: Model, x: Nodes, y: Nodes, covariates: Nodes, limit: int) -> list[Path]:
    """The first of the non-causal paths that the covariates leave open, as the model draws them."""
    criterion, proposed = _criterion(model := as_causal_model(model), "total", x, y, covariates)
    assert isinstance(criterion, Adjustment)
    paths = islice(criterion.open_paths(proposed), limit)
    is_cyclic = model.graph.kind == "cyclic"
    return [*dict.fromkeys(walk_behind(p, model.graph) if is_cyclic else p for p in paths)]


def backdoor_set(model: ModelLike, x: Names, y: Names) -> Nodes | None:
    """Find the generalized back-door set of Maathuis and Colombo (2015).

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    x, y
        The treatments and the outcomes: each a name, or a collection of names.

    Returns
    -------
    frozenset[str] or None
        The set, or None if no set meets that criterion.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("z -> x, y; x -> y")
    >>> causaldsl.backdoor_set(model, "x", "y")
    frozenset({'z'})
    """
    return Adjustment(_effect(as_causal_model(model), x, y)[0]).backdoor()


def frontdoor_sets(
    model: ModelLike,
    x: Names,
    y: Names,
    which: Enumeration = "minimal",
    *,
    include: Names = (),
    exclude: Names = (),
) -> Iterator[Nodes]:
    """Enumerate the sets that meet the front-door criterion for the effect of x on y.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    x, y
        The treatments and the outcomes: each a name, or a collection of names.
    which
        "minimal" or "all".
    include, exclude
        Variables that every set must have, and that none may have.

    Returns
    -------
    Iterator[frozenset[str]]
        The sets, each found when it is asked for.

    Examples
    --------
    >>> import causaldsl
    >>> list(causaldsl.frontdoor_sets(causaldsl.parse("x -> m -> y; x <-> y"), "x", "y"))
    [frozenset({'m'})]
    """
    one_of("choice of sets", which, Enumeration)
    effect, required = _effect(as_causal_model(model), x, y, include, exclude)
    return FrontDoor(effect).sets(required, minimal=which == "minimal")


def instruments(model: ModelLike, x: Names, y: Names) -> Iterator[tuple[str, Nodes]]:
    """Enumerate the instruments, conditional ones included, for the effect of x on y.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    x, y
        One treatment, and the outcomes.

    Returns
    -------
    Iterator[tuple[str, frozenset[str]]]
        Each instrument with the set that it must be conditioned on.

    Examples
    --------
    >>> import causaldsl
    >>> list(causaldsl.instruments(causaldsl.parse("z -> x -> y; x <-> y"), "x", "y"))
    [('z', frozenset())]
    """
    effect = _effect(as_causal_model(model), x, y)[0]
    if len(effect.x) > 1:
        raise UsageError("an instrument serves one treatment; ask for each of x in turn")
    return conditional_instruments(effect)


def adjust(
    model: ModelLike,
    x: Names,
    y: Names,
    which: Which = "minimal",
    *,
    effect: EffectKind = "total",
    include: Names = (),
    exclude: Names = (),
    limit: int = 20,
) -> Advice:
    """Advise on what to adjust for: adjustment sets, front-door sets and instruments at once.

    It reads only the graph; `estimate` does the adjusting. A direct effect has only adjustment
    sets.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    x, y
        The treatments and the outcomes: each a name, or a collection of names.
    which
        The adjustment sets to list: "minimal", "all" or "optimal".
    effect
        "total", or "direct" for the single-door criterion, under which a regression gives the
        coefficient of x -> y in a linear model.
    include, exclude
        Variables that every set must have, and that none may have.
    limit
        The most entries in each list.

    Returns
    -------
    Advice
        The lists. It is true as a bool if an adjustment set exists.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("z -> x, y; x -> y")
    >>> causaldsl.adjust(model, "x", "y").optimal
    frozenset({'z'})
    """
    limit = whole_number("limit", limit, 1)
    criterion, required = _criterion(
        model := as_causal_model(model), effect, x, y, include, exclude
    )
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
        _as_drawn(criterion.why_no_set(required), model),
        optimal_set(total, required) if total else None,
        total.backdoor() if total and not required else None,
        _first(limit, FrontDoor(asked).sets(minimal=True) if others else iter(())),
        _first(limit, conditional_instruments(asked) if others and len(asked.x) == 1 else iter(())),
        _direct(criterion, sets.items),
    )


def _criterion(
    model: Model, effect: EffectKind, x: Names, y: Names, include: Names, exclude: Names = ()
) -> tuple[Adjustment | SingleDoor, Nodes]:
    """The criterion for the effect, and the covariates that are required."""
    x, y, include, exclude = _as_sets(x, y, include, exclude)
    model = _far_enough(model, x, y, include, exclude)
    if one_of("effect", effect, EffectKind) == "direct":
        model = model.as_diagram()
    if effect == "direct" and model.graph.kind == "cyclic":
        raise UsageError("with loops, no regression need give an arrow's coefficient; use fit")
    if effect == "direct" and not model.graph.is_diagram:
        raise UsageError(
            f"a direct effect belongs to an arrow of one causal diagram, and a "
            f"{model.graph.kind.upper()} stands for many; give a DAG or an ADMG"
        )
    asked, required = _effect(model, x, y, include, exclude)
    if effect == "direct" and (inside := sorted(asked.y.intersection(model.group_of))):
        cause = "a direct effect holds the outcome's other causes fixed"
        raise SplitGroupError(model.group_of[inside[0]], cause, frozenset(inside))
    return SingleDoor(asked) if effect == "direct" else Adjustment(asked), required


def _as_drawn(failure: AdjustmentFailure | None, model: Model) -> AdjustmentFailure | None:
    if failure is None or model.graph.kind != "cyclic":
        return failure
    return replace(failure, path=walk_behind(failure.path, model.graph))


def _direct(criterion: Adjustment | SingleDoor, valid: Iterable[Nodes]) -> DirectEffect | None:
    if isinstance(criterion, Adjustment):
        return None
    return DirectEffect(tuple(map(criterion.held, valid)), criterion.through)


def _sets(criterion: Adjustment | SingleDoor, required: Nodes, which: Which) -> Iterator[Nodes]:
    if one_of("choice of sets", which, Which) == "optimal":
        if isinstance(criterion, SingleDoor):
            raise UsageError("optimal sets are for total effects; ask for the minimal sets or all")
        best = optimal_set(criterion, required)
        return iter([] if best is None else [best])
    return criterion.sets(required, minimal=which == "minimal")


def _first(limit: int, items: Iterator[Item]) -> Listing[Item]:
    head = tuple(islice(items, min(limit + 1, sys.maxsize)))
    return Listing(head[:limit], len(head) > limit)


def _effect(
    model: Model, x: Names, y: Names, include: Names = (), exclude: Names = ()
) -> tuple[CausalEffect, Nodes]:
    """The checked effect, and the covariates that are required."""
    x, y, include, exclude = _as_sets(x, y, include, exclude)
    model = _far_enough(model, x, y, include, exclude)
    x, y = variables(model, x, "x"), variables(model, y, "y")
    required = variables(model, include, "the set", empty=True)
    excluded = variables(model, exclude, "exclude", empty=True, latent=True)
    check_disjoint(**{"x": x, "y": y, "the set": required})
    check_disjoint(include=required, exclude=excluded)
    possible = PossibleDiagrams(arranged(without_loops(model, x), [x]).graph)
    if edge := possible.selection_edge(x | y):
        raise UsageError(
            f"no set can be trusted: {edge} shows that the data are selected, but not how"
        )
    source = _source(model, x | y | required)
    if partial := sorted((source.variables - excluded | x | y).intersection(model.indicator_of)):
        advice = "" if (x | y | required).intersection(partial) else ", or exclude those variables"
        raise UsageError(
            f"sets are listed for variables without gaps, and 'missing' names {listing(partial)}; "
            f"use identify, whose formula allows for the gaps{advice}"
        )
    effect = CausalEffect(
        possible, x, y, source.variables - x - y - excluded - model.graph.selection
    )
    return replace(effect, selected=source.given), required


def _as_sets(*arguments: Names) -> list[Nodes]:
    return [*map(as_set, arguments, ("x", "y", "the set", "exclude"))]


def _far_enough(model: Model, x: Nodes, y: Nodes, include: Nodes, exclude: Nodes) -> Model:
    """For a process, the shortest window that holds the treatments' causes and has a valid set."""
    if not model.is_process:
        return model
    for further in further_steps(model)[longest_lag(model) :]:
        steps = in_window(model, x, y, include, exclude, further=further)
        effect, required = _effect(steps, x, y, include, exclude)
        if next(Adjustment(effect).sets(required, minimal=True), None) is not None:
            break
    return steps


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
