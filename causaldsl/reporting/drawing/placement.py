"""Where the nodes go. That depends on the graph and the texts, and never on what is picked out."""

import cmath
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, count
from typing import TypeAlias

import numpy as np

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import Edge
from causaldsl.limits import current_limits, limit_error
from causaldsl.reporting.drawing.engine import laid_out, pair, sized
from causaldsl.reporting.drawing.geometry import (
    NOTE_SIZE,
    Curve,
    arc,
    depths,
    node_size,
    samples,
    text_size,
)
from causaldsl.reporting.drawing.picture import Picture

Centres: TypeAlias = dict[str, complex]
_APART = 14


def place(picture: Picture, direction: str) -> tuple[Centres, dict[Edge, Curve]]:
    """Each node's centre and, where Graphviz has chosen those, its way round for each edge."""
    given = {name: n.position for name, n in picture.nodes.items() if n.position is not None}
    if len(given) < 2:
        return _layered(picture, direction)
    centres = _scaled(picture, given)
    return (centres if len(given) == len(picture.nodes) else _completed(picture, centres)), {}


def detours(picture: Picture, centres: Centres, edges: list[Edge]) -> dict[Edge, Curve]:
    """Curves that go round the nodes, for edges that no single arc can serve."""
    nodes = _nodes(picture, {name: f'pos="{pair(at)}"' for name, at in centres.items()})
    lines = _edges(picture, dict.fromkeys(edges, ""))
    _, curves = laid_out(["splines=true", "notranslate=true", *nodes, *lines], "nop")
    return {edges[number]: curve for number, curve in curves.items()}


def check_extent(extent: float) -> None:
    """Refuse a drawing that no page can hold: a PDF page ends at 14,400 pt, TeX at 16,383."""
    if not extent <= (most := current_limits().drawing_extent):
        raise limit_error(
            "drawing_extent",
            f"the drawing would be more than {most:,} points across; shorten long names "
            "with 'show', or spread the given positions more evenly",
        )


def _room(picture: Picture, name: str) -> complex:
    node = picture.nodes[name]
    if node.shape == "square":
        return complex(max(30, text_size((node.text,), NOTE_SIZE).real), 36)
    return node_size(node) + 2 * node.ring_gap * (1 + 1j)


def _edge_length(picture: Picture) -> float:
    """What an edge needs between two nodes, for its marks and its text."""
    texts = (text_size((line.text,), NOTE_SIZE).real for line in picture.edges.values())
    crowding = min(1.5 * max(len(picture.edges) - 6, 0), 50)
    return max(38 + crowding, 110 * bool(picture.loops), 30 + max(texts, default=0))


def _nodes(picture: Picture, attributes: Mapping[str, str]) -> list[str]:
    rooms = {name: _room(picture, name) for name in picture.nodes}
    check_extent(max(map(abs, rooms.values()), default=0))
    return ['node [label="" fixedsize=true shape=box]'] + [
        f"{number} [{sized(room)} {attributes.get(name, '')}]"
        for number, (name, room) in enumerate(rooms.items())
    ]


def _edges(picture: Picture, attributes: Mapping[Edge, str]) -> list[str]:
    number = {name: i for i, name in enumerate(picture.nodes)}
    return ["edge [dir=none headclip=false tailclip=false]"] + [
        f"{number[a]} -> {number[b]} [id={i} {rest}]"
        for i, ((a, _, b), rest) in enumerate(attributes.items())
    ]


def _layered(picture: Picture, direction: str) -> tuple[Centres, dict[Edge, Curve]]:
    """Causes before their effects. Other edges follow one causal order, so they turn no arrow."""
    order = _causal_order(picture)
    is_diagram = all(link in ("->", "<->") for _, link, _ in picture.edges)
    ranked = {name for a, k, b in picture.edges if k != "<->" and is_diagram for name in (a, b)}
    backwards = _first_effects_of_latents(picture, order)
    forward: dict[Edge, Edge] = {}
    for a, link, b in picture.edges:
        turned = link not in ("->", "o->") and order[a] > order[b]
        turned |= (a, link, b) in backwards
        forward[(b, link, a) if turned else (a, link, b)] = a, link, b
    loose = {}
    for a, link, b in forward:
        hidden = link == "<->" or picture.nodes[a].is_latent or picture.nodes[b].is_latent
        free = link == "<->" and ranked >= {a, b}
        loose[a, link, b] = "constraint=false" if free else f"weight={1 if hidden else 4}"
    effort = "nslimit=4; nslimit1=20; mclimit=0.3" if len(forward) > 150 else "mclimit=2"
    spacing = (
        f"nodesep={0.6 if len(forward) < 15 else 0.36}; ranksep={_edge_length(picture) / 72:.2f}"
    )
    settings = [f"rankdir={'LR' if direction == 'right' else 'TB'}", spacing, effort]
    centres, curves = laid_out(settings + _nodes(picture, {}) + _edges(picture, loose), "dot")
    placed = {name: centres[number] for number, name in enumerate(picture.nodes)}
    edges = list(forward.values())
    return placed, {edges[i]: _from(placed[edges[i][0]], curve) for i, curve in curves.items()}


def _first_effects_of_latents(picture: Picture, order: Mapping[str, int]) -> set[Edge]:
    """Laid out backwards, these put a hidden common cause between its effects, as by hand."""
    caused = {b for _, _, b in picture.edges}
    roots = (name for name, node in picture.nodes.items() if node.is_latent and name not in caused)
    fans = ([edge for edge in picture.edges if edge[:2] == (root, "->")] for root in roots)
    return {min(fan, key=lambda edge: order[edge[2]]) for fan in fans if 2 <= len(fan) <= 3}


def _from(start: complex, curve: Curve) -> Curve:
    return curve if abs(curve[0] - start) <= abs(curve[-1] - start) else curve[::-1]


def _causal_order(picture: Picture) -> dict[str, int]:
    sorter = TopologicalSorter[str](dict.fromkeys(picture.nodes, ()))
    for a, link, b in picture.edges:
        if link in ("->", "o->"):
            sorter.add(b, a)
    try:
        return {name: place for place, name in enumerate(sorter.static_order())}
    except CycleError:  # Two overlaid graphs may disagree.
        return {name: place for place, name in enumerate(picture.nodes)}


def _scaled(picture: Picture, given: Centres) -> Centres:
    """The given positions in the smallest unit that keeps the nodes apart."""
    joined = {frozenset(edge[::2]) for edge in picture.edges}
    rooms, length = {name: _room(picture, name) for name in given}, _edge_length(picture)
    scale = 0.0
    for a, b in combinations(given, 2):
        if not (offset := given[a] - given[b]):
            raise UsageError(f"'{a}' and '{b}' have the same position; move one of them")
        gap = length if frozenset((a, b)) in joined else _APART
        needed = (rooms[a] + rooms[b]) / 2 + gap * (1 + 1j)
        sides = ((needed.real, offset.real), (needed.imag, offset.imag))
        scale = max(scale, min(room / abs(apart) for room, apart in sides if apart))
    if len(given) < len(picture.nodes):
        # The others need room as well, between those that are given.
        span = max(abs(a - b) for a, b in combinations(given.values(), 2))
        scale = max(scale, (length + 50) * len(picture.nodes) ** 0.5 / span)
    origin = next(iter(given.values()))
    centres = {name: (position - origin) * scale for name, position in given.items()}
    for centre in centres.values():
        check_extent(abs(centre))
    return centres


def _completed(picture: Picture, centres: Centres) -> Centres:
    """Springs place the other nodes, and each then moves to the nearest spot that is free."""
    pins = {name: f'pos="{pair(at)}" pin=true' for name, at in centres.items()}
    length = f"len={(_edge_length(picture) + 50) / 72:.2f}"
    edges = _edges(picture, dict.fromkeys(picture.edges, length))
    settings = ["inputscale=72", "notranslate=true", "start=1"]
    sprung, _ = laid_out(settings + _nodes(picture, pins) + edges, "neato")
    for number, name in enumerate(picture.nodes):
        if name not in centres:
            centres[name] = _free_spot(picture, centres, name, sprung[number])
    return centres


def _free_spot(picture: Picture, centres: Centres, name: str, wanted: complex) -> complex:
    room = _room(picture, name)
    taken = np.array(list(centres.values()))
    halves = np.array([(_room(picture, other) + room) / 2 + 30 + 30j for other in centres])
    ends = [(centres[a], centres[b]) for a, _, b in picture.edges if a in centres and b in centres]
    lines = np.concatenate([taken, *(samples(arc(a, b, 0), 16) for a, b in ends[:40])])
    turns = count()
    while True:
        turn = next(turns)
        spot = np.array([wanted + cmath.rect(9 * turn**0.5, 2.4 * turn + cmath.pi / 2)])
        on_edge = depths(lines, spot, np.array([room / 2 + 10 + 10j])).any()
        if not (on_edge or depths(spot, taken, halves).any()):
            return complex(spot[0])
