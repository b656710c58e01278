"""Bounds on a query from data, by programming over response types."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import prod

from causaldsl.data.dataset import Dataset
from causaldsl.errors import LimitError, UsageError
from causaldsl.estimation.assembly import assembled, without_answers
from causaldsl.estimation.diagnostics import BoundsDiagnostics
from causaldsl.estimation.estimators.bounds.levels import assumption_of
from causaldsl.estimation.estimators.bounds.objective import (
    Range,
    enclosure,
    keeps_sharpness,
    rational_parts,
    with_logarithms_joined,
)
from causaldsl.estimation.estimators.bounds.reconciling import LEVEL_OF_TEST
from causaldsl.estimation.estimators.bounds.scope import ProgrammeScope
from causaldsl.estimation.estimators.bounds.solution import Solution, solve
from causaldsl.estimation.result import Estimate, EstimateRow
from causaldsl.estimation.settings import Settings
from causaldsl.estimation.targets import by_symbol_name
from causaldsl.graphs.graph import Nodes
from causaldsl.identification.bounds.variables import roles_in
from causaldsl.identification.queries.leaves import (
    Cell,
    concrete_mean,
    free_symbols,
    in_leaves,
    leaves_of,
)
from causaldsl.identification.result import Identification
from causaldsl.ir.formulas import Formula, Node, Variable, transform
from causaldsl.ir.names import print_name
from causaldsl.ir.queries import ProbabilityOf, Quantity
from causaldsl.limits import current_limits, limit_error

_MOST_NAMED = 10
_MOST_REASONS = 4


def programmed(verdict: Identification, dataset: Dataset, settings: Settings) -> Estimate:
    """The bounds, or a result without answers whose note says why there are none."""
    try:
        return _programmed(verdict, dataset, settings)
    except (LimitError, UsageError) as obstacle:
        advice = "`causaldsl identify` says what would identify the query."
        notes = (f"There are no bounds: {obstacle}.", advice)
        return replace(without_answers(verdict, settings.level), notes=notes)


def _programmed(verdict: Identification, dataset: Dataset, settings: Settings) -> Estimate:
    model, selection = verdict.model, verdict.model.graph.selection
    formula = with_logarithms_joined(in_leaves(model, verdict.asked.formula))
    scope = ProgrammeScope(model, roles_in(model, formula), dataset)
    cells = _cells(formula, scope, selection)
    queries = [_at_cell(formula, cell, selection) for cell in cells]
    parts = list(dict.fromkeys(part for query in queries for part in rational_parts(query)))
    solution = solve(scope, parts, settings)
    problem, status = solution.problem, solution.fit.status
    if not solution.ends:
        result = without_answers(verdict, settings.level, problem.samples)
        return replace(result, details=BoundsDiagnostics(fit=status), notes=(_misfit(solution),))

    def range_of(query: Formula, field: str) -> Range:
        ranges = {
            part: (getattr(ends.lower, field), getattr(ends.upper, field))
            for part, ends in solution.ends.items()
        }
        return enclosure(problem.diagram.model, query, ranges)

    is_exact = problem.is_exact and not solution.omitted and keeps_sharpness(formula)
    is_closed = all(end.is_attained for ends in solution.ends.values() for end in ends[:2])
    is_linear = all(ends.is_linear for ends in solution.ends.values())
    attained = tuple(range_of(query, "attained") for query in queries)
    rows = [
        EstimateRow(
            by_symbol_name(cell), interval=range_of(query, "limit"), bounds=range_of(query, "bound")
        )
        for cell, query in zip(cells, queries, strict=True)
    ]
    assumptions = list(_assumptions(scope, solution))
    return replace(
        assembled(verdict, settings.level, problem.samples, "bounds", rows, assumptions),
        details=BoundsDiagnostics(
            method="linear programming" if is_linear else "polynomial programming",
            sharp=is_exact and is_closed and not verdict.model.loops,
            crossed=False,
            fit=status,
            attained=attained if is_exact else None,
            draws=solution.draws if is_linear else None,
            variables=tuple(sorted(problem.diagram.levels)),
            omitted=dict(solution.omitted),
        ),
        notes=tuple(_notes(solution, is_closed)),
    )


def _cells(formula: Formula, scope: ProgrammeScope, selection: Nodes) -> list[Cell]:
    """Every setting of the query's free symbols, with those of outcomes changing fastest."""
    leaves = leaves_of(formula)
    events = (event for leaf in leaves if isinstance(leaf, ProbabilityOf) for event in leaf.events)
    outcomes = {event.name for event in events if isinstance(event, Variable)}
    free = {slot for leaf in leaves for slot in free_symbols(leaf, selection)}
    symbols = sorted(free, key=lambda slot: (slot[0] in outcomes, slot))
    values = [scope.levels_as_listed(name) for name, _ in symbols]
    count = prod(map(len, values)) * len(set(rational_parts(formula)))
    if count > (most := current_limits().programmes):
        raise limit_error(
            "programmes",
            f"the query takes {count:,} programmes, and the limit is {most}; "
            "give some of its variables a value",
        )
    return [dict(zip(symbols, cell, strict=True)) for cell in product(*values)]


def _at_cell(formula: Formula, cell: Cell, selection: Nodes) -> Formula:
    def concrete(part: Node) -> Node | None:
        return concrete_mean(part, cell, selection) if isinstance(part, Quantity) else None

    found: Formula = transform(formula, concrete)
    return found


def _assumptions(scope: ProgrammeScope, solution: Solution) -> Iterator[str]:
    for each in solution.problem.monotone:
        yield f"monotone {print_name(each.cause)} -> {print_name(each.effect)}"
    yield from map(assumption_of, scope.undeclared(solution.problem.diagram.levels))


def _misfit(solution: Solution) -> str:
    claim = "the graph and `monotone`" if solution.problem.monotone else "the graph"
    region = f"within their {LEVEL_OF_TEST:.0%} confidence region"
    if solution.fit.status == "contradictory":
        return f"The data contradict {claim}: no model has its probabilities {region}."
    return f"The data may contradict {claim}: the search found no model {region}."


def _notes(solution: Solution, is_closed: bool) -> Iterator[str]:
    if solution.fit.status == "adjusted":
        yield (
            "The frequencies do not fit the model exactly, which sampling error can explain. The "
            f"bounds are for the nearest that do, up to {solution.fit.shift:.2g} standard errors "
            "away."
        )
    if not is_closed:
        yield "No model was found at an end of the bounds, so they may be wider than need be."
    yield from _omissions(solution.omitted)


def _omissions(omitted: Mapping[str, str]) -> Iterator[str]:
    reasons = list(dict.fromkeys(omitted.values()))
    for reason in reasons[:_MOST_REASONS]:
        names = [name for name in omitted if omitted[name] == reason]
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        yield f"The programme leaves out {', '.join(names[:_MOST_NAMED])}{more}: {reason}."
    if more_left_out := sum(reason in reasons[_MOST_REASONS:] for reason in omitted.values()):
        yield f"It leaves out {more_left_out:,} more, which the JSON result lists."
