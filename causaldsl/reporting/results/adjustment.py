"""Adjustment sets, front-door sets and instruments as documents."""

from collections.abc import Iterable, Iterator, Sequence

from causaldsl.graphs.adjustment import AdjustmentFailure
from causaldsl.graphs.advice import AdjustmentTest, Advice, DirectEffect
from causaldsl.graphs.graph import Nodes
from causaldsl.ir.indices import shown_name
from causaldsl.language.printer import print_names, print_path
from causaldsl.reporting.document import (
    Block,
    BlockGroup,
    Paragraph,
    paragraph,
    titled,
)
from causaldsl.reporting.render import prints

_FAILURES = {
    "undecided edge": "the graph leaves open whether the first edge of {path} is causal alone",
    "selection": "the path {path} ties the outcome to selection, so the rows are biased",
    "mediator": "{variable} is a mediator on {path}",
    "effect of mediator": "{variable} is affected by a mediator or the outcome: {path}",
    "open path": "the non-causal path {path} is open",
    "effect of outcome": "{variable} is affected by the outcome: {path}",
    "indirect path": "the indirect path {path} is open",
}
_TITLES = {"minimal": "Minimal adjustment sets", "all": "Adjustment sets"}


@prints(AdjustmentTest)
def describe_adjustment_test(test: AdjustmentTest, style: str) -> Iterator[Block]:
    """The verdict on one set, with the reason if it fails."""
    claim = f"adjustment set for the {_effect(test)}"
    if test.failure:
        yield paragraph(f"{_set(test.covariates)} is no {claim}: {_reason(test.failure)}.")
        return
    yield paragraph(f"{_set(test.covariates)} is a valid {claim}.")
    if test.direct:
        yield from _direct_effect(test, test.direct, [test.covariates])


@prints(Advice)
def describe_advice(advice: Advice, style: str) -> Iterator[Block]:
    """Whether one can adjust, and then each list that is not empty."""
    yield paragraph(_headline(advice))
    if advice.which in _TITLES and advice.sets.items != (frozenset(),):
        yield _listing(_TITLES[advice.which], map(_set, advice.sets.items), advice.sets.cut)
    if advice.direct and advice.sets.items:
        yield from _direct_effect(advice, advice.direct, advice.sets.items)
    if advice.optimal is not None:
        yield _listing("Least variance", [_set(advice.optimal)])
    elif advice.which == "optimal" and advice:
        yield _listing("Least variance", ["no one set is best in every model"])
    if advice.backdoor:
        yield _listing("Generalized back-door set", [_set(advice.backdoor)])
    doors, instruments = advice.frontdoor, advice.instruments
    yield _listing("Minimal front-door sets", map(_set, doors.items), doors.cut)
    pairs = (
        f"{shown_name(z)} given {_set(w)}" if w else shown_name(z) for z, w in instruments.items
    )
    yield _listing("Instruments", pairs, instruments.cut)


def _effect(result: Advice | AdjustmentTest) -> str:
    kind = "direct effect" if result.direct else "effect"
    return f"{kind} of {print_names(result.x)} on {print_names(result.y)}"


def _headline(advice: Advice) -> str:
    effect = _effect(advice)
    if not advice.has_effect:
        return (
            f"There is no {effect}: no {'arrow' if advice.direct else 'causal path'} leads there."
        )
    if advice.failure:
        reason = _reason(advice.failure)
        if advice.failure.cause in ("open path", "indirect path"):
            reason += ", and no allowed set closes all such paths"
        including = f" with {print_names(advice.include)}" if advice.include else ""
        return f"No adjustment set{including} exists for the {effect}: {reason}."
    if frozenset() in advice.sets.items:
        return f"There is nothing to adjust for in the {effect}."
    return f"The {effect} is given by adjustment."


def _direct_effect(
    result: Advice | AdjustmentTest, direct: DirectEffect, sets: Sequence[Nodes]
) -> Iterator[Paragraph | BlockGroup]:
    """What single-door sets give in a linear model, and then in any model."""
    x, y = print_names(result.x), print_names(result.y)
    each = "each of " if len(result.y) > 1 else ""
    regression = f"regressing {each}{y} on {x}{' and the set' if any(sets) else ''}"
    arrows = (
        "coefficients of the arrows" if len(result.x | result.y) > 2 else "coefficient of the arrow"
    )
    passed_on = f", and what those pass on through {print_names(direct.through)}"
    yield paragraph(
        f"In a linear model, {regression} gives the {arrows} from {x}"
        f"{passed_on if direct.through else ''}."
    )
    formulas = (
        _controlled_effect(result.x, result.y, covariates, held)
        for covariates, held in zip(sets, direct.held, strict=True)
    )
    yield _listing("In any model, the controlled direct effect", formulas)


def _controlled_effect(x: Nodes, y: Nodes, covariates: Nodes, held: Nodes | None) -> str:
    if held is None:
        return f"not by adjustment with {_set(covariates)}; try identify"
    outcomes, w = print_names(y), covariates - held
    actions = ", ".join(print_names(names) for names in (x, held) if names)
    formula = f"P({outcomes} | {actions})"
    if w:
        summed = print_names(w)
        index = summed if len(w) == 1 else _set(w)
        formula = f"Σ_{index} P({outcomes} | {actions}, {summed}) P({summed})"
    return f"P({outcomes} | do({actions})) = {formula}"


def _listing(title: str, entries: Iterable[str], is_cut: bool = False) -> BlockGroup:
    lines = list(entries)
    if is_cut:
        lines.append(f"… the list is cut after {len(lines):,}; raise the limit for more")
    return titled(f"{title}:", lines)


def _reason(failure: AdjustmentFailure) -> str:
    variable = shown_name(failure.variable or "")
    return _FAILURES[failure.cause].format(path=print_path(failure.path), variable=variable)


def _set(nodes: Nodes) -> str:
    return f"{{{print_names(nodes)}}}"
