"""What a diagram shows, before anything has a place."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from causaldsl.errors import printable
from causaldsl.graphs.graph import STRUCTURAL_KINDS, Edge, Graph
from causaldsl.ir.groups import outer_edges
from causaldsl.ir.model import Model
from causaldsl.limits import current_limits, limit_error
from causaldsl.reporting.colours import BLUE, INK, WHITE
from causaldsl.reporting.numbers import counted

RING = 4.0
"""The gap between a node's two rings, as Graphviz draws them."""
_LINE_LENGTH = 16

Dashes: TypeAlias = Literal["solid", "dashed", "dotted"]


class Pen(NamedTuple):
    """How a line is drawn. Widths, like all lengths here, are in points."""

    colour: str = INK
    width: float = 1.0
    dashes: Dashes = "solid"


_PARTLY_RECORDED = Pen(width=1.4, dashes="dotted")


@dataclass(frozen=True)
class NodeLook:
    """A variable, or the square of a difference between domains, whose text stands beside it."""

    text: str = ""
    shape: Literal["ellipse", "box", "square"] = "ellipse"
    pen: Pen = field(default_factory=Pen)
    fill: str = WHITE
    ringed: bool = False
    position: complex | None = None

    @property
    def is_latent(self) -> bool:
        """Whether it is drawn as unmeasured."""
        return self.pen.dashes == "dashed"

    @property
    def ring_gap(self) -> float:
        """How far a second ring lies outside the outline."""
        return RING if self.ringed else 0

    @property
    def text_colour(self) -> str:
        """The colour that can be read on the fill."""
        return WHITE if self.fill == BLUE else INK


class EdgeLook(NamedTuple):
    """How an edge is drawn. One that is cut is laid out but not shown."""

    pen: Pen = Pen()
    text: str = ""
    cut: bool = False


@dataclass
class Picture:
    """Nodes and edges with their looks, and a key of samples whose texts say what they mean."""

    title: str
    nodes: dict[str, NodeLook]
    edges: dict[Edge, EdgeLook]
    squares: Mapping[str, str] = field(default_factory=dict)
    """For each variable that differs between domains, the name of its square."""
    key: list[NodeLook | EdgeLook | str] = field(default_factory=list)
    loops: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The nodes of each feedback loop, by the name that stands among them."""


def picture_of(model: Model) -> Picture:
    """The model's graph in the field's conventions, with nothing picked out."""
    graph = model.graph
    domains: dict[str, list[str]] = {}
    for domain in sorted(model.domains, key=lambda domain: domain.name):
        for name in domain.differs:
            domains.setdefault(name, []).append(domain.name)
    check_size(len(graph.nodes) + len(domains), len(outer_edges(model)) + len(domains))
    nodes = {name: _variable(graph, name) for name in sorted(graph.nodes)}
    for look in model.appearances:
        node = nodes[look.variable]
        position = complex(*look.position) if look.position else node.position
        nodes[look.variable] = replace(node, text=look.symbol or node.text, position=position)
    for name in model.indicator_of:
        nodes[name] = replace(nodes[name], pen=_PARTLY_RECORDED)
    edges = {edge: plain_line(edge) for edge in graph.edges}
    unused = "+" * (1 + max(map(len, nodes), default=0))
    squares = {name: unused + name for name in sorted(domains)}
    for name, square in squares.items():
        nodes[square] = NodeLook(", ".join(domains[name]), "square", fill=INK)
        edges[square, "->", name] = EdgeLook()
    what = "Causal diagram" if graph.kind in STRUCTURAL_KINDS else graph.kind.upper()
    title = f"{what} of {counted(len(graph.nodes), 'variable')}"
    key: list[NodeLook | EdgeLook | str] = [
        NodeLook(f"{name} is recorded where {indicator} = 1", pen=_PARTLY_RECORDED)
        for name, indicator in sorted(model.indicator_of.items())
    ]
    return Picture(title, nodes, edges, squares, key)


def _variable(graph: Graph, name: str) -> NodeLook:
    pen = Pen(dashes="dashed" if name in graph.latent else "solid")
    return NodeLook(name, pen=pen, ringed=name in graph.selection)


def plain_line(edge: Edge) -> EdgeLook:
    """An edge's look where nothing is said about it."""
    return EdgeLook(Pen(dashes="dashed" if edge[1] == "<->" else "solid"))


def check_size(nodes: int, edges: int) -> None:
    """Refuse a graph that would take long to lay out, and could not be read."""
    limits = current_limits()
    if nodes > limits.drawing_nodes or edges > limits.drawing_edges:
        raise limit_error(
            "drawing_nodes" if nodes > limits.drawing_nodes else "drawing_edges",
            f"a drawing holds at most {limits.drawing_nodes:,} nodes and {limits.drawing_edges:,} "
            f"edges, and this one has {nodes:,} and {edges:,}; draw a part, or convert the model "
            "to dot for another tool",
        )


def lines_of(text: str, length: int = _LINE_LENGTH) -> tuple[str, ...]:
    """The text broken at its own line ends and, where it is long, between words."""
    parts = (printable(part) for part in text.splitlines())
    wrapped = (textwrap.wrap(part, length, break_long_words=False) for part in parts)
    return tuple(line for lines in wrapped for line in lines)
