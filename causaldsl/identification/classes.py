"""Terms in an equivalence class: by a textbook formula, or else in one of its diagrams."""

from causaldsl.graphs.graph import Graph
from causaldsl.graphs.invariance import disagreement
from causaldsl.graphs.latent_projection import Margin
from causaldsl.graphs.mag import mag_of
from causaldsl.identification.calculus import Calculus
from causaldsl.identification.data import Data
from causaldsl.identification.districts import find_obstacle
from causaldsl.identification.outcomes import Refusal, Solution
from causaldsl.identification.terms import Goal
from causaldsl.identification.textbook import textbook_solution
from causaldsl.language.printer import print_names

_MOST_WITNESSES = 50


class NeedsMemberError(Exception):
    """The term is the same in every diagram of the class, and has no textbook formula."""


class ClassSolver:
    """Finds textbook formulas that hold throughout a class."""

    def __init__(self, data: Data, *, has_only_joint: bool) -> None:
        self.data, self._has_only_joint = data, has_only_joint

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
            return Refusal(
                False, "in a class of graphs, only the joint of all variables is fully used"
            )
        open_roles = disagreement(possible, *goal[:3])
        if open_roles is None:
            return None
        complete = possible.graph.kind in ("cpdag", "pdag", "pag") or self._has_witness(goal)
        reason = (
            f"the graph leaves open what causes or confounds what among {print_names(open_roles)}, "
            "and the answer depends on that"
        )
        return Refusal(complete and self._has_only_joint, reason)

    def _has_witness(self, goal: Goal) -> bool:
        """Whether one confounded arrow gives a diagram of the class that has a hedge."""
        possible = self.data.calculus.possible
        mag, causes = possible.member, possible.ancestors(goal.outcomes | goal.given)
        arrows = [(a, b) for a, link, b in mag.edges if link == "->" and b in causes]
        doubtful = [(a, b) for a, b in arrows if not possible.is_unconfounded(a, b)]
        doubtful.sort(key=lambda arrow: arrow[0] not in goal.do)
        for a, b in doubtful[:_MOST_WITNESSES]:
            diagram = Graph.diagram(mag.nodes, [*mag.edges, (a, "<->", b)])
            margin, core = Margin(diagram, frozenset(mag.nodes)), Calculus(diagram).core(goal)
            if find_obstacle(margin, core) and mag_of(diagram) == mag:
                return True
        return False
