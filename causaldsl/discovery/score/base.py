"""What a search may ask of a score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from causaldsl.data.table import Covariance, Table
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.pairs import Pair
from causaldsl.discovery.result import Discovery, Doubt
from causaldsl.discovery.score.targets import settled_targets
from causaldsl.errors import DataError
from causaldsl.kernels.arrays import Flags, Indices
from causaldsl.kernels.set_scores import family_cost, new_score_cache

Parents: TypeAlias = Sequence[int]

_RIVAL = "a change in a neighbour would fit as well"
_TIE_PER_ROW = 1e-9
WIDEST_TIE = 0.1  # A likelihood ratio of 1.05, which is no evidence.


class Sketch(NamedTuple):
    """A quicker problem with about the same best order: a score, and the (p, p) likely edges."""

    score: "DecomposableScore"
    likely: Flags


class DecomposableScore(ABC):
    """A DAG's cost, as a sum over its variables. It is on the scale of −2 log L: lower is better.

    Variables have the context's numbers. Markov equivalent DAGs cost the same, and several threads
    may ask at once.
    """

    figure = "bic"
    """The total's name among a result's figures."""
    is_slow = False
    """Whether a family takes so long that a search must look at the clock as often as it can."""

    def __init__(self, context: SearchContext) -> None:
        self.context = context
        self.tie = min(_TIE_PER_ROW * context.data.rows, WIDEST_TIE)
        """Costs that are closer than this differ by rounding alone."""
        self.allowed = context.allowed
        """`[a, b]`: whether a -> b is open to the search."""
        if isinstance(context.data, Table) and context.data.derived:
            is_derived = np.isin(context.names, [*dict(context.data.derived)])
            self.allowed = self.allowed & (context.required | ~is_derived)

    @abstractmethod
    def local(self, child: int, parents: Parents) -> float:
        """The cost of one variable with these parents."""

    @abstractmethod
    def fits(self, slots: int, room: int) -> Any:
        """One thread's arrays for the compiled searches, as `kernels.local_scores` describes."""

    def raise_pending(self) -> None:  # noqa: B027
        """Raise any error that could not pass through the kernel which has just returned."""

    def expect_sets(self, sets: int) -> None:  # noqa: B027
        """Make room to remember the costs of so many sets of variables."""

    def sketch(self) -> Sketch | None:
        """What a search with many restarts can run them on, if the score itself is too slow."""
        return None

    def first_order(self) -> Indices:
        """The order of the variables from which an order search starts."""
        return np.arange(len(self.context.names))

    def total(self, families: Sequence[Parents]) -> float:
        """The cost of the DAG in which each variable has these parents."""
        return sum(self.local(child, parents) for child, parents in enumerate(families))

    def result(self, families: Sequence[Parents]) -> Discovery:
        """The class of the DAG in which each variable has these parents, and its total cost."""
        context, rivals = self.context, set[Pair]()
        if isinstance(context.data, Table) and context.data.contexts:
            families, rivals = settled_targets(context, self.local, self.allowed, families)
        arrows = {(parent, child) for child, parents in enumerate(families) for parent in parents}
        doubts = (Doubt(context.names[c], context.names[v], _RIVAL) for c, v in sorted(rivals))
        figures = {self.figure: self.total(families)}
        return context.class_result(
            context.dag(arrows - rivals), figures, unsupported=tuple(doubts)
        )


class SetScore(DecomposableScore):
    """A score of `kernels.set_scores`. A variable without parents costs 0, as in every score."""

    def __init__(self, context: SearchContext, penalty: float) -> None:
        super().__init__(context)
        self.penalty, self.memory = penalty, new_score_cache(len(context.names))

    def expect_sets(self, sets: int) -> None:
        """Make room to remember the costs of so many sets of variables."""
        self.memory = new_score_cache(len(self.memory.numbers), 2 * sets)

    def local(self, child: int, parents: Parents) -> float:
        """The cost of one variable with these parents."""
        fits, given = self.fits(1, len(parents)), np.array(parents, np.int64)
        without_parents = family_cost(fits, 0, child, given, 0)
        return family_cost(fits, 0, child, given, len(given)) - without_parents


def rows_of(context: SearchContext, score: str | None = None) -> Table:
    """The data, for a `score` that cannot use a covariance matrix; by default the options' one."""
    if isinstance(context.data, Covariance):
        raise DataError(
            f"{score or context.options['score']} needs rows, and the data are a covariance "
            "matrix; only gaussian-bic can use one"
        )
    return context.data
