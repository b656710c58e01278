"""Linear equations with normal noise, as a table of weights that are linear in the free params."""

import math
from collections.abc import Iterator
from typing import TypeAlias

from causaldsl.ir.formulas import Arithmetic, Call, Draw, Formula, Negative
from causaldsl.ir.mechanisms import Equation, Linear, Mechanism
from causaldsl.ir.model import Model
from causaldsl.ir.parameters import Affine, Forms, affine_of, forms_of, solved, sum_of, terms_of

Slot: TypeAlias = tuple[str, str, str]
"""As in lavaan: (y, "~", x), (y, "~1", "") or, with the names sorted, (a, "~~", b)."""
Restriction: TypeAlias = dict[Slot | None, float]
"""A weight as c₀ + Σ cᵢ·weightᵢ. The key None holds c₀."""

SQUARED = "_squared"
"""Appended to a param that is an sd, to name the variance, in which the weight is linear."""


def unwritten_name(slot: Slot) -> str:
    """The param that an import makes up for a weight of which the file says nothing."""
    return "".join(slot)


def form_names(forms: Forms) -> dict[frozenset[tuple[str | None, float]], str]:
    """The first param that has each linear form, by the form's items."""
    return {frozenset(form.items()): name for name, form in reversed(list(forms.items())) if form}


def weight_forms(model: Model) -> dict[Slot, Affine | None]:
    """The weights of the linear equations and covariances; None for those of `linear(…)`."""
    forms, weights = forms_of(model.parameters), dict[Slot, Affine | None]()
    for mechanism in model.mechanisms:
        y = mechanism.variable
        if isinstance(mechanism, Linear):
            slopes = ((y, "~", x) for x in mechanism.parents)
            weights |= dict.fromkeys([(y, "~1", ""), (y, "~~", y), *slopes])
        else:
            weights |= equation_weights(mechanism, forms) or {}
    for each in model.covariances:
        if (form := affine_of(each.value, forms)) is not None:
            weights[each.pair[0], "~~", each.pair[1]] = form
    return weights


def equation_weights(mechanism: Mechanism, forms: Forms) -> dict[Slot, Affine] | None:
    """The weights of an equation that is linear with normal noise; None for anything else."""
    if not isinstance(mechanism, Equation):
        return None
    y, summands, variances = mechanism.variable, [], []
    for sign, term in _summands(mechanism.formula):
        if isinstance(term, Draw) and term.distribution == "Normal":
            term, sd = term.arguments
            variances.append(_square(sd, forms))
        if (terms := terms_of(term, forms)) is None:
            return None
        summands.append((sign, terms))
    variance, *others = variances or [{}]
    if variance is None or others:
        return None
    total = sum_of(summands)
    weights = {(y, "~1", ""): total.pop(None, {}), (y, "~~", y): variance}
    return weights | {(y, "~", str(x)): form for x, form in total.items()}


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


def _square(sd: Formula, forms: Forms) -> Affine | None:
    if isinstance(sd, Call) and sd.function == "sqrt":
        return affine_of(sd.arguments[0], forms)
    form = affine_of(sd, forms)
    if form is None or len(form) > 1:
        return None
    if any((name and factor < 0) or math.isinf(factor * factor) for name, factor in form.items()):
        return None
    return {name and name + SQUARED: factor * factor for name, factor in form.items()}


def restrictions_of(model: Model) -> dict[Slot, Restriction]:
    """Each weight that is fixed or follows from others, whatever the params are called.

    Two models with the same restrictions allow the same tables of weights.
    """
    equations: list[dict[Slot | str | None, float]] = [
        {slot: -1.0, **form}  # type: ignore[dict-item]
        for slot, form in weight_forms(model).items()
        if form is not None
    ]
    pivots = solved(equations, lambda key: (isinstance(key, tuple), key))
    return {
        slot: {key: c for key, c in form.items() if not isinstance(key, str)}
        for slot, form in pivots.items()
        if isinstance(slot, tuple)
    }
