"""Verma constraints as formulas in the observed distribution."""

from typing import NamedTuple

from causaldsl.errors import LimitError
from causaldsl.graphs.dormant import Dormant, without_selection
from causaldsl.graphs.graph import Edge, Graph, Nodes
from causaldsl.graphs.reach import ancestors
from causaldsl.identification.calculus import Calculus
from causaldsl.identification.checker import check_proof
from causaldsl.identification.composition import compose_proof
from causaldsl.identification.data import Data
from causaldsl.identification.expressions import Probability
from causaldsl.identification.id_algorithm import plan_from_source
from causaldsl.identification.result import MAX_TREE_TERMS
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Fixed, Goal, sort_slots
from causaldsl.identification.writer import Scope
from causaldsl.ir.model import Model
from causaldsl.ir.scales import continuous_variables


class Constraint(NamedTuple):
    """`expression` does not depend on `variable`, which has no edge to any of `outcomes`."""

    expression: Expression
    variable: str
    outcomes: Nodes


def verma_constraint(model: Model, dormant: Dormant) -> Constraint:
    """The constraint (Tian and Pearl 2002) that a dormant independence puts on the data.

    Its formula is that of the variable's direct effect on the outcomes, derived and checked in the
    diagram with those arrows added. The model lacks them, so the effect is nil.
    """
    variable, outcomes, given, actions = dormant
    goal = Goal(outcomes, given, actions | {variable})
    diagram = without_selection(model.graph)
    diagram = diagram.subgraph(ancestors(diagram, goal.variables))
    arrows: list[Edge] = [(variable, "->", outcome) for outcome in outcomes]
    diagram = Graph.diagram(diagram.nodes, [*diagram.edges, *arrows], diagram.latent)
    calculus = Calculus(diagram)
    data = Data.observing(calculus)
    plan = plan_from_source(data, data.sources[0], goal)
    assert plan is not None
    if plan.size > MAX_TREE_TERMS:
        raise LimitError(f"the formula of a Verma constraint has over {MAX_TREE_TERMS:,} terms")
    proof = compose_proof(
        calculus, Scope().term(goal), {(): plan}, continuous_variables(model), share=False
    )
    check_proof(Model(diagram), proof)
    return Constraint(_in_selected_rows(proof.main.end, model.graph.selection), variable, outcomes)


def _in_selected_rows(formula: Expression, selection: Nodes) -> Expression:
    if not isinstance(formula, Probability):
        return formula.with_parts(_in_selected_rows(part, selection) for part in formula.parts)
    given = dict(formula.term.given) | dict.fromkeys(selection, Fixed(1))
    return Probability.of(formula.term._replace(given=sort_slots(given)))
