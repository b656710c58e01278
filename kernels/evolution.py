"""Genetic programming on one island (Koza 1992), by description length.

The island keeps a few programs of each size, so that a short one never has to beat a long one to
breed. A child is first fitted on a few rows, and on all only if it may earn a place.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.jit import by_tag, kernel, spliced
from causaldsl.kernels.linear_algebra import copy
from causaldsl.kernels.programs import (
    ADD,
    CONSTANT,
    EXP,
    INPUT,
    LOG,
    LONGEST,
    OPERATION,
    POWER,
    RELATIVE,
    SCALE,
    SHIFT,
    SQUARE,
    TERM,
    Fitting,
    find_subtrees,
    fit_constants,
)

PLACES = 4
_FEW_ROWS, _FIRST_STEPS, _LAST_STEPS = 48, 6, 8
_NODE_NATS, _CONSTANT_NATS, _SAME, _BEYOND_THE_BEST = 2.5, 1.0, 0.02, 6


class Island(NamedTuple):
    """A population, what it may be built of, and scratch.

    Attributes:
        programs: (LONGEST + 1, PLACES, 3, LONGEST + 1) By their number of nodes.
        lengths: (LONGEST + 1, PLACES) Their description lengths, and infinity in an empty place.
        operations: Those that may be drawn, each as often as it stands here.
        least_loss: For one row. A smaller loss is rounding.
        state: (1,) That of the random numbers.
    """

    programs: Floats
    lengths: Floats
    operations: Indices
    inputs: int
    least_loss: float
    state: NDArray[np.uint64]
    child: Floats
    piece: Floats
    starts: Indices


def new_island(operations: Indices, inputs: int, least_loss: float, seed: int) -> Island:
    """One with no programs."""
    programs = np.zeros((LONGEST + 1, PLACES, 3, LONGEST + 1))
    child, piece = np.zeros((2, 3, LONGEST + 1))
    given = (
        np.full(programs.shape[:2], np.inf),
        operations,
        inputs,
        least_loss,
        np.array([seed | 1], np.uint64),
    )
    return Island(programs, *given, child, piece, np.zeros(LONGEST + 1, np.int64))


@kernel
def description_length(program: Floats, loss: float, rows: int, is_binary: bool) -> float:
    """In nats: the data given the program at the best noise level, its nodes, and its constants."""
    length = loss / 2 if is_binary else rows / 2 * math.log(loss / rows)
    for k in range(int(program[OPERATION, -1])):
        length += _NODE_NATS * (program[OPERATION, k] != TERM)
        length += (POWER <= program[OPERATION, k] <= TERM) * (_CONSTANT_NATS + math.log(rows) / 2)
    return length


@kernel
def _uniform(island: Island) -> float:
    """By Marsaglia's (2003) xorshift."""
    bits = island.state[0]
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    bits ^= bits << np.uint64(17)
    island.state[0] = bits
    return float(bits >> np.uint64(11)) / 2**53


@kernel
def _below(island: Island, count: int) -> int:
    return int(_uniform(island) * count)


@kernel
def _append(program: Floats, operation: int, constant: float, is_relative: bool) -> None:
    """A program that grows too long is marked by its size alone."""
    size = int(program[OPERATION, -1])
    if size < LONGEST:
        program[OPERATION, size], program[CONSTANT, size] = operation, constant
        program[RELATIVE, size] = is_relative
    program[OPERATION, -1] += 1


@kernel
def _extend(program: Floats, source: Floats, first: int, last: int) -> None:
    for k in range(first, last):
        _append(program, int(source[OPERATION, k]), source[CONSTANT, k], source[RELATIVE, k] > 0)


@kernel
def _append_constant(island: Island, program: Floats, operation: int) -> None:
    size = math.exp(2.8 * _uniform(island) - 1.4)
    if operation == POWER:
        _append(program, operation, 5 * _uniform(island) - 2, False)
    else:
        _append(program, operation, size if _uniform(island) < 0.6 else -size, True)


@kernel
def _append_input(island: Island, program: Floats) -> None:
    _append(program, INPUT + _below(island, island.inputs), 0.0, False)


@by_tag({}, inline=False)
def _wrap(island: Island, program: Floats) -> None:
    """Apply a random operation to the tree that ends the program."""
    operation = island.operations[_below(island, len(island.operations))]
    if operation >= POWER:
        _append_constant(island, program, operation)
        return
    if operation < SQUARE:
        _append_input(island, program)
    # Only products and powers mean the same in any units.
    needs_units = operation <= ADD + 1 or (operation >= EXP and operation != LOG)
    if _uniform(island) < (0.75 if needs_units else 0.25):
        _append_constant(island, program, SCALE if needs_units else SHIFT)
    _append(program, operation, 0.0, False)


@by_tag({}, inline=False)
def _append_tree(island: Island, program: Floats, donor: Floats) -> None:
    """A subtree of the donor, or a small random tree."""
    size = int(donor[OPERATION, -1])
    if size and _uniform(island) < 0.35:
        find_subtrees(donor, island.starts)
        root = _below(island, size)
        root -= donor[OPERATION, root] == TERM
        _extend(program, donor, island.starts[root], root + 1)
        return
    _append_input(island, program)
    for _ in range(_below(island, 3)):
        _wrap(island, program)


@kernel
def _join(island: Island, program: Floats) -> None:
    """Join the last two trees by an operation of two operands, if there is one."""
    for _ in range(64):
        operation = island.operations[_below(island, len(island.operations))]
        if operation < SQUARE:
            if operation <= ADD + 1 and _uniform(island) < 0.7:
                _append_constant(island, program, SCALE)
            _append(program, operation, 0.0, False)
            return
    program[OPERATION, -1] = LONGEST + 1


@kernel
def _merge_terms(parent: Floats, first: int, last: int, program: Floats, is_whole: bool) -> None:
    """Append the terms between these nodes as one tree: with the intercept, if they are all."""
    start, scale = first, 0.0
    for k in range(first, last):
        if parent[OPERATION, k] == TERM:
            _extend(program, parent, start, k)
            if start > first:
                _append(program, SCALE, parent[CONSTANT, k] / scale, False)
                _append(program, ADD, 0.0, False)
            start, scale = k + 1, scale if start > first else parent[CONSTANT, k]
    if is_whole:
        _append(program, SHIFT, parent[CONSTANT, -1] / scale, False)


@kernel
def _vary(island: Island, parent: Floats, donor: Floats, child: Floats) -> None:
    """Make the child of the parent by one mutation, or by crossover with the donor."""
    size, choice, starts = int(parent[OPERATION, -1]), _uniform(island), island.starts
    find_subtrees(parent, starts)
    root = _below(island, size)
    root -= size > 0 and parent[OPERATION, root] == TERM
    first, last = starts[root], root + 1
    middle = starts[root - 1] if size and parent[OPERATION, root] < SQUARE else first
    child[OPERATION, -1], child[CONSTANT, -1] = 0, parent[CONSTANT, -1]
    if choice < 0.12 or size == 0:  # A new term.
        _extend(child, parent, 0, size)
        _append_tree(island, child, donor)
        _append(child, TERM, 0.0, False)
        return
    if choice < 0.17:  # One term less.
        while parent[OPERATION, last] != TERM:
            last += 1
        _extend(child, parent, 0, starts[last])
        _extend(child, parent, last + 1, size)
        return
    if choice < 0.27:  # The whole sum becomes an operand.
        _merge_terms(parent, 0, size, child, _uniform(island) < 0.5)
        first, last = 0, size - 1
    else:
        _extend(child, parent, 0, first)
    _rewrite(island, parent, donor, child, choice, (first, middle, last))
    _extend(child, parent, last, size)


@spliced
def _rewrite(
    island: Island,
    parent: Floats,
    donor: Floats,
    child: Floats,
    choice: float,
    subtree: tuple[int, int, int],
) -> None:
    """Append what replaces a subtree, whose right operand begins at its middle."""
    first, middle, last = subtree
    is_leaf, is_merged = last == first + 1, choice < 0.27
    if is_merged or choice < 0.65:
        is_joined, is_right = _uniform(island) < 0.5, not is_merged and _uniform(island) < 0.3
        for turn in range(2):
            if turn == is_right:
                _extend(child, parent, first, first if is_merged else last)
            elif is_joined:
                _append_tree(island, child, donor)
        if is_joined:
            _join(island, child)
        else:
            _wrap(island, child)
    elif choice < 0.78 or is_leaf:
        _append_tree(island, child, donor)
    else:  # An operand takes the node's place, alone or under another operation.
        is_left = middle > first and _uniform(island) < 0.5
        _extend(child, parent, first if is_left else middle, middle if is_left else last - 1)
        if choice > 0.92:
            _wrap(island, child)


@kernel
def _pick(island: Island, largest: int) -> int:
    """The better of two programs of at most that size, as its size × PLACES + its place."""
    best, least, found = 0, np.inf, 0
    for _ in range(200):
        size, place = _below(island, largest + 1), _below(island, PLACES)
        if island.lengths[size, place] < np.inf:
            found += 1
            if island.lengths[size, place] < least:
                best, least = size * PLACES + place, island.lengths[size, place]
            if found == 2:
                break
    return best


@kernel
def offer(island: Island, fitting: Fitting, program: Floats, is_screened: bool) -> None:
    """Fit a program, and keep it if it beats one of its size and is not one of them."""
    size, rows = int(program[OPERATION, -1]), len(fitting.target)
    lengths, worst, length = island.lengths[size], 0, np.inf
    for place in range(PLACES):
        worst = place if lengths[place] > lengths[worst] else worst
    few = _FEW_ROWS * (1 + 3 * fitting.is_binary)
    for is_last in range(0 if is_screened and rows > 2 * few else 1, 2):
        own = rows if is_last else few
        loss = fit_constants(fitting, program, own, _LAST_STEPS if is_last else _FIRST_STEPS)
        loss = max(loss / own, island.least_loss) * rows
        length = description_length(program, loss, rows, fitting.is_binary)
        if not length < lengths[worst] + (0 if is_last else 0.1 * rows):
            return
    for place in range(PLACES):
        if abs(lengths[place] - length) < _SAME:
            return
    lengths[worst] = length
    for row in range(3):
        copy(program[row], island.programs[size, worst, row])


@kernel
def evolve(island: Island, fitting: Fitting, children: int) -> None:
    """Breed so many children, one at a time. Each has one variation or more."""
    for _ in range(children):
        best, least = 0, np.inf
        for size in range(LONGEST + 1):
            for length in island.lengths[size]:
                best, least = (size, length) if length < least else (best, least)
        largest = min(best + _BEYOND_THE_BEST, LONGEST) if _uniform(island) < 0.5 else 10
        first, second = _pick(island, largest), _pick(island, largest)
        child, donor = island.child, island.programs[second // PLACES, second % PLACES]
        for row in range(3):
            copy(island.programs[first // PLACES, first % PLACES, row], child[row])
        while True:
            for row in range(3):
                copy(child[row], island.piece[row])
            _vary(island, island.piece, donor, child)
            if child[OPERATION, -1] > LONGEST or _uniform(island) < 0.6:
                break
        if child[OPERATION, -1] <= LONGEST:
            offer(island, fitting, child, True)
