"""One query from start to end: solve each of its terms, write the proof and have it checked."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from causaldsl.errors import LimitError, ModelError, UsageError
from causaldsl.graphs.graph import NO_NODES, Graph, Nodes
from causaldsl.graphs.reach import ancestors
from causaldsl.identification.certificates.hedge import Hedge
from causaldsl.identification.checkers.proof import check_proof
from causaldsl.identification.checkers.restatement import are_equal, restatements
from causaldsl.identification.estimands.derivation import Proof
from causaldsl.identification.estimands.expressions import (
    CounterfactualProbability,
    Expectation,
    Expression,
    Probability,
    TreePath,
    walk,
)
from causaldsl.identification.estimands.terms import Goal, Slot
from causaldsl.identification.queries.leaves import leaves_of, variables_named
from causaldsl.identification.queries.translation import OutOfReachError, query_expression
from causaldsl.identification.solvers.calculus import Calculus, ClassCalculus, DeclaredData
from causaldsl.identification.solvers.composition import compose_proof
from causaldsl.identification.solvers.counterfactuals import reduce_counterfactual
from causaldsl.identification.solvers.plans import Refusal, Rewritten, TermSolution
from causaldsl.identification.solvers.policies import reduce_policy
from causaldsl.identification.solvers.recovery import RecoverySolver
from causaldsl.identification.solvers.rewriting import Rewriting, UnreachableError
from causaldsl.identification.solvers.solver import (
    ClassSolver,
    NeedsMemberError,
    QuickSolver,
    Solver,
)
from causaldsl.ir.formulas import Formula
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query
from causaldsl.ir.scales import continuous_variables
from causaldsl.language.compiler import parse_query
from causaldsl.language.printer import print_asked, print_query


@dataclass(frozen=True, repr=False)
class SolverResult:
    """A checked proof for one query, or what stopped the solvers. `Identification` extends it."""

    model: Model = field(compare=False)
    asked: Query
    text: str
    query: Expression | None = None
    restated: Formula | None = None
    proof: Proof | None = None
    method: str | None = None
    through: Nodes = NO_NODES
    hedge: Hedge | None = None
    obstacle: str | None = None

    @property
    def identified(self) -> bool:
        """Whether there is an estimand."""
        return self.proof is not None

    @property
    def formula(self) -> Formula:
        """The query whose terms are identified: the one that was asked, or its restatement."""
        return self.asked.formula if self.restated is None else self.restated

    @property
    def estimand(self) -> Expression | None:
        """The formula over the declared data, as a sympy expression."""
        return self.proof.main.end if self.proof else None


def solve_query(
    model: Model, query: Query, *, share: bool = True, shorten: bool = True
) -> SolverResult:
    """Identify the query as it is written or, failing that, a query that equals it.

    With `share`, a long formula names its repeated parts as lemmas. Without `shorten`, the first
    formula found is kept, which is quicker where only the verdict matters.
    """
    question = SolverResult(model, query, print_asked(model, query))
    as_asked = _derived(question, share=share, shorten=shorten)
    if not as_asked.identified:
        for restated in equal_queries(model, query.formula):
            with suppress(LimitError, ModelError, UsageError):
                if leaves_of(restated):
                    # A saved result holds it as text, so the language must allow it.
                    parse_query(model, print_query(Query(restated)))
                again = _derived(replace(question, restated=restated), share=share, shorten=shorten)
                if again.identified and are_equal(model, query.formula, restated):
                    return again
    return as_asked


def direct_estimand(model: Model, query: Formula) -> Expression | None:
    """The estimand of the query as it is written, without restatements or fallbacks.

    Bounds are made of these. They try many terms, and `verify` remakes the saved ones, so a
    stronger solver must not change them.
    """
    question = SolverResult(model, Query(query), print_query(Query(query)))
    return _derived(question, share=False, shorten=True, fallbacks=False).estimand


def has_plan(model: Model, query: Formula, *, search: bool = False) -> bool:
    """Whether the polynomial methods, or the search too, identify a query in a causal diagram."""
    data = data_in(model, model.graph, variables_named(model, query))
    solver = Solver(data, shorten=False) if search else QuickSolver(data)
    if model.missing:
        solver = RecoverySolver(data, model.indicator_of, shorten=False, search=search)
    try:
        return is_solved(model, query, equal_queries(model, query), solver)
    except LimitError:
        return False
    except UsageError:
        return True  # Conditions that contradict each other leave nothing to disagree on.


def is_solved(model: Model, query: Formula, equal: Iterable[Formula], solver: Solver) -> bool:
    """Whether the solver has a plan for every term of the query, or of one of the `equal` ones.

    No proof is written, so this suits the many trials on variants of a model.
    """

    def has_plans(formula: Formula) -> bool:
        try:
            expression = query_expression(model, Query(formula))
        except OutOfReachError:
            return False
        terms = (term for _, term in query_terms(expression))
        outcomes = (solve_term(model, solver, term, expression.free_slots) for term in terms)
        return not any(isinstance(outcome, Refusal) for outcome in outcomes)

    if has_plans(query):
        return True
    for restated in equal:
        with suppress(LimitError, UsageError):
            if has_plans(restated):
                return True
    return False


def equal_queries(model: Model, query: Formula) -> Iterator[Formula]:
    """Other queries with the same value, of which one may be identified term by term."""
    yield from restatements(model, query)
    if model.graph.is_diagram and (model.missing or any(source.given for source in model.data)):
        from causaldsl.identification.queries.odds_ratios import reversed_odds_ratios

        yield from reversed_odds_ratios(model, query)


def _derived(
    question: SolverResult, *, share: bool, shorten: bool, fallbacks: bool = True
) -> SolverResult:
    model = question.model
    try:
        expression = query_expression(model, Query(question.formula), joins=fallbacks)
    except OutOfReachError as obstacle:
        return replace(question, obstacle=str(obstacle))
    question = replace(question, query=expression)
    variables = variables_named(model, question.formula)
    if model.graph.is_diagram:
        data = data_in(model, model.graph, variables)
        if model.missing:
            # A lemma is about a term at all of its values, and these hold at some only.
            recovery = RecoverySolver(
                data, model.indicator_of, shorten=shorten, fallbacks=fallbacks
            )
            return _decide(question, recovery, share=False)
        return _decide(question, Solver(data, shorten=shorten, fallbacks=fallbacks), share)
    calculus = ClassCalculus(model.graph)
    if edge := calculus.possible.selection_edge(variables):
        return replace(question, obstacle=f"{edge} shows that the data are selected, but not how")
    plain = [source for source in model.data if not (source.domain or source.do or source.given)]
    in_class = ClassSolver(DeclaredData(calculus, plain))
    try:
        return _decide(question, in_class, share)
    except NeedsMemberError:
        member = Graph.diagram(model.graph.nodes, calculus.possible.member.edges)
        data = data_in(replace(model, sources=tuple(plain)), member, variables)
        return _decide(question, _InMember(in_class, data), share, member)


class _InMember(Solver):
    """Solves in one diagram of a class, the terms on which all of its diagrams agree."""

    def __init__(self, in_class: ClassSolver, data: DeclaredData) -> None:
        super().__init__(data)
        self._in_class = in_class

    def solve(self, goal: Goal) -> TermSolution | Refusal:
        return self._in_class.refusal(goal) or super().solve(goal)


def data_in(model: Model, diagram: Graph, variables: Nodes) -> DeclaredData:
    """The model's data in the part of the diagram that can matter to the variables.

    That part has the ancestors of the variables, of the indicators, and of all that a source sets
    or is conditional on.
    """
    named = variables.union(model.indicators, *(source.given | source.do for source in model.data))
    differs = {domain.name: domain.differs for domain in model.domains}
    return DeclaredData(Calculus(diagram.subgraph(ancestors(diagram, named)), differs), model.data)


def query_terms(expression: Expression) -> Iterator[tuple[TreePath, Expression]]:
    """The terms that must be identified, with their paths."""
    kinds = (Probability, Expectation, CounterfactualProbability)
    return ((path, part) for path, part in walk(expression) if isinstance(part, kinds))


def _decide(
    question: SolverResult, solver: Solver | ClassSolver, share: bool, member: Graph | None = None
) -> SolverResult:
    model, expression = question.model, question.query
    assert expression is not None
    solutions: dict[TreePath, TermSolution] = {}
    for path, term in query_terms(expression):
        outcome = solve_term(model, solver, term, expression.free_slots)
        if isinstance(outcome, Refusal):
            return replace(question, hedge=outcome.hedge, obstacle=outcome.reason)
        solutions[path] = outcome
    plans = {path: solution.plan for path, solution in solutions.items()}
    continuous = continuous_variables(model)
    proof = compose_proof(solver.data.calculus, expression, plans, continuous, share=share)
    proof = replace(proof, member=member)
    check_proof(model, proof)
    method, through = _common_method(solutions.values())
    return replace(question, proof=proof, method=method, through=through)


def solve_term(
    model: Model, solver: Solver | ClassSolver, term: Expression, free: frozenset[Slot]
) -> TermSolution | Refusal:
    """A plan for one term of any kind, whose sums keep clear of the `free` symbols."""
    term = Probability.of(term.term) if isinstance(term, Expectation) else term
    if isinstance(term, Probability) and not term.term.policies:
        if isinstance(solver, ClassSolver):
            return solver.solve(Goal.of(term.term))
        return solver.solve_at(term.term)
    work = Rewriting(
        model,
        solver.data,
        term,
        free.union(term.own_slots),
        solver.solve,
        fallbacks=solver.fallbacks,
    )
    is_policy = isinstance(term, Probability)
    try:
        if is_policy:
            reduce_policy(work)
        else:
            reduce_counterfactual(work)
        solutions = work.solutions()
    except UnreachableError as obstacle:
        return obstacle.refusal
    plan = Rewritten(work.steps, {path: solution.plan for path, solution in solutions.items()})
    if list(solutions) == [()] and all(step.rule != "cases" for step in work.steps):
        return solutions[()]._replace(plan=plan)
    return TermSolution(plan, "policy" if is_policy else "counterfactual")


def _common_method(solutions: Iterable[TermSolution]) -> tuple[str, Nodes]:
    """The method that names the whole formula, and its covariates or mediators."""
    methods = {(s.method, s.through) for s in solutions if s.method != "observation"}
    if len(methods) > 1:
        named = {method for method, _ in methods}.intersection(["counterfactual", "policy"])
        return min(named, default="do-calculus"), NO_NODES
    return methods.pop() if methods else ("observation", NO_NODES)
