"""Queries: arithmetic on probabilities, expectations and other queries."""

from dataclasses import dataclass

from causaldsl.ir.formulas import Action, Formula, Node


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantity(Formula):
    """What `P(…)` and `E[…]` share: the part behind the bar.

    An event is a bare `Variable`, which stands for any of its values, or a condition such as
    `y = 1` or `y > 3`. `policies` are the named interventions in `do(…)`.
    """

    given: tuple[Formula, ...] = ()
    do: tuple[Action, ...] = ()
    policies: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class ProbabilityOf(Quantity):
    """`P(events | …)`."""

    events: tuple[Formula, ...]


@dataclass(frozen=True, eq=False)
class MeanOf(Quantity):
    """`E[formula | …]`."""

    formula: Formula


@dataclass(frozen=True, eq=False)
class QueryName(Formula):
    """A use of another query by its name."""

    name: str


@dataclass(frozen=True)
class Query(Node):
    """A `query` statement."""

    formula: Formula
    name: str | None = None
