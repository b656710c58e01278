"""From a program to a formula of the language: its constants rounded, and simplified by sympy."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from causaldsl.ir.formulas import Arithmetic, Call, Constant, Formula, Negative, Power
from causaldsl.kernels import programs as p
from causaldsl.kernels.arrays import Floats
from causaldsl.symbolic.search import Rows, has_values

_ALLOWED, _DIGITS = 4.0, 12  # The χ² that rounding one constant may cost.
_LOGISTIC = sp.Function("logistic")
_OF_OPERATION: Mapping[int, Callable[..., Any]] = {
    p.ADD: operator.add,
    p.SUBTRACT: operator.sub,
    p.MULTIPLY: operator.mul,
    p.DIVIDE: operator.truediv,
    p.MIN: sp.Min,
    p.MAX: sp.Max,
    p.SQUARE: lambda x: x**2,
    p.SQRT: sp.sqrt,
    p.INVERSE: lambda x: 1 / x,
    p.EXP: sp.exp,
    p.LOG: sp.log,
    p.SIN: sp.sin,
    p.COS: sp.cos,
    p.TANH: sp.tanh,
    p.ABS: sp.Abs,
    p.LOGISTIC: lambda x: 1 / (1 + sp.exp(-x)) if x.is_number else _LOGISTIC(x),
    p.POWER: operator.pow,
    p.SCALE: operator.mul,
    p.SHIFT: operator.add,
    p.TERM: operator.mul,
}


def rounded(program: Floats, rows: Rows) -> Floats:
    """The program with the shortest constants that the rows allow.

    Each in turn is fixed within two standard errors, and the others are fitted again. A value that
    cannot be told from 0 is 0, which is how an intercept goes.
    """
    fitting, count, program = p.new_fitting(*rows), len(rows.target), program.copy()

    def loss_at(trial: Floats) -> float:
        return p.loss_of(fitting, trial, count) if has_values(fitting, trial) else np.inf

    def normal_equations(trial: Floats, free: list[int]) -> tuple[Floats, Floats]:
        loss_at(trial)
        design = fitting.design[: p.linearise(fitting, trial, count, True)][free]
        norms = np.linalg.norm(design, axis=1) + 1e-300
        unit = design / norms[:, None]
        inverse = np.linalg.inv(unit @ unit.T + 1e-13 * np.eye(len(free)))
        return inverse / np.outer(norms, norms), design @ fitting.residuals

    loss = max(loss_at(program), rows.least_loss * count)
    variance = 1.0 if rows.is_binary else loss / count
    places = fitting.places[: p.linearise(fitting, program, count, True)].copy()
    is_power = program[p.OPERATION, places] == p.POWER
    free = sorted(range(len(places)), key=lambda k: (k > 0, not is_power[k], -k))
    waiting = [*free]
    while waiting:
        error = math.sqrt(
            variance
            * normal_equations(program, free)[0].diagonal()[free.index(k := waiting.pop(0))]
        )
        others = [each for each in free if each != k]
        for value in _roundings(float(program[p.CONSTANT, places[k]]), error):
            trial = program.copy()
            trial[p.CONSTANT, places[k]] = value
            for _ in range(3 if others else 0):
                inverse, gradient = normal_equations(trial, others)
                trial[p.CONSTANT, places[others]] += inverse @ gradient
            if (own := loss_at(trial)) <= loss + _ALLOWED * variance:
                program, loss, free = trial, max(own, loss), others
                break
            if value == 0 and k == 0 and waiting:  # Another intercept is rounded last.
                waiting.append(k)
                break
    return program


def _roundings(value: float, error: float) -> Iterator[float]:
    """From the shortest on."""
    candidates = [0.0, *(float(f"{value:.{digits}g}") for digits in range(1, _DIGITS))]
    allowed = max(2 * error, 1e-11 * abs(value))  # The solver's own error, on exact rows.
    yield from (each for each in dict.fromkeys(candidates) if abs(each - value) <= allowed)


def formula_of(program: Floats, inputs: Sequence[Formula], *, simplifies: bool = True) -> Formula:
    """The formula, in which input j is `inputs[j]`."""
    symbols, stack = sp.symbols(f"x:{len(inputs)}", real=True), list[Any]()
    for code, constant in program[:2, : int(program[p.OPERATION, -1])].T.tolist():
        if (operation := int(code)) >= p.INPUT:
            stack.append(symbols[operation - p.INPUT])
            continue
        if operation >= p.POWER:
            stack.append(_number(constant))
        arity = 1 if p.SQUARE <= operation < p.POWER else 2
        stack[-arity:] = [_OF_OPERATION[operation](*stack[-arity:])]
    whole = sp.Add(_number(float(program[p.CONSTANT, -1])), *stack)
    if simplifies:
        forms = whole, sp.powsimp(whole), sp.expand_mul(whole), sp.together(whole)
        whole = min(forms, key=sp.count_ops)
    return _in_the_language(whole, dict(zip(symbols, inputs, strict=True)))


def _number(value: float) -> Any:
    return sp.Integer(int(value)) if value.is_integer() and abs(value) < 100 else sp.Float(value)


def _in_the_language(expression: Any, inputs: Mapping[Any, Formula]) -> Formula:
    def written(part: Any) -> Formula:
        return _in_the_language(part, inputs)

    if expression.is_number:
        value = float(f"{float(expression):.{_DIGITS}g}")
        return Constant(int(value) if value.is_integer() and abs(value) < 1e6 else value)
    if expression.is_Symbol:
        return inputs[expression]
    if expression.is_Add:
        first, *rest = sorted(expression.as_ordered_terms(), key=_is_negative)
        is_minus = [*map(_is_negative, rest)]
        terms = (
            written(-term if minus else term) for term, minus in zip(rest, is_minus, strict=True)
        )
        return Arithmetic((written(first), *terms), tuple("-" if m else "+" for m in is_minus))
    if expression.is_Mul or (expression.is_Pow and expression.exp.is_negative):
        return _product(expression, written)
    if expression.is_Pow:
        if expression.exp in (0.5, sp.S.Half):
            return Call("sqrt", (written(expression.base),))
        return Power(written(expression.base), written(expression.exp))
    return Call(expression.func.__name__.lower(), tuple(map(written, expression.args)))


def _is_negative(term: Any) -> bool:
    return bool(term.as_coeff_Mul()[0] < 0)


def _product(expression: Any, written: Callable[[Any], Formula]) -> Formula:
    """Its number first, and its divisors last."""
    number, rest = expression.as_independent(*expression.free_symbols, as_Add=False)
    factors = rest.as_ordered_factors()
    below = [1 / each for each in factors if each.is_Pow and each.exp.is_negative]
    above = [written(each) for each in factors if not (each.is_Pow and each.exp.is_negative)]
    if number == -1 and above:
        above[0] = Negative(above[0])
    elif number != 1 or not above:
        above.insert(0, written(number))
    operands = *above, *map(written, below)
    signs = ("*",) * (len(above) - 1) + ("/",) * len(below)
    return Arithmetic(operands, signs) if signs else operands[0]  # type: ignore[arg-type]
