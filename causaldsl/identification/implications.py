"""The testable implications of a graph: conditional independences and Verma constraints."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from causaldsl.display import Displayable
from causaldsl.errors import LimitError
from causaldsl.graphs.dormant import DormantIndependence, DormantSearch, without_selection
from causaldsl.graphs.graph import Edge, Graph, Nodes
from causaldsl.graphs.independences import ImpliedIndependence, pairwise_independences
from causaldsl.graphs.missingness import indicators_of, testable_independence
from causaldsl.graphs.reach import ancestors
from causaldsl.identification.checkers.proof import check_proof
from causaldsl.identification.estimands.expressions import Expression, Probability, terms_in
from causaldsl.identification.estimands.json_form import JsonWriter
from causaldsl.identification.estimands.terms import Fixed, Goal, sort_slots
from causaldsl.identification.solvers.calculus import Calculus, DeclaredData
from causaldsl.identification.solvers.composition import compose_proof
from causaldsl.identification.solvers.id_algorithm import plan_from_source
from causaldsl.identification.solvers.plans import SymbolScope
from causaldsl.ir.indices import lag_of
from causaldsl.ir.loops import separating_graph
from causaldsl.ir.model import Model
from causaldsl.ir.scales import continuous_variables
from causaldsl.ir.timed_independences import among_survivors, repeated_independences, window_to_test
from causaldsl.limits import Budget, current_limits, limit_error


class VermaConstraint(NamedTuple):
    """A Verma constraint: a formula of the observed distribution that is constant in a variable.

    Attributes
    ----------
    expression
        The formula, as a sympy expression.
    variable
        The variable that it names and does not depend on.
    outcomes
        The variables whose distribution it gives. None has an edge with `variable`.
    """

    expression: Expression
    variable: str
    outcomes: Nodes


def verma_constraint(model: Model, dormant: DormantIndependence) -> VermaConstraint:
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
    data = DeclaredData.observing(calculus)
    plan = plan_from_source(data, data.sources[0], goal)
    assert plan is not None
    if plan.size > (most := current_limits().estimand_terms):
        raise limit_error(
            "estimand_terms", f"the formula of a Verma constraint has over {most:,} terms"
        )
    proof = compose_proof(
        calculus, SymbolScope().term(goal), {(): plan}, continuous_variables(model), share=False
    )
    check_proof(Model(diagram), proof)
    return VermaConstraint(
        _in_selected_rows(proof.main.end, model.graph.selection), variable, outcomes
    )


def _in_selected_rows(formula: Expression, selection: Nodes) -> Expression:
    if not isinstance(formula, Probability):
        return formula.with_parts(_in_selected_rows(part, selection) for part in formula.parts)
    given = dict(formula.term.given) | dict.fromkeys(selection, Fixed(1))
    return Probability.of(formula.term._replace(given=sort_slots(given)))


if TYPE_CHECKING:
    import pandas as pd

Item = TypeVar("Item")

_SEARCHES_PER_FORMULA = 100
"""What writing one constraint's formula costs, in searches of the graph."""


@dataclass(frozen=True)
class Implications(Displayable):
    """What a model's graph says about the data.

    Attributes
    ----------
    model
        The model.
    independences
        For each pair that can be separated, `x`, `y` and a minimal set `given`.
    constraints
        The Verma constraints, each with its `expression`, `variable` and `outcomes`.
    cut
        The names of the lists that may be incomplete.
    untestable
        The independences and constraints that hold of the true values, and that the gaps of
        `missing` statements keep from being tested. They are not in the first two lists.
    """

    model: Model
    independences: tuple[ImpliedIndependence, ...]
    constraints: tuple[VermaConstraint, ...]
    cut: tuple[str, ...]
    untestable: tuple[ImpliedIndependence | VermaConstraint, ...] = ()

    def recorded_by(self, claim: ImpliedIndependence) -> Nodes:
        """The indicators among the conditions that must be 1 for the claim to be tested."""
        return indicators_of(self.model.indicator_of, claim.given | {claim.x, claim.y})

    def to_dict(self) -> dict[str, object]:
        """Both lists as JSON data."""
        write = JsonWriter(self.model).expression

        def entry(claim: ImpliedIndependence | VermaConstraint) -> dict[str, object]:
            if isinstance(claim, ImpliedIndependence):
                return {"x": claim.x, "y": claim.y, "given": sorted(claim.given)}
            formula, variable, outcomes = claim
            return {
                "expression": write(formula),
                "variable": variable,
                "outcomes": sorted(outcomes),
            }

        independences = [*map(entry, self.independences)]
        data: dict[str, object] = {
            "independences": independences,
            "constraints": [*map(entry, self.constraints)],
            "selection": sorted(self.model.graph.selection),
            "cut": list(self.cut),
        }
        if self.model.missing:
            for written, claim in zip(independences, self.independences, strict=True):
                written["recorded_by"] = sorted(self.recorded_by(claim))
            data["untestable"] = [*map(entry, self.untestable)]
        return data

    def to_frame(self) -> "pd.DataFrame":
        """One row for each implication, with the columns `kind`, `x`, `y`, `given`, `expression`.

        `kind` is "independence" or "constraint". `y` and `given` are sorted tuples of names. A
        constraint has its variable in `x`, its outcomes in `y`, and its formula as text.
        """
        import pandas as pd

        rows: list[tuple[object, ...]] = [
            ("independence", x, (y,), tuple(sorted(given)), None)
            for x, y, given in self.independences
        ]
        rows += [
            ("constraint", variable, tuple(sorted(outcomes)), (), str(expression))
            for expression, variable, outcomes in self.constraints
        ]
        return pd.DataFrame(rows, columns=["kind", "x", "y", "given", "expression"])

    def __repr__(self) -> str:
        counts = f"{len(self.independences)} independences, {len(self.constraints)} constraints"
        return f"<Implications: {counts}, cut short>" if self.cut else f"<Implications: {counts}>"


def find_implications(model: Model, limit: int | None) -> Implications:
    """At most `limit` of each sort or, without a limit, as many as the budget pays for."""
    model = window_to_test(model) if model.is_process else model
    graph = model.graph
    searches = current_limits().implication_steps // (50 + len(graph.nodes) + len(graph.edges))
    separations, fixings = _attempts(model)
    independences, all_independences = _take(separations, limit, searches, 0)
    dormant, all_dormant = _take(fixings, limit, searches, _SEARCHES_PER_FORMULA)
    constraints = []
    for each in dormant:
        with suppress(LimitError):  # One that is too long to write is counted as cut.
            constraints.append(verma_constraint(model, each))
    whole = {
        "independences": all_independences,
        "constraints": all_dormant and len(constraints) == len(dormant),
    }
    cut = tuple(name for name, is_whole in whole.items() if not is_whole)
    found = Implications(model, tuple(independences), tuple(constraints), cut)
    found = _in_recorded_rows(found) if model.missing else found
    if not (model.time and model.time.events):
        return found
    claims = (among_survivors(model, claim) for claim in found.independences)
    return replace(found, independences=tuple(filter(None, claims)))


def _attempts(
    model: Model,
) -> tuple[Iterable[ImpliedIndependence | None], Iterable[DormantIndependence | None]]:
    """The searches for both sorts. In a window of a process, each repeated claim comes once."""
    graph = model.graph
    if graph.kind == "cyclic":
        return pairwise_independences(separating_graph(model)), ()
    if model.time is None or model.time.waves:
        return pairwise_independences(graph), DormantSearch(graph)
    is_confounded = graph.latent or any(
        link == "<->" and not (lag_of(a) and lag_of(b)) for a, link, b in graph.edges
    )
    fixings = (
        each if each and not all(map(lag_of, each.outcomes)) else None
        for each in (DormantSearch(graph) if is_confounded else ())
    )
    return repeated_independences(model), fixings


def _in_recorded_rows(implied: Implications) -> Implications:
    """The implications in forms that data with gaps can test, and those that have none."""
    graph, indicator_of = implied.model.graph, implied.model.indicator_of
    independences, constraints = [], []
    untestable: list[ImpliedIndependence | VermaConstraint] = []
    for claim in implied.independences:
        if testable := testable_independence(graph, indicator_of, claim.x, claim.y):
            independences.append(testable)
        else:
            untestable.append(claim)
    for constraint in implied.constraints:
        read = {name for term in terms_in(constraint.expression) for name, _ in term.slots}
        if read.isdisjoint(indicator_of):
            constraints.append(constraint)
        else:
            untestable.append(constraint)
    return Implications(
        implied.model, tuple(independences), tuple(constraints), implied.cut, tuple(untestable)
    )


def _take(
    attempts: Iterable[Item | None], limit: int | None, searches: int, cost: int
) -> tuple[list[Item], bool]:
    """The attempts that succeed, and whether every attempt was made.

    An attempt costs one search, and a success `cost` more. A `limit` adds what it needs.
    """
    found: list[Item] = []
    budget = Budget(searches + (limit or 0) * (1 + cost))
    for item in attempts:
        if not budget.afford() or (item is not None and len(found) == limit):
            return found, False
        if item is not None:
            found.append(item)
            budget.afford(cost)
    return found, True
