"""One query from start to end: solve each of its terms, write the proof and have it checked."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from causaldsl.graphs.graph import NO_NODES, Graph, Nodes
from causaldsl.graphs.reach import ancestors
from causaldsl.identification.calculus import Calculus, ClassCalculus
from causaldsl.identification.checker import check_proof
from causaldsl.identification.classes import ClassSolver, NeedsMemberError
from causaldsl.identification.composition import compose_proof
from causaldsl.identification.counterfactuals import reduce_counterfactual
from causaldsl.identification.data import Data
from causaldsl.identification.expressions import (
    Counterfactual,
    Expectation,
    Path,
    Probability,
    part_at,
    walk,
)
from causaldsl.identification.means import DISTRIBUTION, is_open_mean
from causaldsl.identification.outcomes import Refusal, Solution
from causaldsl.identification.plans import Rewritten
from causaldsl.identification.policies import reduce_policy
from causaldsl.identification.policy_rule import assignments
from causaldsl.identification.questions import OutOfReachError, query_expression
from causaldsl.identification.result import Identification, Status
from causaldsl.identification.rewriting import Rewriting, UnreachableError
from causaldsl.identification.solver import Solver
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Goal, Slot
from causaldsl.ir.formulas import Comparison, Constant, Variable
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query
from causaldsl.ir.scales import continuous_variables
from causaldsl.language.printer import print_query


def answer(
    model: Model, query: Query, *, share: bool = True, shorten: bool = True
) -> Identification:
    """The verdict on the query. An estimand leaves here only with a checked proof.

    With `share`, a long formula names its repeated parts. Without `shorten`, the first formula
    found is kept, which is quicker where only the verdict matters.
    """
    question = Identification(model, query, print_query(query), "undecided", None)
    try:
        expression = query_expression(model, query)
    except OutOfReachError as obstacle:
        return replace(question, reason=str(obstacle))
    question, variables = replace(question, query=expression), query_variables(model, expression)
    if model.graph.is_diagram:
        solver = Solver(data_in(model, model.graph, variables), shorten=shorten)
        return _decide(question, solver, share)
    calculus = ClassCalculus(model.graph)
    if edge := calculus.possible.selection_edge(variables):
        return replace(question, reason=f"{edge} shows that the data are selected, but not how")
    plain = [source for source in model.data if not (source.domain or source.do or source.given)]
    in_class = ClassSolver(Data(calculus, plain), has_only_joint=len(plain) == len(model.data))
    try:
        return _decide(question, in_class, share)
    except NeedsMemberError:
        member = Graph.diagram(model.graph.nodes, calculus.possible.member.edges)
        data = data_in(replace(model, sources=tuple(plain)), member, variables)
        return _decide(question, _InMember(in_class, data), share, member)


class _InMember(Solver):
    """Where the class agrees on a term, any one diagram's formula for it serves them all."""

    def __init__(self, in_class: ClassSolver, data: Data) -> None:
        super().__init__(data)
        self._in_class = in_class

    def solve(self, goal: Goal) -> Solution | Refusal:
        return self._in_class.refusal(goal) or super().solve(goal)


def query_variables(model: Model, expression: Expression) -> Nodes:
    """Every variable that the query or one of its policies names."""
    names: set[str] = set()
    for _, term in query_terms(expression):
        if isinstance(term, Counterfactual):
            names |= {name for name, _ in term.own_slots}
            names |= {
                inner.variable for side in term.sides for p, _ in side for inner in p.nested()
            }
        else:
            new = assignments(model, term.term)
            names.update(dict(term.term.slots), new, *(rule.parents for rule in new.values()))
    return frozenset(names)


def data_in(model: Model, diagram: Graph, variables: Nodes) -> Data:
    """Only the causes of what the query and the data's conditions name can matter."""
    named = variables.union(*(source.given | source.do for source in model.data))
    differs = {domain.name: domain.differs for domain in model.domains}
    return Data(Calculus(diagram.subgraph(ancestors(diagram, named)), differs), model.data)


def query_terms(expression: Expression) -> Iterator[tuple[Path, Expression]]:
    """The terms that must be identified, with their paths."""
    kinds = (Probability, Expectation, Counterfactual)
    return ((path, part) for path, part in walk(expression) if isinstance(part, kinds))


def _decide(
    question: Identification, solver: Solver | ClassSolver, share: bool, member: Graph | None = None
) -> Identification:
    model, expression = question.model, question.query
    assert expression is not None
    solutions: dict[Path, Solution] = {}
    for path, term in query_terms(expression):
        outcome = solve_term(model, solver, term, expression.free_slots)
        if isinstance(outcome, Refusal):
            return _refused(question, expression, path, outcome)
        solutions[path] = outcome
    plans = {path: solution.plan for path, solution in solutions.items()}
    continuous = continuous_variables(model)
    proof = compose_proof(solver.data.calculus, expression, plans, continuous, share=share)
    proof = replace(proof, member=member)
    check_proof(model, proof)
    method, through = _common_method(solutions.values())
    return replace(question, status="identified", proof=proof, method=method, through=through)


def solve_term(
    model: Model, solver: Solver | ClassSolver, term: Expression, free: frozenset[Slot]
) -> Solution | Refusal:
    """A plan for one term of any kind, whose sums keep clear of the `free` symbols."""
    term = Probability.of(term.term) if isinstance(term, Expectation) else term
    if isinstance(term, Probability) and not term.term.policies:
        return solver.solve(Goal.of(term.term))
    work, is_policy = (
        Rewriting(model, solver.data, term, free.union(term.own_slots)),
        isinstance(term, Probability),
    )
    try:
        (reduce_policy if is_policy else reduce_counterfactual)(work)
    except UnreachableError as obstacle:
        return obstacle.refusal._replace(proved=obstacle.refusal.proved and work.is_exact)
    solutions: dict[Path, Solution] = {}
    for path, part in query_terms(work.whole):
        if not part.term.policies:
            outcome = solver.solve(Goal.of(part.term))
            if isinstance(outcome, Refusal):
                return _inherited(outcome, exact=work.is_exact)
            solutions[path] = outcome
    plan = Rewritten(work.steps, {path: solution.plan for path, solution in solutions.items()})
    if list(solutions) == [()]:
        return solutions[()]._replace(plan=plan)
    return Solution(plan, "policy" if is_policy else "counterfactual")


def _inherited(refusal: Refusal, *, exact: bool) -> Refusal:
    if exact or not refusal.proved:
        return refusal
    return Refusal(
        False,
        "a term that it needs is not identifiable, which does not settle the whole",
        refusal.hedge,
    )


def _common_method(solutions: Iterable[Solution]) -> tuple[str, Nodes]:
    methods = {(s.method, s.through) for s in solutions if s.method != "observation"}
    if len(methods) > 1:
        named = {method for method, _ in methods}.intersection(["counterfactual", "policy"])
        return min(named, default="do-calculus"), NO_NODES
    return methods.pop() if methods else ("observation", NO_NODES)


def _refused(
    question: Identification, expression: Expression, path: Path, refusal: Refusal
) -> Identification:
    refusal = _inherited(refusal, exact=_fails_with_its_term(expression, path))
    status: Status = "not identifiable" if refusal.proved else "undecided"
    return replace(question, status=status, hedge=refusal.hedge, reason=refusal.reason)


def _fails_with_its_term(expression: Expression, path: Path) -> bool:
    """Relabelling values turns two models that differ on a term into two that differ on these."""
    if path == DISTRIBUTION and is_open_mean(expression):
        formula = part_at(expression, (0, 0)).formula
    elif path or not isinstance(expression, Expectation):
        return not path
    else:
        formula = expression.formula
    match formula:
        case Variable() | Comparison(Variable(), _, Constant()):
            return True
    return False
