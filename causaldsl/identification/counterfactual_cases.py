"""The rule `cases`: the law of total probability over the declared levels of one response.

On few levels, evidence about every world can settle the actual one. If z is binary, then
x[z = 0] = 1 and x[z = 1] = 1 imply x = 1, which consistency alone does not show.
"""

from collections import Counter
from collections.abc import Iterator

from causaldsl.identification.counterfactual_rules import ZERO
from causaldsl.identification.expressions import Counterfactual, Operation, Product
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Event, Events, Fixed, Potential
from causaldsl.identification.worlds import Worlds
from causaldsl.ir.model import Model

_MOST_BRANCHES = 256


def by_cases(model: Model, before: Counterfactual, after: Expression) -> bool:
    """The checker's form of the rule."""
    cases = Cases(model, *before.sides)
    return any(after == cases.total_probability(response) for response in cases.responses())


class Cases:
    """The ways to split P(events | evidence) on a response whose levels are declared."""

    def __init__(self, model: Model, events: Events, evidence: Events) -> None:
        self._model, self._events, self._evidence = model, events, evidence
        self._worlds, self._branches = Worlds(model.graph), 0

    def responses(self) -> Iterator[Potential]:
        """Those that the evidence leaves open, causes first."""
        return self._open(self._evidence, self._events)

    def total_probability(self, response: Potential) -> Expression:
        """Σ_l P(events | r = l, evidence) P(r = l | evidence), without certain 0s and 1s."""
        possible = [case for case in self._cases(response) if self._is_possible(case)]
        terms = []
        for case in possible:
            if self._is_possible(case, *self._events):
                factors = []
                if not self._settles(case):
                    factors.append(Counterfactual.of(self._events, (*self._evidence, case)))
                if len(possible) > 1:
                    factors.append(Counterfactual.of([case], self._evidence))
                terms.append(Product.of(factors))
        return Operation.of("+", *terms) if len(terms) > 1 else terms[0] if terms else ZERO

    def worth_trying(self) -> list[Potential]:
        """Responses with an impossible level, then those whose every level makes two others one."""
        narrowed, merging, copies = [], [], self._copies()
        for response in self.responses():
            cases = self._cases(response)
            if not all(map(self._is_possible, cases)):
                narrowed.append(response)
            elif all(self._copies(case) < copies for case in cases):
                merging.append(response)
        return narrowed + merging

    def _cases(self, response: Potential) -> list[Event]:
        return [(response, Fixed(level)) for level in self._model.kind_of[response.variable].levels]

    def _copies(self, *more: Event) -> int:
        """How many more responses there are than variables that they are responses of."""
        unfolded = self._worlds.claims(self._evidence + more, self._events)
        behind = self._worlds.behind(number for number, _ in unfolded.known + unfolded.others)
        return len(behind) - len({self._worlds.responses[number].variable for number in behind})

    def _settles(self, case: Event) -> bool:
        unfolded = self._worlds.claims((*self._evidence, case), self._events)
        return all(unfolded.values.get(number) == at for number, at in unfolded.others)

    def _is_possible(self, *more: Event) -> bool:
        """False only if every choice of levels leads to a contradiction by consistency."""
        self._branches = 0
        return self._is_satisfiable(self._evidence + more)

    def _is_satisfiable(self, events: Events) -> bool:
        self._branches += 1
        if self._worlds.claims(events).is_contradictory:
            return False
        response = next(self._open(events, ()), None)
        if response is None or self._branches > _MOST_BRANCHES:
            return True
        return any(self._is_satisfiable((*events, case)) for case in self._cases(response))

    def _open(self, known: Events, others: Events) -> Iterator[Potential]:
        """A value can only make two responses one if its variable is set, or has several."""
        worlds, graph = self._worlds, self._model.graph
        unfolded = worlds.claims(known, others)
        behind = worlds.behind(number for number, _ in unfolded.known + unfolded.others)
        copies = Counter(worlds.responses[number].variable for number in behind)
        acted = {name for p, _ in known + others for inner in p.nested() for name, _ in inner.under}
        for number in behind:
            name = worlds.responses[number].variable
            is_finite = name in self._model.kind_of and self._model.kind_of[name].levels
            is_observed = name not in graph.latent and name not in graph.selection
            matters = name in acted or copies[name] > 1
            if is_finite and is_observed and matters and number not in unfolded.values:
                yield unfolded.spelling(number)
