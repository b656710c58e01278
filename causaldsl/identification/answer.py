"""One query from start to end: solve each of its terms, write the proof and have it checked."""

from collections.abc import Mapping
from dataclasses import replace

from causaldsl.graphs.graph import NO_NODES, Graph, Nodes
from causaldsl.graphs.latent_projection import Margin
from causaldsl.graphs.reach import ancestors
from causaldsl.identification.calculus import Calculus, ClassCalculus, Goal
from causaldsl.identification.checker import check_proof
from causaldsl.identification.composition import compose_proof
from causaldsl.identification.districts import find_obstacle
from causaldsl.identification.expressions import Expectation, Expression, Probability, terms_in
from causaldsl.identification.hedge import Hedge, small_hedge
from causaldsl.identification.id_algorithm import general_plan
from causaldsl.identification.questions import OutOfReachError, query_expression
from causaldsl.identification.result import Identification
from causaldsl.identification.textbook import Solution, textbook_solution
from causaldsl.ir.formulas import Comparison, Constant, Variable
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query
from causaldsl.ir.scales import continuous_variables
from causaldsl.ir.sources import Source
from causaldsl.language.printer import print_query


def answer(model: Model, query: Query) -> Identification:
    """The verdict on the query. An estimand leaves here only with a checked proof."""
    open_question = Identification(model, query.name, print_query(query), "undecided", None)
    try:
        expression = query_expression(model, query)
        open_question = replace(open_question, query=expression)
        return _decide(open_question, expression, _observed_joint(model))
    except OutOfReachError as obstacle:
        return replace(open_question, reason=str(obstacle))


def _observed_joint(model: Model) -> Nodes:
    observed = frozenset(model.graph.observed)
    if not any(replace(source, file=None) == Source(observed) for source in model.data):
        raise OutOfReachError(
            "identification needs the joint of all observed variables in the target population;"
            " selected, partial and experimental data are not supported"
        )
    return observed


def _decide(question: Identification, expression: Expression, observed: Nodes) -> Identification:
    model = question.model
    goals = dict.fromkeys(map(Goal.of, terms_in(expression)))
    if any(goal.variables & model.graph.selection for goal in goals):
        raise OutOfReachError("queries about selection nodes are not supported")
    calculus = _calculus_for(model.graph, NO_NODES.union(*(goal.variables for goal in goals)))
    solutions: dict[Goal, Solution] = {}
    for goal in goals:
        outcome = _solve(calculus, goal, observed.intersection(calculus.graph.nodes))
        if isinstance(outcome, Hedge):
            return _refusal(question, expression, outcome)
        solutions[goal] = outcome
    plans = {goal: solution.plan for goal, solution in solutions.items()}
    proof = compose_proof(calculus, expression, plans, continuous_variables(model))
    check_proof(model, proof)
    method, through = _common_method(solutions)
    return replace(question, status="identified", proof=proof, method=method, through=through)


def _calculus_for(graph: Graph, variables: Nodes) -> Calculus:
    if graph.is_diagram:
        return Calculus(graph.subgraph(ancestors(graph, variables)))
    calculus = ClassCalculus(graph)
    if edge := calculus.possible.selection_edge(variables):
        raise OutOfReachError(f"{edge} shows that the data are selected, but not how")
    return calculus


def _solve(calculus: Calculus, goal: Goal, observed: Nodes) -> Solution | Hedge:
    if not calculus.graph.is_diagram:
        if named := textbook_solution(calculus, goal, observed):
            return named
        raise OutOfReachError("no adjustment or front-door set serves every diagram of the class")
    core, margin = calculus.core(goal), Margin(calculus.graph, observed)
    if obstacle := find_obstacle(margin, core):
        return small_hedge(margin, core, obstacle)
    named = textbook_solution(calculus, goal, observed)
    return named or Solution(general_plan(calculus, core, observed), "do-calculus")


def _common_method(solutions: Mapping[Goal, Solution]) -> tuple[str, Nodes]:
    methods = {(s.method, s.through) for goal, s in solutions.items() if goal.do}
    if len(methods) > 1:
        return "do-calculus", NO_NODES
    return methods.pop() if methods else ("observation", NO_NODES)


def _refusal(question: Identification, expression: Expression, hedge: Hedge) -> Identification:
    if len(question.model.data) > 1:
        reason = "the observed joint does not identify it, and the other data are not supported"
    elif not _fails_with_its_term(expression):
        reason = "one of its terms is not identifiable, which does not settle the whole"
    else:
        return replace(question, status="not identifiable", hedge=hedge)
    return replace(question, hedge=hedge, reason=reason)


def _fails_with_its_term(expression: Expression) -> bool:
    """Relabelling values turns two models that differ on a term into two that differ on these."""
    if not isinstance(expression, Expectation):
        return isinstance(expression, Probability)
    match expression.formula:
        case Variable() | Comparison(Variable(), _, Constant()):
            return True
    return False
