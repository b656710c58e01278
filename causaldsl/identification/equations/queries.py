"""Reading queries, and putting new ones to the solvers."""

from collections.abc import Callable, Iterable, Sequence

from sympy import Expr

from causaldsl.errors import first_few
from causaldsl.identification.algebra import exact
from causaldsl.identification.estimands.expressions import Expression
from causaldsl.identification.solvers.answer import solve_query
from causaldsl.ir import formulas as ir
from causaldsl.ir.indices import shown_name
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query
from causaldsl.limits import BudgetSpentError

_LISTED_NAMES = 12
_FORMULA_TERMS = 1_000


def actions_on(
    variable: ir.Variable,
    outer: Sequence[ir.Action],
    free: Callable[[str], Expr],
    nested: Callable[[ir.Variable, Sequence[ir.Action]], Expr],
) -> dict[str, Expr]:
    """What is set in the variable's world. Its subscripts override the query's own actions."""
    plain = [action for action in outer if not isinstance(action.value, ir.Variable)]
    values = {}
    for action in (*outer, *variable.under):
        if isinstance(action.value, ir.Variable):
            values[action.variable] = nested(action.value, plain)
        else:
            value = action.value
            values[action.variable] = exact(value.value) if value else free(action.variable)
    return values


def estimand_of(model: Model, query: ir.Formula) -> Expression | None:
    """The query over the declared data, by a checked derivation and without named parts."""
    proof = solve_query(model, Query(query)).proof
    if proof and proof.lemmas:
        if proof.terms > _FORMULA_TERMS:
            raise BudgetSpentError(f"the formula has over {_FORMULA_TERMS:,} terms")
        proof = solve_query(model, Query(query), share=False).proof
    return proof.main.end if proof else None


def setting(name: str, value: ir.Value) -> ir.Action:
    """`x = 1` as an action."""
    return ir.Action(name, ir.Constant(value))


def listed(names: Iterable[str]) -> str:
    """Names in a sentence; a long list is cut, and says so."""
    return first_few(sorted(names), _LISTED_NAMES, shown_name)
