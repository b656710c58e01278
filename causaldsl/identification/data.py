"""The declared data, as the solvers ask about them."""

from collections.abc import Iterable

from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.identification.calculus import Calculus
from causaldsl.identification.terms import Goal
from causaldsl.ir.sources import Source


class Data:
    """Each source as the largest term that it gives, within the calculus's graph."""

    def __init__(self, calculus: Calculus, sources: Iterable[Source]) -> None:
        self.calculus = calculus
        terms = {
            Goal(s.variables.intersection(calculus.graph.observed), s.given, s.do, s.domain)
            for s in sources
        }
        # Plain observations first, and never an order that depends on the file's.
        self.sources = sorted((term for term in terms if term.outcomes), key=_preference)

    @classmethod
    def observing(cls, calculus: Calculus) -> "Data":
        """The joint of all observed variables."""
        return cls(calculus, [Source(frozenset(calculus.graph.observed))])

    @property
    def mentioned(self) -> Nodes:
        """The variables, other than selection nodes, that some source says anything about."""
        names = NO_NODES.union(*(source.variables for source in self.sources))
        return names - self.calculus.graph.selection

    def is_plain(self, term: Goal) -> bool:
        """Whether the term is an observation of the whole target population."""
        return not (term.do or term.domain or term.given & self.calculus.graph.selection)

    def offers(self, term: Goal) -> bool:
        """Whether a source gives the term as it stands."""
        return any(_gives(source, term) for source in self.sources)

    def term_for(self, goal: Goal) -> Goal | None:
        """The smallest term of the first source that the rules equate with the goal."""
        core = self.calculus.core(goal)
        for source in self.sources:
            behind_bar = (core.given | core.do | source.given) - source.do
            term = source.of_outcomes(core.outcomes, behind_bar)
            if _gives(source, term) and self.calculus.equal(term, core):
                return term
        return None

    def terms_for(self, *goals: Goal) -> list[Goal] | None:
        """A term for each goal, or None unless all have one."""
        terms = [term for term in map(self.term_for, goals) if term]
        return terms if len(terms) == len(goals) else None


def _gives(source: Goal, term: Goal) -> bool:
    return (
        (term.do, term.domain) == (source.do, source.domain)
        and source.given <= term.given
        and term.outcomes | (term.given - source.given) <= source.outcomes
    )


def _preference(source: Goal) -> tuple[object, ...]:
    outcomes, given, do, domain = source
    sizes = (domain is not None, len(do), len(given), -len(outcomes))
    return *sizes, domain or "", sorted(do), sorted(given), sorted(outcomes)
