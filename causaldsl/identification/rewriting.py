"""Turning a counterfactual or a policy query into terms that the solver takes."""

from collections.abc import Sequence

from causaldsl.identification.data import Data
from causaldsl.identification.derivation import Step
from causaldsl.identification.expressions import Path, Summation, part_at, replace_at
from causaldsl.identification.outcomes import Refusal
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Index, Potential, Slot
from causaldsl.ir.model import Model
from causaldsl.ir.scales import continuous_variables


class UnreachableError(Exception):
    """Ends a rewriting that cannot go on."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.reason)
        self.refusal = refusal


class Rewriting:
    """Steps on one term of a query. `taken` are the symbols that a new sum must not use."""

    def __init__(self, model: Model, data: Data, term: Expression, taken: frozenset[Slot]) -> None:
        self.model, self.data, self.whole, self.taken = model, data, term, taken
        self.steps: list[Step] = []
        self.is_exact = True
        """Whether a term that fails makes the whole fail."""
        self._complemented: set[Potential] = set()

    def part(self, path: Path) -> Expression:
        """The current part at `path`."""
        return part_at(self.whole, path)

    def by_rule(self, rule: str, path: Path, to: Expression, law: str | None = None) -> None:
        """Replace the part at `path`, unless that changes nothing."""
        if to != self.part(path):
            self.steps.append(Step(rule, path, to, law))
            self.whole = replace_at(self.whole, path, to)

    def by_law(self, law: str, path: Path, to: Expression) -> None:
        """Replace the part at `path` by a law of probability."""
        self.by_rule("probability", path, to, law)

    def summation(self, slots: Sequence[Slot], body: Expression) -> Expression:
        """The body, summed or integrated over the symbols."""
        continuous = continuous_variables(self.model)
        indexes = (Index(v, at, v in continuous) for v, at in slots if isinstance(at, int))
        return Summation.of(indexes, body)

    def sum_over(self, path: Path, slots: Sequence[Slot], body: Expression) -> Path:
        """Marginalise, and give the path of the body."""
        self.by_law("marginalise", path, self.summation(slots, body))
        return (*path, 0) if slots else path

    def spend_complement(self, potential: Potential) -> bool:
        """Whether this is the first time: a second would lead back to the start."""
        first = potential not in self._complemented
        self._complemented.add(potential)
        self.is_exact = False
        return first
