"""Terms in an equivalence class: by a textbook formula, or else in one of its diagrams."""

from causaldsl.graphs.invariance import disagreement
from causaldsl.identification.data import Data
from causaldsl.identification.outcomes import Refusal, Solution
from causaldsl.identification.terms import Goal
from causaldsl.identification.textbook import textbook_solution
from causaldsl.language.printer import print_names


class NeedsMemberError(Exception):
    """The term is the same in every diagram of the class, and has no textbook formula."""


class ClassSolver:
    """Finds textbook formulas that hold throughout a class."""

    detours = False

    def __init__(self, data: Data) -> None:
        self.data = data

    def solve(self, goal: Goal) -> Solution | Refusal:
        """A plan, or why there is none."""
        for source in self.data.sources:
            if named := textbook_solution(self.data, goal, source.outcomes):
                return named
        if refusal := self.refusal(goal):
            return refusal
        raise NeedsMemberError

    def refusal(self, goal: Goal) -> Refusal | None:
        """Why the diagrams of the class do not agree on the goal, if they do not."""
        possible = self.data.calculus.possible
        if not self.data.offers(Goal(frozenset(possible.graph.nodes))):
            return Refusal("in a class of graphs, only the joint of all variables is fully used")
        open_roles = disagreement(possible, *goal[:3])
        if open_roles is None:
            return None
        reason = (
            f"the graph leaves open what causes or confounds what among {print_names(open_roles)}, "
            "and the answer depends on that"
        )
        return Refusal(reason)
