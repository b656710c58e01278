"""Programs' values and derivatives, against NumPy and differences."""

import numpy as np
import pytest
from scipy.special import expit

from causaldsl.kernels import programs as p
from causaldsl.kernels.evolution import evolve, new_island, offer

ROWS = 12
NAIVE = {
    p.ADD: np.add,
    p.SUBTRACT: np.subtract,
    p.MULTIPLY: np.multiply,
    p.DIVIDE: np.divide,
    p.MIN: np.minimum,
    p.MAX: np.maximum,
    p.SQUARE: np.square,
    p.SQRT: np.sqrt,
    p.INVERSE: np.reciprocal,
    p.EXP: np.exp,
    p.LOG: np.log,
    p.SIN: np.sin,
    p.COS: np.cos,
    p.TANH: np.tanh,
    p.ABS: np.abs,
    p.LOGISTIC: expit,
    p.POWER: np.power,
    p.SCALE: np.multiply,
    p.SHIFT: np.add,
    p.TERM: np.multiply,
}
INPUTS = np.random.default_rng(0).uniform(0.5, 2, (2, ROWS))


def naive(program):
    stack = []
    for operation, constant in program[:2, : int(program[0, -1])].T:
        if operation >= p.INPUT:
            stack.append(INPUTS[int(operation) - p.INPUT])
            continue
        stack += [constant] * bool(operation >= p.POWER)
        arity = 1 if p.SQUARE <= operation < p.POWER else 2
        stack[-arity:] = [NAIVE[operation](*stack[-arity:])]
    return program[1, -1] + sum(stack)


def program_of(*nodes):
    program = np.zeros((3, p.LONGEST + 1))
    program[0, : len(nodes)], program[0, -1] = nodes, len(nodes)
    program[1] = np.linspace(0.8, 1.6, p.LONGEST + 1)
    return program


@pytest.mark.parametrize("operation", [each for each in NAIVE if each != p.TERM])
def test_values_and_derivatives(operation):
    right = (p.INPUT + 1, p.POWER) if operation < p.SQUARE else ()
    program = program_of(p.INPUT, p.SCALE, *right, operation, p.TERM, p.INPUT + 1, p.TERM)
    fitting = p.new_fitting(INPUTS, np.zeros(ROWS), np.ones(ROWS), False)
    assert p.evaluate(fitting, program, ROWS)
    assert p.loss_of(fitting, program, ROWS) == pytest.approx(np.sum(naive(program) ** 2))
    for k in range(p.linearise(fitting, program, ROWS, True)):
        moved = program.copy()
        moved[1, fitting.places[k]] += 1e-7
        assert fitting.design[k] == pytest.approx((naive(moved) - naive(program)) / 1e-7, abs=1e-4)


def test_constants_are_fitted():
    fitting = p.new_fitting(INPUTS, 2 + 3 * np.exp(0.5 * INPUTS[0]), np.ones(ROWS), False)
    program = program_of(p.INPUT, p.SCALE, p.EXP, p.TERM)
    assert p.fit_constants(fitting, program, ROWS, 100) < 1e-12
    assert program[1, [1, 3, -1]] == pytest.approx([0.5, 3, 2], abs=1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_child_that_is_kept_is_well_formed_and_fitted():
    target = INPUTS[0] * INPUTS[1]
    fitting = p.new_fitting(INPUTS, target, np.ones(ROWS), False)
    island = new_island(np.arange(p.TERM), 2, 1e-18, 12_345_678_901)
    offer(island, fitting, program_of(), False)
    evolve(island, fitting, 200)
    kept = island.programs[island.lengths < np.inf]
    assert len(kept) > 10
    assert all(np.std(target - naive(each)) <= target.std() * 1.001 for each in kept)
