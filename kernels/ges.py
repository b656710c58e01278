"""The phases of greedy equivalence search (Chickering 2002), under any score of `local_scores`.

The operators are Insert, Delete and the Turn of Hauser and Bühlmann (2012). Across a class, a
variable's possible parent sets are its compelled parents with a clique of its undirected
neighbours. A scan of the variable tries the operators from each of those sets.

The search is lazy. Each variable keeps an upper bound on what an operator at it can gain. The one
with the highest bound is scanned, until the highest is an operator found in the present class,
which is then the best of all. An operator makes the gains near it stale, as in FGES (Ramsey et al.
2017). Elsewhere it can only open or close paths, so the best gain regardless of paths stays a
bound.
"""

from typing import Any, NamedTuple

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.cpdag import (
    CHILD,
    PARENT,
    REVERSIBLE,
    CpdagKnowledge,
    LabelledDag,
    apply_operator,
    consistent_extension,
    find_region,
)
from causaldsl.kernels.jit import kernel, spliced
from causaldsl.kernels.local_scores import best_addition, change_fit, cost_of, fit_family

INSERT, DELETE, TURN = range(3)
FINISHED, PAUSED = -1, -2
UNSCREENED, V_STRUCTURES, TRIPLES = range(3)


class OperatorState(NamedTuple):
    """Each variable's best operator, and the state of the scan that looks for one."""

    gain: Floats
    """How far the operator lowers the cost."""
    bound: Floats
    """The best gain if no path or knowledge made an operator invalid."""
    is_current: Flags
    """Whether the operator was found in the present class. If not, its gain is an upper bound."""
    other: Indices
    """The other end of the operator's edge."""
    chosen: Flags
    """`[v]` flags the neighbours that the operator takes as further parents of v."""
    made: Indices
    """The number of operators applied so far."""
    paused: Indices
    """The variable being scanned, its clique's size or -1 between scans, and cliques so far."""
    given: Flags
    """The clique that is being tried, as flags. `clique` has it as positions among neighbours."""
    candidates: Flags
    clique: Indices
    parents: Indices
    tie: float
    """Gains that are closer than this differ by rounding alone."""
    max_parent_sets: int
    """The most parent sets that one variable may have across a class."""
    shields: int
    """UNSCREENED; or an edge comes only on a pair of the `screen`, or to shield such triples."""
    screen: Flags


def new_operator_state(
    count: int,
    capacity: int,
    tie: float,
    max_parent_sets: int = 2**14,
    screen: tuple[int, Flags] | None = None,
) -> OperatorState:
    """The start of a phase, in which each of `count` variables has under `capacity` parents."""
    shields, pairs = screen or (UNSCREENED, np.empty((0, 0), bool))
    return OperatorState(
        gain=np.full(count, np.inf),
        bound=np.full(count, np.inf),
        is_current=np.zeros(count, bool),
        other=np.zeros(count, np.int64),
        chosen=np.zeros((count, count), bool),
        made=np.zeros(1, np.int64),
        paused=np.array([0, -1, 0]),
        given=np.zeros(count, bool),
        candidates=np.zeros(count, bool),
        clique=np.zeros(count, np.int64),
        parents=np.empty(capacity + 1, np.int64),
        tie=tie,
        max_parent_sets=max_parent_sets,
        shields=shields,
        screen=pairs,
    )


@kernel
def run_phase(
    fits: Any,
    dag: LabelledDag,
    knowledge: CpdagKnowledge,
    operators: OperatorState,
    phase: int,
    budget: int,
) -> int:
    """Apply the best operator of one kind while any gains, trying at most `budget` parent sets.

    Returns FINISHED, or PAUSED if it can be called again; or else a variable with too many parents
    or parent sets.
    """
    variable, depth, families = operators.paused
    while budget > 0:
        if depth < 0:
            variable = _most_promising(operators)
            if variable < 0:
                return FINISHED
            if operators.is_current[variable]:
                _apply_best(dag, knowledge, operators, phase, variable)
                continue
            operators.gain[variable] = operators.bound[variable] = 0.0
            depth = families = 0
        # A scan finds the best operator over each clique of neighbours as further parents.
        budget, families = budget - 1, families + 1
        if families > operators.max_parent_sets:
            return int(variable)
        if not _try_family(fits, dag, knowledge, operators, phase, variable):
            return int(variable)
        depth = _next_clique(dag, operators, variable, depth)
        operators.is_current[variable] = depth < 0
    operators.paused[0], operators.paused[1], operators.paused[2] = variable, depth, families
    return PAUSED


@kernel
def _most_promising(operators: OperatorState) -> int:
    best, best_gain = -1, 0.0
    for v in range(len(operators.gain)):
        if operators.gain[v] > best_gain + operators.tie:
            best, best_gain = v, operators.gain[v]
    return best


@spliced
def _apply_best(
    dag: LabelledDag, knowledge: CpdagKnowledge, operators: OperatorState, phase: int, variable: int
) -> None:
    """Apply a variable's best operator, and reset the bounds that it makes stale."""
    other, count = operators.other[variable], len(operators.gain)
    neighbours = _reversible_edges(dag, variable) + _reversible_edges(dag, other)
    size = consistent_extension(dag, knowledge, variable, operators.chosen[variable], other)
    apply_operator(dag, size, variable, other)
    operators.made[0] += 1
    touched = 0
    for v in range(count):
        if dag.changed[v]:
            dag.changed[v], operators.bound[v] = False, np.inf
            touched += 1
            for j in range(dag.degree[v]):
                w = dag.neighbours[v, j]
                is_far_reaching = phase == TURN or operators.shields != UNSCREENED
                if is_far_reaching or (v in (variable, other) and dag.link[v, w] & REVERSIBLE):
                    operators.bound[w] = np.inf
    # An arrow that comes and changes no other edge makes no invalid operator valid.
    closes = phase == INSERT and touched == 2 and dag.link[variable, other] == PARENT
    closes &= neighbours == _reversible_edges(dag, variable) + _reversible_edges(dag, other)
    for v in range(count):
        operators.is_current[v] = False
        if not closes or operators.bound[v] == np.inf:
            operators.gain[v] = operators.bound[v]


@kernel
def _reversible_edges(dag: LabelledDag, variable: int) -> int:
    count = 0
    for j in range(dag.degree[variable]):
        count += dag.link[variable, dag.neighbours[variable, j]] > REVERSIBLE
    return count


@kernel
def _next_clique(dag: LabelledDag, operators: OperatorState, variable: int, depth: int) -> int:
    """Step `given` on from a clique of `depth` neighbours. Returns its size, or -1 at the end."""
    neighbours, clique = dag.neighbours[variable, : dag.degree[variable]], operators.clique
    position = clique[depth - 1] + 1 if depth else 0
    while True:
        if position < len(neighbours):
            if _extends(dag, variable, clique[:depth], neighbours[position]):
                clique[depth], operators.given[neighbours[position]] = position, True
                return depth + 1
            position += 1
        elif depth:
            depth -= 1
            operators.given[neighbours[clique[depth]]], position = False, clique[depth] + 1
        else:
            return -1


@kernel
def _extends(dag: LabelledDag, variable: int, clique: Indices, neighbour: int) -> bool:
    """Whether an undirected neighbour is adjacent to all of a clique."""
    joined = dag.link[variable, neighbour] > REVERSIBLE
    for position in clique:
        joined &= dag.link[neighbour, dag.neighbours[variable, position]] != 0
    return bool(joined)


@spliced
def _try_family(
    fits: Any,
    dag: LabelledDag,
    knowledge: CpdagKnowledge,
    operators: OperatorState,
    phase: int,
    variable: int,
) -> bool:
    """Try the operators from the parent set that `given` completes. False if it is too large."""
    given, candidates, parents = operators.given, operators.candidates, operators.parents
    _flag_candidates(dag, knowledge, operators, phase, variable)
    pruned = False
    while True:
        if phase == INSERT:
            size = _list_parents(dag, operators, variable, variable)
            if size < 0:
                return False
            fit_family(fits, 0, variable, parents, size)
            other = best_addition(fits, 0, variable, parents, size, candidates, candidates)
        else:
            other = _first(candidates)
        if other < 0:
            return True
        gain = _gain(fits, dag, operators, phase, variable, other)
        if gain == np.inf:
            return False
        operators.bound[variable] = max(operators.bound[variable], gain)
        better = gain > operators.gain[variable] + operators.tie
        if better and phase == INSERT and not pruned:
            _unflag_descendants(dag, knowledge, operators, variable)
            pruned = True
        if (
            better
            and candidates[other]
            and consistent_extension(dag, knowledge, variable, given, other)
        ):
            operators.gain[variable], operators.other[variable], better = gain, other, False
            for v in range(len(given)):
                operators.chosen[variable, v] = given[v]
        if phase == INSERT and not better:
            return True
        candidates[other] = False


@kernel
def _flag_candidates(
    dag: LabelledDag, knowledge: CpdagKnowledge, operators: OperatorState, phase: int, variable: int
) -> None:
    """Flag the candidates for an operator's other end, as far as the edges nearby tell."""
    link, allowed, candidates = (
        dag.link[variable],
        knowledge.allowed[variable],
        operators.candidates,
    )
    for v in range(len(link)):
        candidates[v] = (phase == INSERT) & allowed[v] & (link[v] == 0)
    for v in range(len(operators.screen)):
        if candidates[v] and not operators.screen[variable, v]:
            candidates[v] = _would_shield(dag, operators.shields, variable, v)
    for j in range(dag.degree[variable]):
        v = dag.neighbours[variable, j]
        is_parent = link[v] == PARENT or operators.given[v]
        if phase == DELETE:
            candidates[v] = is_parent and not knowledge.required[variable, v]
        elif phase == TURN:
            candidates[v] = allowed[v] and not is_parent
        elif link[v] != CHILD and not is_parent:  # What it adjoins descends from the variable.
            for i in range(dag.degree[v]):
                candidates[dag.neighbours[v, i]] = False


@kernel
def _would_shield(dag: LabelledDag, shields: int, a: int, b: int) -> bool:
    """The adaptive rule of Nandy, Hauser and Maathuis (2018), for a pair that is not adjacent."""
    for j in range(dag.degree[a]):
        middle = dag.neighbours[a, j]
        is_collider = dag.link[a, middle] == CHILD and dag.link[b, middle] == CHILD
        if is_collider or (shields == TRIPLES and dag.link[b, middle]):
            return True
    return False


@kernel
def _unflag_descendants(
    dag: LabelledDag, knowledge: CpdagKnowledge, operators: OperatorState, variable: int
) -> None:
    """Drop the candidates whose insertion would close a cycle."""
    for position in range(find_region(dag, knowledge, variable, operators.given, True)):
        v = dag.region[position]
        dag.inside[v] = False
        if v < len(operators.candidates):
            operators.candidates[v] = False


@kernel
def _first(flags: Flags) -> int:
    for v in range(len(flags)):
        if flags[v]:
            return v
    return -1


@spliced
def _gain(
    fits: Any, dag: LabelledDag, operators: OperatorState, phase: int, variable: int, other: int
) -> float:
    """How far an operator lowers the cost, or infinity if a parent set is too large."""
    gain, parents = 0.0, operators.parents
    for side in range(2 if phase == TURN else 1):
        child, parent = (other, variable) if side else (variable, other)
        size = _list_parents(dag, operators, child, parent)
        if size < 0:
            return np.inf
        rise = -fit_family(fits, 0, child, parents, size)
        parents[size] = parent
        change_fit(fits, 0, child, parents[: size + 1], -1)
        rise += cost_of(fits, 0, child, parents, size + 1)
        gain += rise if side or phase == DELETE else -rise
    return gain


@kernel
def _list_parents(dag: LabelledDag, operators: OperatorState, child: int, without: int) -> int:
    """List the compelled parents and `given` neighbours, and count them: -1 if too many."""
    size = 0
    for j in range(dag.degree[child]):
        v = dag.neighbours[child, j]
        link = dag.link[child, v]
        if v != without and (link == PARENT or (link > REVERSIBLE and operators.given[v])):
            operators.parents[size] = v
            size += 1
            if size == len(operators.parents) - 1:
                return -1
    return size
