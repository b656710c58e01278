"""Queries: arithmetic on probabilities, expectations and other queries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from causaldsl.ir.formulas import Action, Formula, Node

OptionValue: TypeAlias = str | int | float | tuple[str, ...]
QueryOptions: TypeAlias = tuple[tuple[str, OptionValue], ...]
OPTION_FORMS: Mapping[str, Literal["word", "variables", "tokens", "whole", "share"]] = {
    **dict.fromkeys(("estimator", "learner", "treatment_learner", "terms"), "word"),
    **dict.fromkeys(("population", "missing", "weights", "clusters", "frequencies"), "word"),
    **dict.fromkeys(("adjust", "benchmark"), "variables"),
    **dict.fromkeys(("folds", "bootstrap", "seed", "threads"), "whole"),
    "level": "share",
    **dict.fromkeys(("na", "zero"), "tokens"),
    **dict.fromkeys(("decimal", "separator", "encoding", "totals", "time", "unit"), "word"),
}
"""The options of `estimate` that `using` takes, each with the form of its value."""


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
    """A `query` statement. `options` are those after `using`, in the order of their names."""

    formula: Formula
    name: str | None = None
    options: QueryOptions = ()
