"""Linear equations as tables of weights, which is how path analysis writes them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from causaldsl.errors import Span
from causaldsl.graphs.graph import Edge
from causaldsl.ir.formulas import (
    Arithmetic,
    Call,
    Coefficient,
    Constant,
    Draw,
    Formula,
    Negative,
    Variable,
)
from causaldsl.ir.mechanisms import Equation, Linear, Mechanism
from causaldsl.ir.model import Model
from causaldsl.language.names import print_name

Slot: TypeAlias = tuple[str, str, str]
"""As in lavaan: (y, "~", x), (y, "~1", "") or, with the names sorted, (a, "~~", b)."""
Weight: TypeAlias = float | str | None
"""A fixed value, the name of a free parameter, or None for a free one without a name."""
Weights: TypeAlias = dict[Slot, Weight]


def slot_of(edge: Edge) -> Slot:
    """The coefficient of a directed edge, or the covariance of a bidirected one."""
    a, link, b = edge
    return (b, "~", a) if link == "->" else (a, "~~", b)


def equations(
    weights: Mapping[Slot, tuple[Weight, Span]], nodes: Mapping[str, Span], edges: Iterable[Edge]
) -> Iterator[tuple[Span, str]]:
    """The .scm statements for the covariances, and the variables, that have a weight."""
    parents = defaultdict(list)
    for a, link, b in sorted(edges) if weights else ():
        if link == "->":
            parents[b].append(a)
    known = {slot: weight for slot, (weight, _) in weights.items() if weight is not None}
    parameters: dict[str, Span] = {}

    def written(slot: Slot, span: Span) -> str:
        weight = known.get(slot, "".join(slot))
        if not isinstance(weight, str):
            return repr(weight)
        while weight in nodes:
            weight += "_"
        parameters.setdefault(weight, span)
        return print_name(weight)

    spans: dict[str, Span] = {}
    for slot, (_, span) in weights.items():
        a, operator, b = slot
        if operator != "~~" or a == b:
            spans.setdefault(a, span)
        elif slot in known:
            yield span, f"covariance {print_name(a)}, {print_name(b)} = {written(slot, span)}"
    for y, span in spans.items():
        mean, variance, slopes = (y, "~1", ""), (y, "~~", y), [(y, "~", x) for x in parents[y]]
        if known.keys().isdisjoint([mean, variance, *slopes]):
            yield span, f"{print_name(y)} := linear({', '.join(map(print_name, parents[y]))})"
            continue
        terms = [written(mean, span)] if known.get(mean) != 0 else []
        terms += [f"{written(slot, span)} * {print_name(slot[2])}" for slot in slopes]
        if known.get(variance) != 0:
            terms.append(f"Normal(0, sqrt({written(variance, span)}))")
        yield span, f"{print_name(y)} := {' + '.join(terms) or 0}"
    yield from ((span, f"param {print_name(name)}") for name, span in parameters.items())


def weights_of(model: Model) -> Weights:
    """The weights of the covariances, and of the equations that are linear with normal noise."""
    values = parameters_of(model)
    weights: Weights = {}
    for mechanism in model.mechanisms:
        weights |= linear_form(mechanism, values) or {}
    for each in model.covariances:
        weights[each.pair[0], "~~", each.pair[1]] = _weight(each.value, values)
    return weights


def parameters_of(model: Model) -> dict[str, Weight]:
    """Each param's value or, if it is free, its name."""
    return {p.name: p.name if p.value is None else p.value for p in model.parameters}


def linear_form(mechanism: Mechanism, values: Mapping[str, Weight]) -> Weights | None:
    """All the weights of a mechanism, or None if no table of weights says the same."""
    y = mechanism.variable
    mean, variance = (y, "~1", ""), (y, "~~", y)
    if isinstance(mechanism, Linear):
        return dict.fromkeys([mean, variance, *((y, "~", x) for x in mechanism.parents)])
    if not isinstance(mechanism, Equation):
        return None
    terms: list[tuple[Slot, Weight]] = []
    for sign, term in _summands(mechanism.formula):
        match term:
            case Variable(x):
                terms.append(((y, "~", x), sign))
            case Arithmetic((w, Variable(x)), ("*",)) | Arithmetic((Variable(x), w), ("*",)):
                terms.append(((y, "~", x), _weight(w, values, sign)))
            case Draw("Normal", (centre, sd)):
                terms += [(mean, _weight(centre, values, sign)), (variance, _square(sd, values))]
            case _:
                terms.append((mean, _weight(term, values, sign)))
    form: Weights = {mean: 0.0, variance: 0.0}
    for slot, weight in terms:
        if weight is None or (weight and form.get(slot)):
            return None
        form[slot] = form.get(slot) or weight
    return form


def _summands(formula: Formula) -> Iterator[tuple[float, Formula]]:
    stack = [(1.0, formula)]
    while stack:
        sign, part = stack.pop()
        match part:
            case Negative(operand):
                stack.append((-sign, operand))
            case Arithmetic(operands, ("+" | "-", *_) as operators):
                signs = (sign if each == "+" else -sign for each in ("+", *operators))
                stack += zip(signs, operands, strict=True)
            case _:
                yield sign, part


def _weight(formula: Formula, values: Mapping[str, Weight], sign: float = 1.0) -> Weight:
    match formula:
        case Constant(int() | float() as number):
            return sign * number
        case Coefficient(name):
            value = values[name]
            if isinstance(value, int | float):
                return sign * value
            return value if sign > 0 else None
    return None


def _square(sd: Formula, values: Mapping[str, Weight]) -> Weight:
    if isinstance(sd, Call) and sd.function == "sqrt":
        return _weight(sd.arguments[0], values)
    weight = _weight(sd, values)
    if isinstance(weight, str):
        return f"{weight}_squared"
    return weight * weight if weight is not None and math.isfinite(weight * weight) else None
