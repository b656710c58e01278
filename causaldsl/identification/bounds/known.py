"""The terms that a bound is made of, each replaced by its checked estimand."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from causaldsl.errors import LimitError, UsageError
from causaldsl.identification.answer import data_in, direct_estimand
from causaldsl.identification.bounds.events import Events, negation, pinned
from causaldsl.identification.bounds.intervals import ONE, ZERO, NoBoundsError, minus, plus, times
from causaldsl.identification.expressions import Summation, terms_in
from causaldsl.identification.fusion import polynomial_plan
from causaldsl.identification.questions import OutOfReachError, query_expression
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Fixed, Goal, Index, Setting, Slot
from causaldsl.ir.formulas import Action, Constant, Formula, Variable
from causaldsl.ir.model import Model
from causaldsl.ir.queries import ProbabilityOf, Query
from causaldsl.ir.scales import continuous_variables

MOST_SEARCHED_VARIABLES = 5
T = TypeVar("T")


def successes(attempts: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The results of the attempts that apply."""
    for attempt in attempts:
        with suppress(NoBoundsError):
            yield attempt()


def first_success(attempts: Iterable[Callable[[], T]]) -> T:
    """The result of the first attempt that applies."""
    for result in successes(attempts):
        return result
    raise NoBoundsError


class Known:
    """Identifies terms in one model, each once."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.unused_instruments: set[str] = set()
        """Valid instruments that were passed over because their levels are not declared."""
        self._estimands: dict[Formula, Expression | None] = {}

    def estimand(self, formula: Formula) -> Expression:
        """The formula over the declared data."""
        if formula not in self._estimands:
            self._estimands[formula] = None
            with suppress(LimitError, UsageError, OutOfReachError):
                if self._is_quick(formula):
                    self._estimands[formula] = direct_estimand(self.model, formula)
        if (found := self._estimands[formula]) is None:
            raise NoBoundsError
        return found

    def _is_quick(self, formula: Formula) -> bool:
        """Many terms are tried, so none may spend the whole budget of the search."""
        model = self.model
        if not (model.sources or model.graph.selection) or not model.graph.is_diagram:
            return True
        for term in terms_in(query_expression(model, Query(formula))):
            goal = Goal.of(term)
            data = data_in(model, model.graph, goal.variables)
            is_small = len(data.mentioned) <= MOST_SEARCHED_VARIABLES
            if not (is_small or data.term_for(goal) or polynomial_plan(data, goal)):
                return False
        return True


@dataclass(frozen=True)
class Population:
    """The units that meet some conditions, which the actions do not affect."""

    known: Known
    given: Events = ()
    do: tuple[Action, ...] = ()

    def where(self, *events: Formula) -> "Population":
        """Those of them that also meet these conditions."""
        return replace(self, given=self.given + events)

    def under(self, *actions: Action) -> "Population":
        """The same units, under further actions."""
        return replace(self, do=self.do + actions)

    def chance(self, *events: Formula) -> Expression:
        """The probability of all the events."""
        events = tuple(dict.fromkeys(events))
        held = [pin[0] for event in events if (pin := pinned(event))]
        if len(set(held)) < len(held):
            return ZERO
        if not events:
            return ONE
        pins = [pin for event in events + self.given if (pin := pinned(event))]
        if len(dict(pins)) < len(events + self.given):
            return self.known.estimand(ProbabilityOf(events, given=self.given, do=self.do))
        # One derivation with symbols serves every value.
        variables, do = tuple(dict(pins)), tuple(Action(action.variable) for action in self.do)
        general = ProbabilityOf(variables[: len(events)], given=variables[len(events) :], do=do)
        values = [(v.name, at) for v, at in pins] + [(a.variable, a.value) for a in self.do]
        settings: dict[Slot, Setting] = {
            (name, 0): Fixed(at.value) for name, at in values if isinstance(at, Constant)
        }
        return self.known.estimand(general).at(settings)

    def chance_without(self, events: Events, *excluded: Events) -> Expression:
        """The probability that the events occur and that each excluded conjunction fails."""
        if not excluded:
            return self.chance(*events)
        first, *rest = excluded
        if opposite := negation(self.known.model, first):
            return self.chance_without((*events, opposite), *rest)
        whole, part = (self.chance_without(each, *rest) for each in (events, events + first))
        return plus(whole, minus(part))

    def within(self, strata: Iterable[str]) -> "Population":
        """Those of them at any one value of each of the variables."""
        return self.where(*map(Variable, strata))

    def average(self, strata: tuple[str, ...], value: Expression) -> Expression:
        """The mean over the strata of a formula that holds within each."""
        continuous = continuous_variables(self.known.model)
        indexes = [Index(name, 0, name in continuous) for name in strata]
        return Summation.of(indexes, times(self.chance(*map(Variable, strata)), value))
