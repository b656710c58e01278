"""From a counterfactual to plain terms that the data identify.

The factorisation of `counterfactual_factors` is complete for unrestricted levels and data on whole
populations. A conditional can be identified where its joint is not, under selection or on few
levels, so other routes are tried where that one fails.
"""

from collections.abc import Iterator
from functools import partial

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.subsets import shrink
from causaldsl.identification.counterfactual_cases import Cases
from causaldsl.identification.counterfactual_factors import factorise
from causaldsl.identification.counterfactual_rules import ZERO, given_the_evidence
from causaldsl.identification.expressions import (
    Counterfactual,
    Path,
    Probability,
    Product,
    Ratio,
    walk,
)
from causaldsl.identification.outcomes import Refusal
from causaldsl.identification.rewriting import Rewriting, Route, UnreachableError
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Events, Potential, Term, sort_slots
from causaldsl.identification.worlds import Unfolded, Worlds

_DETOURS = 3
"""How many times in a row a term may be split by conditioning or by cases."""


def reduce_counterfactual(work: Rewriting, path: Path = (), detours: int = _DETOURS) -> None:
    """Rewrite the counterfactual at `path` into plain terms, or raise an UnreachableError."""
    events, evidence = work.part(path).sides
    if term := _plain_term(events, evidence):
        work.by_law("definition", path, Probability.of(term))
        return
    if not work.data.calculus.graph.is_diagram:
        raise UnreachableError(Refusal("counterfactuals need one causal diagram, not a class"))
    if evidence:
        worlds = Worlds(work.data.calculus.graph)
        if given_the_evidence(worlds, (), evidence) == ZERO:
            raise UsageError("the conditions of the query contradict each other")
        if (simpler := given_the_evidence(worlds, events, evidence)) != work.part(path):
            _replace(work, path, "consistency", simpler, detours)
            return
        sides = _without_idle_evidence(work, events, evidence)
        work.by_rule("independence", path, Counterfactual.of(*sides))
    work.by_first_route(path, _routes(work, path, detours))


def _routes(work: Rewriting, path: Path, detours: int) -> Iterator[Route]:
    events, evidence = work.part(path).sides
    if evidence:
        joint = Counterfactual.of(dict.fromkeys(events + evidence))
        yield partial(_by_bayes, work, path, Ratio.of(joint, Counterfactual.of(evidence)))
    else:
        yield partial(factorise, work, path, partial(reduce_counterfactual, detours=0))
    if sides := _in_one_world(work, events, evidence):
        yield partial(_replace, work, path, "consistency", Counterfactual.of(*sides), 0)
        return
    if not detours:
        return
    cases = Cases(work.model, events, evidence)
    for response in cases.worth_trying():
        yield partial(_replace, work, path, "cases", cases.total_probability(response), detours - 1)
    factual = tuple(event for event in events if not event[0].under)
    if factual and (rest := tuple(event for event in events if event[0].under)):
        chain = [Counterfactual.of(rest, evidence + factual), Counterfactual.of(factual, evidence)]
        yield partial(_replace, work, path, "chain rule", Product.of(chain), detours - 1)
    for causes in _causes_to_condition_on(work, path, events, evidence) if evidence else ():
        factors = [
            Counterfactual.of(events, evidence + causes),
            Counterfactual.of(causes, evidence),
        ]
        total = work.summation([(p.variable, at) for p, at in causes], Product.of(factors))
        yield partial(_replace, work, path, "marginalise", total, detours - 1)


def _replace(work: Rewriting, path: Path, reason: str, to: Expression, detours: int) -> None:
    """Take one step, and reduce each counterfactual that it leaves."""
    if reason in ("chain rule", "marginalise"):
        work.by_law(reason, path, to)
    else:
        work.by_rule(reason, path, to)
    for place, part in walk(to, path):
        if isinstance(part, Counterfactual):
            reduce_counterfactual(work, place, detours)


def _by_bayes(work: Rewriting, path: Path, ratio: Ratio) -> None:
    work.by_law("Bayes", path, ratio)
    for side in (1, 0):
        reduce_counterfactual(work, (*path, side), 0)


def _plain_term(events: Events, evidence: Events) -> Term | None:
    """P(y[x] | w[x]) is P(y | w, do(x)) by definition."""
    worlds = {potential.under for potential, _ in events + evidence}
    do = {name: at for name, at in events[0][0].under if not isinstance(at, Potential)}
    outcomes, given = ({p.variable: at for p, at in side} for side in (events, evidence))
    is_plain = len(worlds) == 1 and len(do) == len(events[0][0].under)
    is_distinct = len(outcomes | given) == len(events + evidence)
    return Term.of(outcomes, given, do) if is_plain and is_distinct else None


def _in_one_world(
    work: Rewriting, events: Events, evidence: Events
) -> tuple[Events, Events] | None:
    """The same events and evidence under one set of actions, if there is such a set."""
    worlds = Worlds(work.data.calculus.graph)
    claims = worlds.claims(events + evidence).known
    claimed = {potential.variable for potential, _ in events + evidence}
    inputs = (s for n in worlds.behind(n for n, _ in claims) for s in worlds.responses[n].inputs)
    do = sort_slots({s[0]: s[1] for s in inputs if not isinstance(s, int) and s[0] not in claimed})
    given = tuple(dict.fromkeys((Potential(p.variable, do), at) for p, at in evidence))
    asked = dict.fromkeys((Potential(p.variable, do), at) for p, at in events)
    outcomes = tuple(event for event in asked if event not in given)
    is_same = worlds.are_same(evidence, given) and worlds.are_same(
        events + evidence, outcomes + given
    )
    return (outcomes, given) if outcomes and is_same and _plain_term(outcomes, given) else None


def _causes_to_condition_on(
    work: Rewriting, path: Path, events: Events, evidence: Events
) -> Iterator[Events]:
    """Actual causes that screen the events off from the evidence in other worlds: few, then all."""
    worlds = Worlds(work.data.calculus.graph)
    unfolded = worlds.claims(evidence, events)
    asked = {number for number, _ in unfolded.others}
    behind = worlds.behind(asked.union(number for number, _ in unfolded.known))
    spellings = (
        unfolded.spelling(n) for n in behind if n not in asked and n not in unfolded.values
    )
    actual = [p.variable for p in spellings if not p.under and p.variable in work.data.mentioned]
    symbols = {name: work.fresh_symbol(name, path) for name in actual}

    def as_events(names: Nodes) -> Events:
        return tuple((Potential(name), symbols[name]) for name in actual if name in names)

    def screens(names: Nodes) -> bool:
        sides = _without_idle_evidence(work, events, evidence + as_events(names))
        return not sides[1] or _in_one_world(work, *sides) is not None

    if actual:
        everything = frozenset(actual)
        fewest = shrink(actual, screens, trials=40) if screens(everything) else everything
        yield from map(as_events, filter(None, dict.fromkeys([fewest, everything])))


def _without_idle_evidence(
    work: Rewriting, events: Events, evidence: Events
) -> tuple[Events, Events]:
    """Drop the evidence whose noises are independent of the events' and of the rest."""
    worlds = Worlds(work.data.calculus.graph)
    unfolded = worlds.claims(evidence, events)
    noises = {
        event: worlds.noises([claim]) for event, claim in zip(evidence, unfolded.known, strict=True)
    }
    involved = worlds.noises(unfolded.others)
    while tied := [event for event in noises if not worlds.independent(noises[event], involved)]:
        involved = involved.union(*(noises.pop(event) for event in tied))
    if not noises:
        return events, evidence
    idle = frozenset(potential.variable for potential, _ in noises)
    kept = (event for event in evidence if event not in noises)
    asked, given = (
        tuple((_told(work, unfolded, potential, idle), at) for potential, at in side)
        for side in (events, kept)
    )
    return asked, given


def _told(work: Rewriting, unfolded: Unfolded, potential: Potential, idle: Nodes) -> Potential:
    """The same potential, with the dropped evidence that it relies on made into actions."""
    under = dict(potential.under)
    for name, at in potential.under:
        if isinstance(at, Potential):
            state = unfolded.state(at)
            under[name] = _told(work, unfolded, at, idle) if isinstance(state, int) else state[1]
    causes = work.data.calculus.possible.ancestors([potential.variable], frozenset(under))
    for name in (causes & idle) - {potential.variable}:
        state = unfolded.state(Potential(name, potential.under))
        if not isinstance(state, int):
            under[name] = state[1]
    return Potential(potential.variable, tuple((name, under[name]) for name in sorted(under)))
