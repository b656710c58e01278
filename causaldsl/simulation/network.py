"""The variables of one or more worlds as one network: the twin network of Balke and Pearl (1994).

A world is the model under some actions and policies. Worlds share the node of a variable wherever
its mechanism and all its ancestors are the same in them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import STRUCTURAL_KINDS
from causaldsl.graphs.reach import reachable, strong_components
from causaldsl.ir import formulas as ir
from causaldsl.ir.arrays import ArrayEvaluator, Coded, Column, DrawFunction, Numbers
from causaldsl.ir.evaluation import Mask, UndefinedError, errors_about
from causaldsl.ir.mechanisms import Equation, Linear, Mechanism, ProbabilityTable
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, shown

SET_BY_ACTION = ""
"""The `policy` of a node whose variable is set to a constant."""
_Stage: TypeAlias = tuple[str, int]
"""A variable, after this many of the rules that policies have for it."""


@dataclass(frozen=True, eq=False)
class WorldNode:
    """A variable in all the worlds that give it this mechanism and these parents.

    Its values are stored as floats, which are indices into `levels` if those include labels.
    """

    mechanism: Equation | ProbabilityTable
    policy: str | None
    """The intervention that has the mechanism, `SET_BY_ACTION`, or None for the model's own."""
    parents: Mapping[str, "WorldNode"]
    levels: tuple[ir.Value, ...]
    """The declared ones or, without those, the few values that the mechanism can give."""
    loop: list["WorldNode"] = field(default_factory=list, repr=False)
    """The nodes that are solved with it, itself too, if it is in a feedback loop."""

    @property
    def name(self) -> str:
        """The variable."""
        return self.mechanism.variable

    @property
    def stages(self) -> list["WorldNode"]:
        """The natural values that it reads, from the first on, and then itself."""
        natural = self.parents.get(self.name)
        return [*natural.stages, self] if natural else [self]

    @cached_property
    def draws(self) -> list[ir.Draw]:
        """The draws that its equation makes."""
        return [part for part in ir.parts_of(self.mechanism) if isinstance(part, ir.Draw)]

    @cached_property
    def has_labels(self) -> bool:
        """Whether some level is no number."""
        return ir.has_labels(self.levels)

    def column(self, stored: Numbers) -> Column:
        """Its stored values, as a formula reads them."""
        return Coded(stored, self.levels) if self.has_labels else stored

    def naming_errors(self) -> AbstractContextManager[None]:
        """Make its equation the subject of an `UndefinedError`."""
        policy = f" in {shown(self.policy)}" if self.policy else ""
        line = f" (line {span.line})" if (span := self.mechanism.span) else ""
        return errors_about(f"the equation of {shown(self.name)}{policy}{line}")


PastValues: TypeAlias = Callable[[], Callable[[int], Mapping[str, Numbers]]]
"""Makes a reader, which gives some variables' values for the next so many units, in long runs."""


def require_diagram(model: Model) -> None:
    """Refuse a class of graphs."""
    if model.graph.kind not in STRUCTURAL_KINDS:
        raise UsageError(f"a {model.graph.kind} stands for many models; give a DAG or an ADMG")


class WorldNetwork:
    """Makes nodes as they are asked for, parents first, and evaluates their mechanisms."""

    def __init__(self, model: Model, past: "PastValues | None" = None) -> None:
        require_diagram(model)
        self.past = past
        """For a window of a process, the values that take the place of its first equations."""
        self.model, self.evaluator = model, ArrayEvaluator.of(model)
        self.mechanisms = {each.variable: each for each in model.mechanisms}
        self._nodes: dict[object, WorldNode] = {}

    @property
    def is_certain(self) -> bool:
        """Whether these are the last steps of a process in which nothing is left to chance."""
        own = (each for each in self.model.mechanisms if each.span or not self.past)
        rules = [*own, *(rule for each in self.model.interventions for rule in each.mechanisms)]
        parts = (part for each in rules for part in ir.parts_of(each))
        return bool(self.past) and not any(isinstance(p, ir.Draw | ProbabilityTable) for p in parts)

    def fixed(self, name: str, value: ir.Value) -> WorldNode:
        """The variable, set to a value."""
        return self._node(Equation(name, ir.Constant(value)), SET_BY_ACTION, {}, value)

    def world(
        self, names: Iterable[str], actions: Mapping[str, WorldNode], policies: Sequence[str] = ()
    ) -> dict[str, WorldNode]:
        """The variables and their ancestors. Actions override policies, as later policies do.

        A rule that reads its natural value has the node that it overrides among its parents.
        """
        named = {each.name: each.mechanisms for each in self.model.interventions}
        rules: dict[str, list[tuple[Mechanism, str]]] = {}
        for policy in policies:
            for rule in named[policy]:
                rules.setdefault(rule.variable, []).append((rule, policy))

        def last(name: str) -> _Stage:
            return name, len(rules.get(name, ()))

        used: dict[_Stage, tuple[Equation | ProbabilityTable, str | None]] = {}
        inputs: dict[_Stage, list[_Stage]] = {}
        pending = [*map(last, sorted(names, reverse=True))]
        while pending:
            name, applied = stage = pending.pop()
            if stage not in used and name not in actions:
                own = self.mechanisms.get(name), None
                mechanism, source = rules[name][applied - 1] if applied else own
                used[stage] = (known := specified(name, mechanism)), source
                inputs[stage] = [(p, applied - 1) if p == name else last(p) for p in known.parents]
                pending += inputs[stage]
        try:
            if self.model.graph.kind == "cyclic":
                order = strong_components(inputs)
            else:
                order = [[stage] for stage in TopologicalSorter(inputs).static_order()]
        except CycleError as cycle:
            around = dict.fromkeys(name for name, _ in cycle.args[1])
            raise UsageError(f"the interventions make a cycle of {listing(around)}") from None
        nodes = {last(name): node for name, node in actions.items()}
        for stage, *others in order:
            if others:
                nodes |= self._loop({s: used[s] for s in sorted([stage, *others])}, inputs, nodes)
            elif stage in used:
                nodes[stage] = self._node(*used[stage], {p[0]: nodes[p] for p in inputs[stage]})
        return {stage[0]: node for stage, node in nodes.items() if stage == last(stage[0])}

    def ancestors(self, nodes: Iterable[WorldNode]) -> list[WorldNode]:
        """The nodes and their ancestors, parents first. Refuses a `<->` of unknown strength."""
        found = reachable(nodes, lambda node: node.parents.values())
        own = {node.name for node in found if node.policy is None}
        stated = {each.pair for each in self.model.covariances}
        for a, link, b in self.model.graph.edges:
            if link == "<->" and a in own and b in own and (a, b) not in stated:
                raise UsageError(
                    f"<-> does not say how {shown(a)} and {shown(b)} go together; give their "
                    "covariance, or a latent cause with an equation"
                )
        return [node for node in self._nodes.values() if node in found]

    def assign(
        self, node: WorldNode, parent: Callable[[str], Column], draw: DrawFunction
    ) -> Column:
        """The values that the node's mechanism gives, from those of its parents and its draws."""
        mechanism, declared = node.mechanism, self.model.levels_of(node.name)

        def guarded_draw(part: ir.Draw, arguments: Sequence[Numbers], live: Mask) -> Numbers:
            if part.distribution == "Categorical" and declared and isinstance(mechanism, Equation):
                branches = ir.branches_of(mechanism.formula)
                if not any(part is branch for branch in branches):
                    raise UndefinedError("computes with a Categorical, which gives its levels")
            return draw(part, arguments, live)

        needs_levels = node.has_labels or isinstance(mechanism, ProbabilityTable)
        with node.naming_errors():
            levels = node.levels if needs_levels else declared
            return self.evaluator.assign(mechanism, parent, guarded_draw, levels)

    def values(
        self, node: WorldNode, known: Mapping[WorldNode, Numbers], draw: DrawFunction
    ) -> Numbers:
        """As `assign`, from and to stored values."""
        columns = {name: parent.column(known[parent]) for name, parent in node.parents.items()}
        column = self.assign(node, columns.__getitem__, draw)
        return column.values if node.has_labels else column

    def _node(
        self,
        mechanism: Equation | ProbabilityTable,
        policy: str | None,
        parents: Mapping[str, WorldNode],
        *value: ir.Value,
    ) -> WorldNode:
        key = (mechanism.variable, policy, *parents.values(), *value)
        if key not in self._nodes:
            levels = self.model.levels_of(mechanism.variable) or _evident_levels(mechanism, parents)
            self._nodes[key] = WorldNode(mechanism, policy, parents, levels)
        return self._nodes[key]

    def _loop(
        self,
        members: Mapping[_Stage, tuple[Equation | ProbabilityTable, str | None]],
        inputs: Mapping[_Stage, Sequence[_Stage]],
        nodes: Mapping[_Stage, WorldNode],
    ) -> dict[_Stage, WorldNode]:
        """Nodes that are each other's parents. Worlds share all of them or none."""
        outer = {s: {p[0]: nodes[p] for p in inputs[s] if p not in members} for s in members}
        key = tuple((s, policy, *outer[s].values()) for s, (_, policy) in members.items())
        if (key, min(members)) not in self._nodes:
            loop: list[WorldNode] = []
            for stage, (mechanism, policy) in members.items():
                levels = self.model.levels_of(stage[0]) or _evident_levels(mechanism, outer[stage])
                loop.append(WorldNode(mechanism, policy, outer[stage], levels, loop))
                self._nodes[key, stage] = loop[-1]
            for stage, parents in outer.items():
                parents |= {p[0]: self._nodes[key, p] for p in inputs[stage] if p in members}
        return {stage: self._nodes[key, stage] for stage in members}


def specified(name: str, mechanism: Mechanism | None) -> Equation | ProbabilityTable:
    """The mechanism, if it gives values."""
    if mechanism is None:
        raise UsageError(
            f"{shown(name)} has no equation; write one, or give the graph random ones "
            "(simulate --random, or random_equations)"
        )
    if isinstance(mechanism, Linear):
        raise UsageError(f"the equation of {shown(name)} is linear(…), whose numbers are free")
    return mechanism


def _evident_levels(
    mechanism: Equation | ProbabilityTable, parents: Mapping[str, WorldNode]
) -> tuple[ir.Value, ...]:
    """The values that the mechanism can give, if its form shows them to be few; otherwise ()."""
    if isinstance(mechanism, ProbabilityTable):
        return tuple(range(len(mechanism.rows[0][1])))
    found: set[ir.Value] = set()
    is_open = False
    for branch in ir.branches_of(mechanism.formula):
        match branch:
            case ir.Constant(value):
                found.add(value)
            case ir.Draw("Bernoulli") | ir.Comparison() | ir.Logical() | ir.Not():
                found |= {0, 1}
            case ir.Draw("Categorical", probabilities):
                found.update(range(len(probabilities)))
            case ir.Variable(name) if name in parents and parents[name].levels:
                found.update(parents[name].levels)
            case _:
                is_open = True
    if is_open and ir.has_labels(found):
        raise UsageError(f"the equation of {shown(mechanism.variable)} mixes labels and numbers")
    return () if is_open else tuple(sorted(found, key=lambda v: (isinstance(v, str), v)))
