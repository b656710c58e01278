"""The model: everything that one .scm file says."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from causaldsl.display import Drawable
from causaldsl.errors import Diagnostic
from causaldsl.graphs.cpdag import close_pdag
from causaldsl.graphs.graph import PATTERN_KINDS, Edge, Graph, Nodes
from causaldsl.ir.formulas import (
    Action,
    Comparison,
    Formula,
    Node,
    Value,
    Variable,
    branches_of,
    has_labels,
    parts_of,
    variables_in,
)
from causaldsl.ir.indices import names_at, series_of
from causaldsl.ir.mechanisms import Intervention, Mechanism, Monotone, NoiseCovariance, Parameter
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Quantity, Query, QueryName
from causaldsl.ir.sources import Domain, Missingness, Source


@dataclass(frozen=True)
class Kind(Node):
    """A variable's declared kind. `levels` is empty where they are not known, or not finite."""

    variable: str
    scale: Literal["binary", "discrete", "ordinal", "continuous"]
    levels: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Appearance(Node):
    """`show variable as "symbol" at (x, y)`."""

    variable: str
    symbol: str | None = None
    position: tuple[float, float] | None = None


@dataclass(frozen=True)
class Group(Node):
    """`group name {members}`: variables that may cause and confound each other in any way."""

    name: str
    members: Nodes


@dataclass(frozen=True)
class Tiers(Node):
    """`tiers a, b < c`: nothing causes a variable of an earlier tier."""

    tiers: tuple[Nodes, ...]


@dataclass(frozen=True)
class Forbidden(Node):
    """`forbid a -> b` (no direct cause), or `forbid a -- b` (not adjacent; the pair is sorted)."""

    first: str
    link: Literal["->", "--"]
    second: str


@dataclass(frozen=True)
class Time:
    """`time t in 1..3`, or `time t` for a stationary process.

    Attributes:
        waves: The waves, which the model has spelt out. None for a process.
        events: The series that stay 1 once they are, and end all measurement.
        repeated: The series that have the same mechanism at every wave.
        starts: The equations, such as that of `stock[0]`, from which a process is simulated.
        depth: Set in a window of a process, which is an ordinary model of the steps from t − depth.
    """

    waves: range | None = None
    events: Nodes = frozenset()
    repeated: Nodes = frozenset()
    starts: tuple[Mechanism, ...] = ()
    depth: int | None = None


@dataclass(frozen=True)
class Loops:
    """The cyclic `graph` for which an acyclic model stands, also when `acted` are set."""

    graph: Graph
    acted: Nodes


@dataclass(frozen=True, eq=False, repr=False)
class Model(Drawable):
    """A checked model. Equality ignores the order of statements, and where they were written.

    Attributes:
        graph: Every variable and edge, also those that equations and covariances imply.
        kinds: The declared kinds and levels of variables.
        appearances: The symbols and positions that `show` gives.
        mechanisms: The equations and probability tables.
        parameters: The params: free, fixed, or defined by others.
        covariances: The stated covariances between the equations' normal noises.
        monotone: The effects that are assumed monotone.
        interventions: The named interventions.
        domains: The other populations.
        sources: The `data` statements.
        missing: The variables that have gaps, each with its indicator.
        queries: The `query` statements.
        tiers: The orders in time that discovery must respect.
        forbidden: The edges that discovery must leave out.
        groups: The groups. `graph` has the inner edges that `ir.groups` gives them.
        time: Its waves, or that it is a process. The graph of a process has each repeated edge
            once, into `[t]`.
        loops: Set in the acyclic model to which `ir.loops` lowers a cyclic one.
        warnings: What was legal but doubtful in the text.
        path: The file that the model was read from, if any.
        stability: The shares of resamples that comments on edges give. Only drawings use them.
    """

    graph: Graph
    kinds: tuple[Kind, ...] = ()
    appearances: tuple[Appearance, ...] = ()
    mechanisms: tuple[Mechanism, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    covariances: tuple[NoiseCovariance, ...] = ()
    monotone: tuple[Monotone, ...] = ()
    interventions: tuple[Intervention, ...] = ()
    domains: tuple[Domain, ...] = ()
    sources: tuple[Source, ...] = ()
    queries: tuple[Query, ...] = ()
    tiers: tuple[Tiers, ...] = ()
    forbidden: tuple[Forbidden, ...] = ()
    missing: tuple[Missingness, ...] = ()
    groups: tuple[Group, ...] = field(default=(), kw_only=True)
    time: Time | None = field(default=None, kw_only=True)
    loops: Loops | None = field(default=None, kw_only=True)
    warnings: tuple[Diagnostic, ...] = field(default=(), compare=False)
    path: Path | None = field(default=None, compare=False)
    stability: tuple[tuple[Edge, float], ...] = field(default=(), compare=False)

    @property
    def is_process(self) -> bool:
        """Whether it is stationary, with an endless past. Then its graph only stands for more."""
        return self.time is not None and self.time.waves is None and self.time.depth is None

    def is_event(self, name: str) -> bool:
        """Whether the variable is a wave of a series that `event` names."""
        return self.time is not None and series_of(name) in self.time.events

    @cached_property
    def kind_of(self) -> Mapping[str, Kind]:
        """The kinds that are declared, by variable."""
        return {kind.variable: kind for kind in self.kinds}

    @cached_property
    def group_of(self) -> Mapping[str, Group]:
        """The group of each variable that is in one."""
        return {member: group for group in self.groups for member in group.members}

    def members_of(self, names: Iterable[str]) -> Nodes:
        """The variables that these names stand for: a group's members, a series' waves."""
        members = {group.name: group.members for group in self.groups}
        if self.time:
            names = [each for name in names for each in self._times_of(name)]
        return frozenset[str]().union(*(members.get(name, [name]) for name in names))

    def _times_of(self, name: str) -> list[str]:
        return [name] if name in self.graph else names_at(name, self.graph.nodes)

    def levels_of(self, name: str) -> tuple[Value, ...]:
        """The variable's declared levels; () if it declares none."""
        return self.kind_of[name].levels if name in self.kind_of else ()

    @cached_property
    def parameter_values(self) -> Mapping[str, float | None]:
        """The value of each param; None for a free one."""
        return {each.name: each.value for each in self.parameters}

    @cached_property
    def query_named(self) -> Mapping[str, Query]:
        """The queries that have a name."""
        return {query.name: query for query in self.queries if query.name is not None}

    @cached_property
    def data(self) -> tuple[Source, ...]:
        """The declared data or, with none, the joint of what is observed in selected rows."""
        return self.sources or (Source(frozenset(self.graph.observed), self.graph.selection),)

    @cached_property
    def indicator_of(self) -> Mapping[str, str]:
        """The indicator of each variable that `missing` names. `data` show it where that is 1."""
        return {each.variable: each.indicator for each in self.missing}

    @cached_property
    def indicators(self) -> Nodes:
        """The variables that say where others are recorded."""
        return frozenset(self.indicator_of.values())

    def as_diagram(self) -> "Model":
        """The model with its one DAG for a graph, if it is a CPDAG or PDAG with just one member.

        That is so if Meek's rules direct every edge. Any other model is returned as it is. A MAG,
        PAG or PMG never comes to one diagram, since its members can differ in their hidden causes.
        """
        if self.graph.kind not in PATTERN_KINDS or self.is_process:
            return self
        closed = close_pdag(self.graph)
        if any(link != "->" for _, link, _ in closed.edges):
            return self
        return replace(self, graph=Graph.diagram(self.graph.nodes, closed.edges))

    def with_defaults(self) -> "Model":
        """The model to simulate: each free param that has a default is fixed at it."""
        valued = (p if p.default is None else Parameter(p.name, p.default) for p in self.parameters)
        return replace(self, parameters=tuple(valued))

    @cached_property
    def recorded(self) -> Nodes:
        """The variables that some source of data measures, conditions on or sets."""
        return frozenset[str]().union(*(s.variables | s.given | s.do for s in self.data))

    def policy(self, names: Collection[str]) -> dict[str, Mechanism]:
        """The mechanisms that the named interventions put in, by variable."""
        chosen = (each for each in self.interventions if each.name in names)
        return {mechanism.variable: mechanism for each in chosen for mechanism in each.mechanisms}

    def to_scm(self) -> str:
        """The model as .scm text, which `parse` reads back unchanged."""
        return self.render("scm")

    def to_dict(self) -> dict[str, object]:
        """The graph, the warnings and the whole model's text as JSON data."""
        return {
            "graph": self.graph.to_dict(),
            "scm": self.to_scm(),
            "warnings": [warning.to_dict() for warning in self.warnings],
        }

    def _identity(self) -> tuple[object, ...]:
        parts = (getattr(self, slot.name) for slot in fields(self) if slot.compare)
        return tuple(frozenset(part) if isinstance(part, tuple) else part for part in parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<Model: {len(self.graph.nodes)} variables, {len(self.queries)} queries>"


def quantities_in(model: Model, query: Formula) -> Iterator[Quantity]:
    """Each P(…) and E[…] of the query and of the queries that it names."""
    pending, seen = [query], set()
    while pending:
        for part in parts_of(pending.pop()):
            if isinstance(part, Quantity):
                yield part
            elif isinstance(part, QueryName) and part.name not in seen:
                seen.add(part.name)
                pending.append(model.query_named[part.name].formula)


def roles_in(model: Model, query: Formula) -> tuple[Nodes, Nodes]:
    """Every variable that the query sets, in any world, and every one that it asks about."""
    treatments: set[str] = set()
    outcomes: set[str] = set()
    for quantity in quantities_in(model, query):
        assert isinstance(quantity, MeanOf | ProbabilityOf)
        asked = [quantity.formula] if isinstance(quantity, MeanOf) else quantity.events
        for formula in asked:
            outcomes.update(variables_in(formula))
        treatments.update(part.variable for part in parts_of(quantity) if isinstance(part, Action))
        for policy in model.interventions:
            if policy.name in quantity.policies:
                treatments.update(mechanism.variable for mechanism in policy.mechanisms)
    return frozenset(treatments), frozenset(outcomes)


def labelled_kinds(kind_of: Mapping[str, Kind], comparison: Comparison) -> list[Kind]:
    """The kinds of the variables with labels whose values the comparison's sides may take."""
    sides = (*branches_of(comparison.left), *branches_of(comparison.right))
    kinds = (kind_of.get(side.name) for side in sides if isinstance(side, Variable))
    return [kind for kind in kinds if kind and has_labels(kind.levels)]


def label_orders(model: Model, comparison: Comparison) -> set[tuple[Value, ...]]:
    """The distinct lists of levels among the `labelled_kinds`."""
    return {kind.levels for kind in labelled_kinds(model.kind_of, comparison)}
