"""From a query in the IR to the expression that a derivation starts at."""

from collections.abc import Iterable, Sequence

from causaldsl.errors import CausalDslError, LimitError, UsageError
from causaldsl.identification.expressions import (
    Expectation,
    Expression,
    Fixed,
    Operation,
    Probability,
    Product,
    Ratio,
    Setting,
    Term,
    Weight,
    sort_slots,
)
from causaldsl.ir.formulas import (
    Arithmetic,
    Call,
    Coefficient,
    Comparison,
    Constant,
    Formula,
    Logical,
    Negative,
    Power,
    Variable,
    parts_of,
    variables_in,
)
from causaldsl.ir.model import Model
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Quantity, Query, QueryName

MAX_PARTS = 10_000
MAX_DEPTH = 100


class OutOfReachError(CausalDslError):
    """A well-formed query of a kind that no solver takes."""


def query_expression(model: Model, query: Query) -> Expression:
    """The query as an expression, with the queries that it names written out."""
    return _Translator(model).translate(query.formula, 0)


class _Translator:
    def __init__(self, model: Model) -> None:
        self._named = {query.name: query.formula for query in model.queries}
        self._parts = 0

    def translate(self, formula: Formula, depth: int) -> Expression:
        self._parts += 1
        if self._parts > MAX_PARTS or depth > MAX_DEPTH:
            raise LimitError(
                f"in full, the query has over {MAX_PARTS:,} parts or nests over {MAX_DEPTH} deep"
            )

        def each(formulas: Iterable[Formula]) -> list[Expression]:
            return [self.translate(part, depth + 1) for part in formulas]

        match formula:
            case QueryName(name):
                return self.translate(self._named[name], depth + 1)
            case Quantity():
                return _quantity(formula)
            case Constant() | Coefficient():
                return Weight.of(formula)
            case Arithmetic(operands, operators):
                return _arithmetic(each(operands), operators)
            case Negative(operand):
                return Operation.of("-", *each([operand]))
            case Power(base, exponent):
                return Operation.of("^", *each([base, exponent]))
            case Call(function, arguments):
                return Operation.of(function, *each(arguments))
        raise UsageError("a query is a number: use comparisons and 'if' inside P(…) or E[…]")


def _arithmetic(operands: Sequence[Expression], operators: Sequence[str]) -> Expression:
    signed = list(zip(operands, ["", *operators], strict=True))
    if operators[0] in "+-":
        return Operation.of(
            "+", *(Operation.of("-", x) if sign == "-" else x for x, sign in signed)
        )
    above = Product.of([x for x, sign in signed if sign != "/"])
    below = [x for x, sign in signed if sign == "/"]
    return Ratio.of(above, Product.of(below)) if below else above


def _quantity(quantity: Quantity) -> Expression:
    if quantity.policies:
        raise OutOfReachError("named interventions are not supported")
    if any(isinstance(part, Variable) and part.under for part in parts_of(quantity)):
        raise OutOfReachError("counterfactual queries are not supported")
    do: dict[str, Setting] = {
        action.variable: Fixed(action.value.value) if isinstance(action.value, Constant) else 0
        for action in quantity.do
    }
    given, conditions = _split(quantity.given)
    if isinstance(quantity, MeanOf):
        answer = _mean(quantity.formula, conditions, given, do)
    else:
        assert isinstance(quantity, ProbabilityOf)
        outcomes, events = _split(quantity.events)
        answer = _average(_all_of(events + conditions), outcomes, given, do)
    return Ratio.of(answer, _average(_all_of(conditions), {}, given, do)) if conditions else answer


def _mean(
    formula: Formula, conditions: list[Formula], given: dict[str, Setting], do: dict[str, Setting]
) -> Expression:
    """A mean of a sum is split, since its parts may be identified where their joint is not."""
    if isinstance(formula, Arithmetic) and formula.operators[0] in "+-":
        parts = [_mean(operand, conditions, given, do) for operand in formula.operands]
        return _arithmetic(parts, formula.operators)
    if event := _all_of(conditions):
        formula = Arithmetic((formula, event), ("*",))
    return _average(formula, {}, given, do)


def _average(
    formula: Formula | None,
    outcomes: dict[str, Setting],
    given: dict[str, Setting],
    do: dict[str, Setting],
) -> Expression:
    if formula is None:
        return Probability.of(Term.of(outcomes, given, do))
    settings = outcomes | given | do
    averaged = [name for name in variables_in(formula) if name not in settings]
    if not averaged:
        at = sort_slots({name: settings[name] for name in variables_in(formula)})
        rest = [Probability.of(Term.of(outcomes, given, do))] if outcomes else []
        return Product.of([Weight.of(formula, at), *rest])
    if twice := [name for name in variables_in(formula) if name in outcomes]:
        raise UsageError(f"'{twice[0]}' is asked for both alone and in a joint condition")
    return Expectation.of(formula, Term.of(outcomes | dict.fromkeys(averaged, 0), given, do))


def _split(events: Iterable[Formula]) -> tuple[dict[str, Setting], list[Formula]]:
    """The events that set one variable, and the others."""
    settings: dict[str, Setting] = {}
    others = []
    for event in events:
        match event:
            case Variable(name):
                settings[name] = 0
            case Comparison(Variable(name), "==", Constant(value)) if name not in settings:
                settings[name] = Fixed(value)
            case _:
                others.append(event)
    return settings, others


def _all_of(events: Sequence[Formula]) -> Formula | None:
    return Logical("and", tuple(events)) if len(events) > 1 else next(iter(events), None)
