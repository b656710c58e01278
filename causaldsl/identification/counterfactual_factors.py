"""Counterfactuals as sums of products of experiments (Correa, Lee and Bareinboim 2021).

Sum over the events' causes, so that each event is one variable's response to all of its parents.
Districts of those are independent. A district that asks for two values of one variable is beyond
any experiment; every other is a Q-factor.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.latent_projection import Margin
from causaldsl.identification.counterfactual_rules import (
    ZERO,
    complement,
    equality,
)
from causaldsl.identification.expressions import (
    Counterfactual,
    Path,
    Probability,
    Product,
)
from causaldsl.identification.fusion import missing_districts
from causaldsl.identification.id_algorithm import small_margins
from causaldsl.identification.outcomes import Refusal
from causaldsl.identification.rewriting import Rewriting, UnreachableError
from causaldsl.identification.terms import Event, Events, Fixed, Goal, Potential, Slot, Term
from causaldsl.identification.worlds import Worlds
from causaldsl.language.names import print_name
from causaldsl.language.printer import print_names


class _Factor(NamedTuple):
    """Events that are each a response to fixed parents."""

    events: Events

    @property
    def slots(self) -> frozenset[Slot]:
        return frozenset(Counterfactual.of(self.events).own_slots)

    def clashes(self) -> list[str]:
        """The variables that stand at two values."""
        settings = dict(self.slots)
        return sorted({name for name, at in self.slots if settings[name] != at})

    def term(self) -> Term:
        outcomes = {potential.variable: at for potential, at in self.events}
        return Term.of(outcomes, {}, {v: at for v, at in self.slots if v not in outcomes})


def factorise(work: Rewriting, path: Path, reduce: Callable[[Rewriting, Path], None]) -> None:
    """Rewrite the conjunction at `path` into plain terms. `reduce` takes any that it leaves."""
    if (place := _merge_repeats(work, path)) is None:
        return
    events = work.part(place).sides[0]
    named = frozenset(name for name, _ in work.part(place).own_slots).union(
        inner.variable for potential, _ in events for inner in potential.nested()
    )
    data, graph = work.data, work.data.calculus.graph

    def suffices(visible: Nodes) -> bool:
        margin, districts = Margin(graph, visible), _districts(work, place, events, visible)[1]
        return not any(district.clashes() for district in districts) and not any(
            missing_districts(data.calculus, data.sources, margin, Goal.of(district.term()))
            for district in districts
        )

    visible = data.mentioned | named
    if suffices(visible):
        visible = next(small_margins(graph, named, visible, suffices))
    causes, districts = _districts(work, place, events, visible)
    if clashing := next((district for district in districts if district.clashes()), None):
        _go_round(work, place, events, clashing, reduce)
        return
    body = work.sum_over(
        place, [(p.variable, at) for p, at in causes], Counterfactual.of(events + causes)
    )
    responses = [event for district in districts for event in district.events]
    work.by_rule("consistency", body, Counterfactual.of(responses))
    factors = _gathered(districts)
    work.by_rule("independence", body, Product.of([Counterfactual.of(f.events) for f in factors]))
    for child, factor in enumerate(factors):
        here, term = (*body, child) if len(factors) > 1 else body, factor.term()
        one_world = ((Potential(name, term.do), at) for name, at in term.outcomes)
        if {potential.under for potential, _ in factor.events} != {term.do}:
            work.by_rule("consistency", here, Counterfactual.of(one_world))
        work.by_law("definition", here, Probability.of(term))


def _merge_repeats(work: Rewriting, path: Path) -> Path | None:
    """Leave one event for each response; give the conjunction's place, unless it is impossible."""
    events = work.part(path).sides[0]
    unfolded = Worlds(work.data.calculus.graph).claims(events)
    kept: dict[int, Event] = {}
    weights = []
    for (potential, at), (number, _) in zip(events, unfolded.known, strict=True):
        value = unfolded.values[number]
        if at == value:
            kept.setdefault(number, (potential, at))
        elif isinstance(at, Fixed):
            work.by_rule("consistency", path, ZERO)
            return None
        elif isinstance(value, Fixed):
            weights.append(equality(potential.variable, at, value))
        else:
            reason = (
                f"it names {print_name(potential.variable)} twice in one world; give it a value"
            )
            raise UnreachableError(Refusal(reason))
    work.by_rule("consistency", path, Product.of([*weights, Counterfactual.of(kept.values())]))
    return (*path, len(weights)) if weights else path


def _districts(
    work: Rewriting, path: Path, events: Events, visible: Nodes
) -> tuple[Events, list[_Factor]]:
    """The visible causes to sum over, and all events as responses to parents, by district."""
    graph = work.data.calculus.graph
    worlds = Worlds(graph)
    values, summed = dict(worlds.claims(events).values), set[Slot]()
    causes: list[Event] = []
    inputs: dict[int, set[Slot]] = {}
    responses: list[Event] = []
    for number in worlds.behind(list(values)):
        variable, states = worlds.responses[number]
        own = {
            slot
            for state in states
            for slot in (inputs[state] if isinstance(state, int) else [state])
        }
        inputs[number] = own
        if variable in visible:
            if number not in values:
                values[number] = work.fresh_symbol(variable, path, summed)
                summed.add((variable, values[number]))
                causes.append((worlds.written_as[number], values[number]))
            inputs[number] = {(variable, values[number])}
            under = tuple(sorted(own, key=lambda slot: slot[0]))
            responses.append((Potential(variable, under), values[number]))
    variables = frozenset(potential.variable for potential, _ in responses)
    districts = Margin(graph, visible).districts(variables)
    return tuple(causes), [
        _Factor(tuple(e for e in responses if e[0].variable in d)) for d in districts
    ]


def _gathered(districts: Iterable[_Factor]) -> list[_Factor]:
    """Districts that fit one experiment are identified together, which gives fewer terms."""
    factors: list[_Factor] = []
    for district in sorted(districts, key=lambda d: len(d.slots)):
        joined = (_Factor(factor.events + district.events) for factor in factors)
        fit = next((pair for pair in enumerate(joined) if not pair[1].clashes()), None)
        if fit is None:
            factors.append(district)
        else:
            factors[fit[0]] = fit[1]
    return factors[::-1]


def _go_round(
    work: Rewriting,
    path: Path,
    events: Events,
    district: _Factor,
    reduce: Callable[[Rewriting, Path], None],
) -> None:
    """A clash between a variable's own value and an action on it has a way out if it is binary."""
    clashes, model = district.clashes(), work.model
    own = [name for name in clashes if _clashes_with_itself(district.events, name)]
    few_levels = [
        name for name in own if name in model.kind_of and len(model.kind_of[name].levels) == 2
    ]
    for place in _places_of(events, few_levels):
        if (difference := complement(model, events, place)) and work.may_complement(
            events[place][0], path
        ):
            work.by_rule("complement", path, difference)
            for part in ((*path, 0), (*path, 1, 0)):
                reduce(work, part)
            return
    acted = [name for name in clashes if any(name in dict(p.under) for p, _ in district.events)]
    variables = print_names({potential.variable for potential, _ in district.events})
    reason = (
        f"it needs to know {variables} of the same unit with {print_name([*acted, *clashes][0])} "
        "at two values at once, which no experiment can show"
    )
    raise UnreachableError(Refusal(reason))


def _clashes_with_itself(events: Events, name: str) -> bool:
    """Whether all actions agree on the variable, and only its own event differs."""
    actions = {
        at for potential, _ in events for variable, at in potential.under if variable == name
    }
    return len(actions) == 1 and sum(potential.variable == name for potential, _ in events) == 1


def _places_of(events: Events, variables: Sequence[str]) -> Iterator[int]:
    return (place for place, (potential, _) in enumerate(events) if potential.variable in variables)
