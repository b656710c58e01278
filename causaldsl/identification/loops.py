"""Queries about a model with feedback loops (Forré and Mooij 2019).

The solvers work in an acyclic model that agrees with the cyclic one on the data and the query. Its
diagram allows more models than the loops do, so a refusal needs a witness of its own.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from causaldsl.errors import ProofError
from causaldsl.graphs.loops import loops_in
from causaldsl.identification.checkers.loops import check_in_loops
from causaldsl.identification.result import Certificate, Identification
from causaldsl.identification.solvers.answer import SolverResult, solve_query
from causaldsl.ir.loops import without_loops_for
from causaldsl.ir.model import Model, roles_in
from causaldsl.ir.names import listing
from causaldsl.ir.queries import Query

if TYPE_CHECKING:
    from causaldsl.identification.certificates.witness import Witness


@dataclass(frozen=True, repr=False)
class LoopRefusal(Identification):
    """No formula was found. Bounds and results under assumptions are the acyclic model's."""

    cyclic: Model | None = field(default=None, compare=False)

    @cached_property
    def certificate(self) -> "Certificate | None":
        """The witness."""
        return self.witness

    @cached_property
    def witness(self) -> "Witness | None":
        """Two models that each leave some arrows of the loops without effect."""
        from causaldsl.identification.refusals.classes import find_loop_witness

        assert self.cyclic is not None
        return find_loop_witness(replace(self, model=self.cyclic))


def answer_with_loops(model: Model, query: Query) -> Identification:
    """As `answer`. The result's model is the acyclic one, whose `loops` has the cyclic graph."""
    acyclic = without_loops_for(model, query.formula)
    assert acyclic.loops is not None
    for found in _attempts(acyclic, query):
        if found.proof is None:
            break
        with suppress(ProofError):
            check_in_loops(acyclic.loops, found.proof)
            return Identification(**vars(found))
    obstacle = found.obstacle or _obstacle(model, query)
    return LoopRefusal(acyclic, query, found.text, found.query, obstacle=obstacle, cyclic=model)


def _attempts(acyclic: Model, query: Query) -> Iterator[SolverResult]:
    """A shortcut may set one member of a loop and not the others, which the ID algorithm avoids."""
    yield solve_query(acyclic, query)
    yield solve_query(acyclic, query, share=False, shorten=False)


def _obstacle(model: Model, query: Query) -> str:
    acted = roles_in(model, query.formula)[0]
    for loop in loops_in(model.graph):
        if loop & acted and loop - acted:
            inside, others = listing(sorted(loop & acted)), listing(sorted(loop - acted))
            return f"feedback confounds {inside} with {others}, and σ-calculus gave no formula"
    return "σ-calculus gave no formula, since a hidden cause or a loop confounds the effect"
