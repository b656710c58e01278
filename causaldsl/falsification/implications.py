"""Testing the independences and Verma constraints that a model implies against a table."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from causaldsl.data.table import Covariance, Table
from causaldsl.errors import DataError
from causaldsl.falsification.confirmation import confirmed, doubt_about_constraint
from causaldsl.falsification.over_time import tested_over_time
from causaldsl.falsification.result import Check
from causaldsl.falsification.verma import adjusted_for, variables_read, verma_test
from causaldsl.graphs.dormant import DormantSearch
from causaldsl.graphs.independences import ImpliedIndependence
from causaldsl.graphs.reach import topological_order
from causaldsl.identification.implications import Implications, VermaConstraint
from causaldsl.independence.base import DataTest
from causaldsl.independence.choice import choose_test, entry_of
from causaldsl.independence.registry import IndependenceFunction
from causaldsl.ir.mechanisms import Equation
from causaldsl.ir.model import Model
from causaldsl.ir.parameters import forms_of
from causaldsl.ir.weights import equation_weights
from causaldsl.runtime.threads import Workers
from causaldsl.stats.p_values import holm
from causaldsl.stats.strata import number_strata

# The usual rule for the χ² approximation, applied to the mean count of a cell.
_ROWS_PER_CELL = 5
_CONTINGENCY_TESTS = ("g2", "chi2", "mixed")


def check_implications(
    implied: Implications,
    data: Table | Covariance,
    test: str | IndependenceFunction | None,
    alpha: float,
    seed: int,
) -> tuple[Check, ...]:
    """Test the independences and the Verma constraints, with Holm's correction for them all."""
    nonlinear = _may_be_nonlinear(implied.model)
    claims = [
        Check(*claim[:2], _sorted(claim.given), recorded_by=_sorted(implied.recorded_by(claim)))
        for claim in implied.independences
    ]
    count = len(claims) + len(implied.constraints)

    def tested(own: list[Check], rows: Table | Covariance) -> list[Check]:
        if test is not None:
            chosen = choose_test(rows.select(sorted(rows.names)), test, Workers(), seed)
            return [_test_independence(claim, chosen, rows) for claim in own]
        checks = list(_by_default_tests(own, rows, seed, nonlinear=nonlinear))
        if isinstance(rows, Covariance):
            return checks
        return [
            confirmed(c, rows, seed, alpha / count) if _may_fail(c, alpha) else c for c in checks
        ]

    time = implied.model.time
    if time and (time.events or not time.waves) and isinstance(data, Table):
        checks = tested_over_time(implied.model, data, claims, tested)
        reason = "its test needs independent rows, with no event among their values"
        checks += (_untested(each, reason) for each in implied.constraints)
    else:
        checks = tested(claims, data)
        # Whoever names a test that allows for curves does not trust linear adjustment either.
        is_curved = nonlinear or (test is not None and entry_of(test).nonlinear)
        # A test that the user names is taken at its word.
        doubted_below = alpha if test is None else -1
        checks += _test_constraints(implied, data, seed, doubted_below, nonlinear=is_curved)
    reason = "it is about values that 'missing' says are not recorded"
    checks += (_untested(each, reason) for each in implied.untestable)
    return _with_verdicts(checks, alpha)


def _sorted(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names))


def _may_fail(check: Check, alpha: float) -> bool:
    return check.p_value is not None and check.p_value <= alpha


def _untested(claim: ImpliedIndependence | VermaConstraint, reason: str) -> Check:
    if isinstance(claim, ImpliedIndependence):
        return Check(claim.x, claim.y, _sorted(claim.given), reason=reason)
    y, *jointly = sorted(claim.outcomes)
    return Check(claim.variable, y, (), reason=reason, do=(claim.variable,), jointly=(*jointly,))


def _conditions(claim: Check) -> list[str]:
    """The conditions that vary. The rows that have the others' values have `recorded_by` at 1."""
    return [name for name in claim.given if name not in claim.recorded_by]


def _may_be_nonlinear(model: Model) -> bool:
    """Whether the model has selection, or an equation that is not linear with normal noise."""
    forms = forms_of(model.parameters)
    equations = (m for m in model.mechanisms if isinstance(m, Equation) and m.parents)
    return bool(model.graph.selection) or any(equation_weights(m, forms) is None for m in equations)


def _continuous(data: Table | Covariance) -> set[str]:
    return {column.name for column in data.columns if column.scale == "continuous"}


def _by_default_tests(
    claims: list[Check], data: Table | Covariance, seed: int, *, nonlinear: bool
) -> Iterator[Check]:
    """Test each independence by the test that suits its own columns."""
    continuous = _continuous(data)
    columns = {"fisher-z": continuous, "g2": set(data.names) - continuous}

    @cache
    def prepared(name: str) -> DataTest:
        own = data.select(sorted(columns.get(name, data.names)))
        return choose_test(own, name, Workers(), seed)

    for claim in claims:
        involved = {claim.x, claim.y, *_conditions(claim)}
        if nonlinear and continuous.intersection(claim.given):
            name = "kernel"
        else:
            name = next((name for name, own in columns.items() if involved <= own), "mixed")
        if name == "kernel" and isinstance(data, Covariance):
            yield replace(claim, reason="the relations need not be linear, so it needs rows")
        else:
            yield _test_independence(claim, prepared(name), data)


def _test_independence(claim: Check, test: DataTest, data: Table | Covariance) -> Check:
    x, y = sorted(map(test.names.index, (claim.x, claim.y)))
    try:
        found = test.measure(x, y, tuple(map(test.names.index, _conditions(claim))))
        if test.name in _CONTINGENCY_TESTS and isinstance(data, Table):
            _refuse_sparse(data.select([claim.x, claim.y, *_conditions(claim)]))
    except DataError as error:
        return replace(claim, reason=str(error))
    return replace(
        claim,
        test=test.name,
        p_value=found.p_value,
        effect_size=None if found.effect is None else float(found.effect),
        effect_measure=test.effect_name,
        rows=int(found.rows),
    )


def _refuse_sparse(table: Table) -> None:
    """Refuse categorical columns x, y and conditions whose strata have too few rows for χ²."""
    if _continuous(table):
        return
    x, y, *given = table.complete_cases().values.astype(np.int64).T
    strata = number_strata(given, len(x))
    cells = math.prod(int(np.count_nonzero(np.bincount(codes))) for codes in (strata, x, y))
    if len(x) < _ROWS_PER_CELL * cells:
        raise DataError(
            f"{len(x):,} rows are too few for {cells:,} cells; it takes {_ROWS_PER_CELL} a cell"
        )


def _test_constraints(
    implied: Implications,
    data: Table | Covariance,
    seed: int,
    doubted_below: float,
    *,
    nonlinear: bool,
) -> Iterator[Check]:
    order = topological_order(implied.model.graph) if implied.constraints else []
    search = DormantSearch(implied.model.graph)
    for _, x, outcomes in implied.constraints:
        dormant, steps = search.fixings(x, outcomes)
        y, *jointly = sorted(outcomes)
        given, do = tuple(sorted(dormant.given)), tuple(sorted(dormant.actions | {x}))
        claim = Check(x, y, given, do=do, jointly=tuple(jointly))
        try:
            found = verma_test(dormant, steps, data, seed, nonlinear=nonlinear)
        except DataError as error:
            yield replace(claim, reason=str(error))
            continue
        reason = None
        if found.p_value <= doubted_below and isinstance(data, Table):
            read = variables_read(dormant, steps)
            reason = doubt_about_constraint(
                data,
                [name for name in order if name in read],
                found.effect_size,
                is_linear=bool(_continuous(data) & adjusted_for(dormant, steps)),
            )
        yield replace(claim, reason=reason) if reason else replace(claim, **found._asdict())


def _with_verdicts(checks: list[Check], alpha: float) -> tuple[Check, ...]:
    p_values = {i: c.p_value for i, c in enumerate(checks) if c.p_value is not None}
    for i, p in zip(p_values, holm(list(p_values.values())).tolist(), strict=True):
        checks[i] = replace(
            checks[i], adjusted_p_value=p, status="rejected" if p <= alpha else "not rejected"
        )
    return tuple(checks)
