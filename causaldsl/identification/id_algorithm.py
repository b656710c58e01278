"""ID and IDC (Shpitser and Pearl 2006) in Tian's form, which is a proof and needs no search."""

from collections.abc import Iterator, Sequence

from causaldsl.errors import LimitError
from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.graphs.latent_projection import Margin
from causaldsl.graphs.reach import topological_order
from causaldsl.graphs.subsets import shrink
from causaldsl.identification.calculus import Calculus, Goal
from causaldsl.identification.districts import (
    Obstacle,
    Tower,
    blocks_in_order,
    causes,
    find_obstacle,
    towers,
)
from causaldsl.identification.plans import Chain, Known, Quotient, Regrouped, chain_factors
from causaldsl.identification.textbook import adjustment
from causaldsl.identification.writer import Plan

MAX_NESTING = 100
# Node visits to spend on leaving variables out; past it the formula is right, only longer.
_PRUNING_EFFORT = 30_000
_SHORT = 3


def general_plan(calculus: Calculus, core: Goal, observed: Nodes) -> Plan:
    """A short plan for an identifiable goal in core form."""
    best = None
    for visible in _sufficient_sets(calculus, core, observed):
        plan = _Planner(calculus, Margin(calculus.graph, visible)).effect(core)
        if best is None or plan.size < best.size:
            best = plan
        if best.size <= _SHORT:
            break
    assert best is not None
    return best


def _sufficient_sets(calculus: Calculus, core: Goal, observed: Nodes) -> Iterator[Nodes]:
    """Minimal sets of variables whose joint identifies the goal: the rest need not be named."""
    graph, needed = calculus.graph, core.variables
    spare = [node for node in topological_order(graph) if node in observed and node not in needed]

    def suffices(kept: Nodes) -> bool:
        return find_obstacle(Margin(graph, kept | needed), core) is None

    trials = 1 + _PRUNING_EFFORT // len(graph.nodes)
    first = shrink(spare, suffices, trials + 2 * len(spare).bit_length())
    yield first | needed
    second = shrink(spare[::-1], suffices, trials)
    if second != first:
        yield second | needed


class _Planner:
    def __init__(self, calculus: Calculus, margin: Margin) -> None:
        self._calculus, self._margin = calculus, margin
        self._plans: dict[tuple[Goal, Tower], Plan] = {}

    def effect(self, goal: Goal) -> Plan:
        """Sum over the causes of the outcomes, and identify each Q-factor of those."""
        if short := self._shortcut(goal):
            return short
        core = self._calculus.core(goal)
        if core.given:
            joint, margin = core.outcomes | core.given, core.given
            return Quotient(core, *(self.effect(Goal(y, do=core.do)) for y in (joint, margin)))
        needed = causes(self._margin, core)
        return self._by_groups(core, [needed])

    def _by_groups(self, core: Goal, targets: Sequence[Nodes]) -> Plan:
        homes = [home for home in towers(self._margin, targets) if not isinstance(home, Obstacle)]
        if max(map(len, homes)) > MAX_NESTING:
            raise LimitError(
                f"the effect is identified, but its ratios nest over {MAX_NESTING} deep"
            )
        if len(homes) == 1:
            return self._within(core, homes[0])
        groups = [self._q_factor(home[-1]) for home in homes]
        parts = [self._within(group, home) for group, home in zip(groups, homes, strict=True)]
        group_of = {name: i for i, group in enumerate(groups) for name in group.outcomes}
        blocks = blocks_in_order(self._margin, group_of)
        if len(blocks) == len(groups):
            return Chain(core, blocks, [parts[group_of[min(block)]] for block in blocks])
        return Regrouped(core, blocks, groups, parts)

    def _within(self, goal: Goal, tower: Tower, seen: Nodes = NO_NODES) -> Plan:
        """Plan a goal that equals P(outcomes | seen) under the Q-factor of the tower's last set."""
        core = self._calculus.core(goal)
        if short := self._shortcut(core):
            return short
        needed = causes(self._margin, core)
        above = self._margin.ancestors(needed, tower[-2])
        home = NO_NODES.union(*self._margin.districts(above, meeting=needed))
        goal = Goal(core.outcomes, seen & home, self._margin.parents(home))
        if (goal, tower) not in self._plans:
            self._plans[goal, tower] = (
                self._conditional(goal, tower)
                if goal.given
                else self._marginal(goal, tower, home, above)
            )
        return self._plans[goal, tower]

    def _conditional(self, goal: Goal, tower: Tower) -> Plan:
        joint, margin = goal.outcomes | goal.given, goal.given
        return Quotient(goal, *(self._within(Goal(y, do=goal.do), tower) for y in (joint, margin)))

    def _marginal(self, goal: Goal, tower: Tower, home: Nodes, above: Nodes) -> Plan:
        """Factorise Q[home]: each factor is a conditional of the Q-factor one level up."""
        order = blocks_in_order(self._margin, {name: name in home for name in above})
        levels = zip(order, chain_factors(Goal(above), order), strict=True)
        blocks, parts, wanted = [], [], goal.outcomes
        for block, (_, earlier, _) in reversed(list(levels)):
            # A variable that no later factor depends on sums out of its own.
            if block <= home and (block := block & wanted):
                factor = Goal(block, earlier & home, goal.do)
                wanted |= self._calculus.core(factor).variables
                blocks.append(block)
                parts.append(self._within(factor, tower[:-1], earlier))
        return parts[0] if blocks == [goal.outcomes] else Chain(goal, blocks[::-1], parts[::-1])

    def _q_factor(self, variables: Nodes) -> Goal:
        return Goal(variables, do=self._margin.parents(variables))

    def _shortcut(self, goal: Goal) -> Plan | None:
        if seen := self._calculus.without_actions(goal):
            return Known(seen)
        solution = adjustment(self._calculus, self._calculus.core(goal), self._margin.visible)
        return solution.plan if solution else None
