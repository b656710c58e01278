"""Formulas as arrays: their values on rows, and the constants that fit them best.

A program is an intercept and a sum of terms. Each term is a tree in postfix order that ends in
TERM, whose constant is its coefficient. The coefficients are solved for exactly, and the other
constants by Levenberg and Marquardt's steps on derivatives that are passed back through the trees.

The array is (3, LONGEST + 1): each node's OPERATION, its CONSTANT, and whether that is RELATIVE to
a size that only the rows can tell. The last column has the number of nodes and the intercept.
"""

import math
from typing import NamedTuple

import numpy as np

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.elementary import cos, exp, log, log1p, sin, tanh
from causaldsl.kernels.jit import kernel, spliced
from causaldsl.kernels.linear_algebra import (
    add_multiple,
    cholesky,
    copy,
    dot,
    fill,
    solve_lower,
    solve_upper,
)

ADD, SUBTRACT, MULTIPLY, DIVIDE, MIN, MAX = range(6)
SQUARE, SQRT, INVERSE, EXP, LOG, SIN, COS, TANH, ABS, LOGISTIC = range(6, 16)
POWER, SCALE, SHIFT, TERM, INPUT = range(16, 21)
"""From POWER to TERM a node has a constant. Input j is INPUT + j."""
OPERATION, CONSTANT, RELATIVE = range(3)
LONGEST = 32
_SETTLED, _ATTEMPTS = 0.016, 3


class Fitting(NamedTuple):
    """The n rows to fit, and one thread's scratch.

    Attributes:
        inputs: (m, n)
        target, weights: (n,) Residuals are multiplied by the weights.
        is_binary: Whether the program is the log odds of a target of 0 and 1.
        values, adjoints: (LONGEST, n) Each node's value, and the derivative of the sum by it.
        design: (LONGEST + 1, n) The weighted derivative by each constant, which is at `places`.
        scales, residuals: (n,) Those of a step of iteratively reweighted least squares.
        starts: (LONGEST,) Where each node's subtree begins.
    """

    inputs: Floats
    target: Floats
    weights: Floats
    is_binary: bool
    values: Floats
    adjoints: Floats
    design: Floats
    scales: Floats
    residuals: Floats
    starts: Indices
    places: Indices
    gram: Floats
    factor: Floats
    vectors: Floats
    saved: Floats


def new_fitting(inputs: Floats, target: Floats, weights: Floats, is_binary: bool) -> Fitting:
    """Space to fit any program."""
    size, count = LONGEST + 1, len(target)
    return Fitting(
        np.ascontiguousarray(inputs),
        np.ascontiguousarray(target),
        np.ascontiguousarray(weights),
        is_binary,
        values=np.empty((size, count)),
        adjoints=np.empty((size, count)),
        design=np.empty((size, count)),
        scales=np.empty(count),
        residuals=np.empty(count),
        starts=np.zeros(size, np.int64),
        places=np.zeros(size, np.int64),
        gram=np.empty((size, size)),
        factor=np.empty((size, size)),
        vectors=np.empty((2, size)),
        saved=np.empty(size),
    )


@kernel
def find_subtrees(program: Floats, starts: Indices) -> None:
    """Set where each node's subtree begins. A left operand ends just before the right begins."""
    for k in range(int(program[OPERATION, -1])):
        operation = program[OPERATION, k]
        starts[k] = k if operation >= INPUT else starts[k - 1]
        if operation < SQUARE:
            starts[k] = starts[starts[k] - 1]


@kernel
def _binary(operation: int, x: Floats, y: Floats, out: Floats) -> None:
    if operation == MULTIPLY:
        for i in range(len(out)):
            out[i] = x[i] * y[i]
    elif operation == DIVIDE:
        for i in range(len(out)):
            out[i] = x[i] / y[i]
    elif operation <= SUBTRACT:
        copy(x, out)
        add_multiple(out, 1.0 if operation == ADD else -1.0, y)
    else:
        for i in range(len(out)):
            out[i] = x[i] if (x[i] < y[i]) == (operation == MIN) else y[i]


@kernel
def _algebraic(operation: int, constant: float, x: Floats, out: Floats) -> None:
    if operation == SQRT:
        for i in range(len(out)):
            out[i] = np.sqrt(x[i])
    elif operation == INVERSE:
        for i in range(len(out)):
            out[i] = 1 / x[i]
    elif operation == ABS:
        for i in range(len(out)):
            out[i] = abs(x[i])
    elif operation == SQUARE:
        _binary(MULTIPLY, x, x, out)
    else:
        fill(out, constant if operation == SHIFT else 0.0)
        add_multiple(out, 1.0 if operation == SHIFT else constant, x)


@kernel
def _exponential(operation: int, constant: float, x: Floats, out: Floats) -> None:
    if operation == EXP:
        for i in range(len(out)):
            out[i] = exp(x[i])
    elif operation == LOG:
        for i in range(len(out)):
            out[i] = log(x[i])
    elif operation == POWER:
        for i in range(len(out)):
            out[i] = exp(constant * log(x[i]))
    else:  # The logistic function is (1 + tanh(x / 2)) / 2.
        scale = 1.0 if operation == TANH else 0.5
        for i in range(len(out)):
            out[i] = 1 - scale + scale * tanh(scale * x[i])


@kernel
def _wave(is_sine: bool, x: Floats, out: Floats) -> None:
    if is_sine:
        for i in range(len(out)):
            out[i] = sin(x[i])
    else:
        for i in range(len(out)):
            out[i] = cos(x[i])


@kernel
def _has_pole(divisor: Floats) -> bool:
    positive = 0
    for value in divisor:
        positive += value > 0
    return 0 < positive < len(divisor)


@kernel
def evaluate(fitting: Fitting, program: Floats, rows: int) -> bool:
    """Set the `values` of the first rows. False if a divisor passes through 0 among them."""
    values = fitting.values
    find_subtrees(program, fitting.starts)
    for k in range(int(program[OPERATION, -1])):
        operation, out, x = int(program[OPERATION, k]), values[k, :rows], values[k - 1, :rows]
        if program[RELATIVE, k]:
            size = np.sqrt(dot(x, x) / rows)
            program[CONSTANT, k] *= size if operation == SHIFT else 1 / size
            program[RELATIVE, k] = 0
        if operation in (DIVIDE, INVERSE) and _has_pole(x):
            return False
        if operation >= TERM:
            copy(x if operation == TERM else fitting.inputs[operation - INPUT, :rows], out)
        elif operation < SQUARE:
            _binary(operation, values[fitting.starts[k - 1] - 1, :rows], x, out)
        elif operation in (SIN, COS):
            _wave(operation == SIN, x, out)
        elif operation in (EXP, LOG, POWER, TANH, LOGISTIC):
            _exponential(operation, program[CONSTANT, k], x, out)
        else:
            _algebraic(operation, program[CONSTANT, k], x, out)
    return True


@kernel
def predict(fitting: Fitting, program: Floats, out: Floats) -> None:
    """The sum, from the `values`."""
    fill(out, program[CONSTANT, -1])
    for k in range(int(program[OPERATION, -1])):
        if program[OPERATION, k] == TERM:
            add_multiple(out, program[CONSTANT, k], fitting.values[k, : len(out)])


@kernel
def loss_of(fitting: Fitting, program: Floats, rows: int) -> float:
    """The weighted sum of squares, or the deviance. It sets the `residuals` and `scales`."""
    residuals, scales, target = fitting.residuals[:rows], fitting.scales[:rows], fitting.target
    predict(fitting, program, residuals)
    if not fitting.is_binary:
        for i in range(rows):
            scales[i] = fitting.weights[i]
            residuals[i] = (target[i] - residuals[i]) * scales[i]
        return dot(residuals, residuals)
    deviance = 0.0
    for i in range(rows):
        odds, small = residuals[i], exp(-abs(residuals[i]))
        deviance += 2 * (log1p(small) + (odds if odds > 0 else 0.0) - target[i] * odds)
        chance = (1.0 if odds > 0 else small) / (1 + small)
        scales[i] = math.sqrt(chance * (1 - chance) + 1e-4)
        residuals[i] = (target[i] - chance) / scales[i]
    return deviance


@kernel
def _slope(operation: int, constant: float, x: Floats, value: Floats, out: Floats) -> None:
    """The derivative of a node of one operand."""
    if operation in (SIN, COS):
        _wave(operation == COS, x, out)
        for i in range(len(out) if operation == COS else 0):
            out[i] = -out[i]
    elif operation in (SQUARE, SQRT, INVERSE, POWER, ABS):
        power = 2.0 if operation == SQUARE else 0.5 if operation == SQRT else constant
        power = -1.0 if operation == INVERSE else 1.0 if operation == ABS else power
        for i in range(len(out)):
            out[i] = power * value[i] / x[i] if x[i] else 0.0
    elif operation in (TANH, LOGISTIC):
        lowest = 1.0 if operation == TANH else 0.0
        for i in range(len(out)):
            out[i] = (1 - value[i]) * (value[i] + lowest)
    elif operation == LOG:
        _algebraic(INVERSE, 0.0, x, out)
    elif operation == EXP:
        copy(value, out)
    else:
        fill(out, 1.0 if operation == SHIFT else constant)


@kernel
def _pass_to_both(fitting: Fitting, operation: int, k: int, rows: int) -> None:
    values, adjoints, left = fitting.values, fitting.adjoints, fitting.starts[k - 1] - 1
    own, to_left, to_right = adjoints[k, :rows], adjoints[left, :rows], adjoints[k - 1, :rows]
    x, y, value = values[left], values[k - 1], values[k]
    if operation == MULTIPLY:
        for i in range(rows):
            to_left[i], to_right[i] = own[i] * y[i], own[i] * x[i]
    elif operation == DIVIDE:
        for i in range(rows):
            to_left[i] = own[i] / y[i]
            to_right[i] = -to_left[i] * value[i]
    elif operation <= SUBTRACT:
        copy(own, to_left)
        _algebraic(SCALE, 1.0 if operation == ADD else -1.0, own, to_right)
    else:
        for i in range(rows):
            to_left[i] = own[i] if value[i] == x[i] else 0.0
            to_right[i] = own[i] - to_left[i]


@kernel
def linearise(fitting: Fitting, program: Floats, rows: int, is_whole: bool) -> int:
    """Set the `design` and its normal equations, for the coefficients or the `whole` program.

    Returns the number of constants. The intercept is the first.
    """
    values, adjoints, design, count = fitting.values, fitting.adjoints, fitting.design, 1
    copy(fitting.scales[:rows], design[0, :rows])
    fitting.places[0] = LONGEST
    for k in range(int(program[OPERATION, -1]) - 1, -1, -1):
        operation, own = int(program[OPERATION, k]), adjoints[k, :rows]
        if operation == TERM:
            copy(fitting.scales[:rows], own)
        elif operation >= INPUT or not is_whole:
            continue
        x, onward = values[k - 1, :rows], adjoints[k - 1, :rows]
        if operation >= POWER:
            _by_constant(operation, x, values[k, :rows], own, design[count, :rows])
            fitting.places[count], count = k, count + 1
        if operation < SQUARE:
            _pass_to_both(fitting, operation, k, rows)
        elif is_whole and program[OPERATION, k - 1] < INPUT:
            _slope(operation, program[CONSTANT, k], x, values[k, :rows], onward)
            _binary(MULTIPLY, own, onward, onward)
    for a in range(count):
        fitting.vectors[0, a] = dot(design[a, :rows], fitting.residuals[:rows])
        for b in range(a + 1):
            fitting.gram[a, b] = dot(design[a, :rows], design[b, :rows])
    return count


@kernel
def _by_constant(operation: int, x: Floats, value: Floats, adjoint: Floats, out: Floats) -> None:
    if operation == POWER:
        for i in range(len(out)):
            out[i] = adjoint[i] * value[i] * log(x[i]) if x[i] > 0 else 0.0
    elif operation == SHIFT:
        copy(adjoint, out)
    else:
        _binary(MULTIPLY, adjoint, x, out)


@kernel
def _step(fitting: Fitting, program: Floats, count: int, damping: float) -> bool:
    """Move the constants by the damped solution of the normal equations, if they have one."""
    factor, step = fitting.factor, fitting.vectors[1, :count]
    for a in range(count):
        copy(fitting.gram[a, : a + 1], factor[a, : a + 1])
        factor[a, a] *= 1 + damping
    if cholesky(factor, count, 0.0) < count:
        return False
    copy(fitting.vectors[0, :count], step)
    solve_lower(factor, step)
    solve_upper(factor, step)
    for a in range(count):
        program[CONSTANT, fitting.places[a]] += step[a]
    return True


@spliced
def _with_best_coefficients(fitting: Fitting, program: Floats, rows: int, is_new: bool) -> float:
    """The loss after solving for them: infinite if the program has no value in some row."""
    if not evaluate(fitting, program, rows):
        return np.inf
    for k in range(LONGEST + 1 if is_new or not fitting.is_binary else 0):
        if k == LONGEST or program[OPERATION, k] == TERM:
            program[CONSTANT, k] = 0.0  # A wild start would cost digits.
    loss = loss_of(fitting, program, rows)
    for _ in range(4 if is_new and fitting.is_binary else 1):
        if not _step(fitting, program, linearise(fitting, program, rows, False), 1e-12):
            return np.inf
        loss = loss_of(fitting, program, rows)
    return loss if loss < np.inf else np.inf


@kernel
def fit_constants(fitting: Fitting, program: Floats, rows: int, steps: int) -> float:
    """The loss on the first rows, after at most so many steps."""
    loss, damping, constants, failures = np.inf, 1e-4, program[CONSTANT], 0
    is_linear = True
    for k in range(int(program[OPERATION, -1])):
        is_linear &= not POWER <= program[OPERATION, k] < TERM
    for step in range(1 if is_linear else 1 + steps):
        if step:
            count = linearise(fitting, program, rows, True)
            copy(constants, fitting.saved)
            if not _step(fitting, program, count, damping):
                break
        found = _with_best_coefficients(fitting, program, rows, step == 0)
        if found < loss:
            gain, loss, damping = 1 - found / loss, found, damping / 10
            if gain * steps < _SETTLED:
                break
        elif not step:
            break
        else:
            copy(fitting.saved, constants)
            damping, failures = max(damping * 100, 1e-3), failures + 1
            if failures == _ATTEMPTS:
                break
            evaluate(fitting, program, rows)
            loss_of(fitting, program, rows)
    return loss
