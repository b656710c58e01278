"""Models with `time` as pictures: unrolled on a grid, or as a diagram of feedback loops."""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import Edge, Graph, canonical
from causaldsl.graphs.reach import topological_order
from causaldsl.ir.indices import indexed, lag_of, series_of, shifted, time_of
from causaldsl.ir.model import Appearance, Model
from causaldsl.ir.signs import signs_of
from causaldsl.ir.windows import series_in, template_nodes
from causaldsl.reporting.drawing.picture import NodeLook, Picture, picture_of

_LOOPS_SHOWN, _STEPS_SEARCHED = 12, 100_000
_SIGNS = {1: "+", -1: "−", 0: ""}
_LOOP_KINDS = {1: ("R", "reinforcing"), -1: ("B", "balancing"), 0: ("L", "of unknown sign")}


def repeated(process: Model, depth: int) -> Model:
    """The steps from t − `depth`, with only the edges that repeat. It is for looking at alone."""
    graph = process.graph
    edges = [
        canonical(shifted(a, -k), link, shifted(b, -k))
        for a, link, b in graph.edges
        for k in range(depth - max(lag_of(a), lag_of(b)) + 1)
    ]
    nodes = {shifted(name, -k) for name in graph.nodes for k in range(depth - lag_of(name) + 1)}
    nodes.update(template_nodes(series_in(process), ()))
    latent = {series_of(name) for name in graph.latent}
    hidden = [name for name in nodes if series_of(name) in latent]
    assert process.time is not None
    return replace(
        process,
        graph=Graph(graph.kind, sorted(nodes), set(edges), hidden),
        time=replace(process.time, depth=depth),
    )


def on_a_grid(model: Model, direction: str) -> Model:
    """A line for each series and a column for each time, unless the model gives places."""
    if model.time is None or any(look.position for look in model.appearances):
        return model
    graph = model.graph
    at_once = [e for e in graph.edges if e[1] == "->" and time_of(e[0]) == time_of(e[2])]
    order = topological_order(Graph.diagram(graph.nodes, at_once))[::-1]
    lines = [*dict.fromkeys(series_of(name) for name in order if indexed(name))]
    times = {name: time for name in graph.nodes if (time := time_of(name)) is not None}
    if not times:
        return model
    # Each line starts a little later than the one above, so that no arrow hides behind a node.
    places: dict[str, tuple[float, float]] = {
        name: (
            time - 0.45 * lines.index(series_of(name)) / len(lines),
            lines.index(series_of(name)),
        )
        for name, time in times.items()
    }
    fixed = [name for name in order if name not in times]
    for k, name in enumerate(fixed):
        places[name] = (
            min(times.values()) - 1.2 - 0.3 * (k % 2),
            k + (len(lines) - len(fixed)) // 2 + 0.5,
        )
    symbols = {look.variable: look.symbol for look in model.appearances}
    looks = (
        Appearance(name, symbols.get(name), (2 * x, y) if direction == "right" else (-y, -x))
        for name, (x, y) in sorted(places.items())
    )
    return replace(model, appearances=tuple(looks))


def loop_picture(model: Model) -> Picture:
    """One node for each series, and on each edge its sign and its delays."""
    if not model.is_process:
        raise UsageError("a diagram of loops is for a process, whose model has the line `time t`")
    graph, signs = model.graph, signs_of(model.with_defaults())
    parts: dict[Edge, list[tuple[int, int]]] = defaultdict(list)
    for a, link, b in graph.edges:
        sign = signs.get((a, b), 0) if link == "->" else 0
        parts[canonical(series_of(a), link, series_of(b))].append((lag_of(a) + lag_of(b), sign))
    edges = [edge for edge in parts if edge[0] != edge[2]]
    arrows = {edge[::2]: _common_sign(parts[edge]) for edge in edges if edge[1] == "->"}
    loops = sorted(islice(_loops(arrows), _LOOPS_SHOWN + 1), key=lambda loop: (len(loop), loop))
    nodes = [
        *dict.fromkeys([*(n for loop in loops[::-1] for n in loop), *map(series_of, graph.nodes)])
    ]
    picture = picture_of(Model(Graph(graph.kind, nodes, edges, {*map(series_of, graph.latent)})))
    _arrange(picture, model, nodes)
    for edge in edges:
        delays = sorted(lag for lag, _ in parts[edge])
        delay = f"delay {', '.join(map(str, delays))}" if any(delays) else ""
        text = " ".join(filter(None, [_SIGNS[_common_sign(parts[edge])], delay]))
        picture.edges[edge] = picture.edges[edge]._replace(text=text)
    if lasting := [a for a, _, b in parts if a == b]:
        picture.nodes |= {name: replace(picture.nodes[name], ringed=True) for name in lasting}
        picture.key.append(NodeLook("depends on its own past", ringed=True))
    _name_loops(picture, loops, arrows)
    picture.title = f"Feedback loops among {len(nodes)} series"
    return picture


def _common_sign(parts: Sequence[tuple[int, int]]) -> int:
    signs = {sign for _, sign in parts}
    return signs.pop() if len(signs) == 1 else 0


def _loops(arrows: Mapping[tuple[str, str], int]) -> Iterator[tuple[str, ...]]:
    """The simple cycles, shortest first, each from its first node by name."""
    children = defaultdict(list)
    for a, b in sorted(arrows):
        children[a].append(b)
    paths: list[tuple[str, ...]] = [(name,) for name in children]
    for path in islice(paths, _STEPS_SEARCHED):
        for child in children.get(path[-1], ()):
            if child == path[0]:
                yield path
            elif child > path[0] and child not in path:
                paths.append((*path, child))


def _arrange(picture: Picture, model: Model, nodes: Sequence[str]) -> None:
    """Round a circle, unless the model gives places."""
    looks = {series_of(look.variable): look for look in model.appearances}
    is_placed = any(look.position for look in looks.values())
    for k, name in enumerate(nodes):
        look = looks.get(name, Appearance(name))
        place: complex | None = -cmath.rect(1, -2 * math.pi * k / len(nodes))
        if is_placed:
            place = complex(*look.position) if look.position else None
        text = series_of(look.symbol or name)
        picture.nodes[name] = replace(picture.nodes[name], text=text, position=place)


def _name_loops(
    picture: Picture, loops: Sequence[tuple[str, ...]], arrows: Mapping[tuple[str, str], int]
) -> None:
    """A loop is reinforcing if the product of its signs is positive (Sterman 2000, chapter 5)."""
    counts: dict[int, int] = defaultdict(int)
    for loop in loops[:_LOOPS_SHOWN]:
        sign = math.prod(arrows[pair] for pair in pairwise([*loop, loop[0]]))
        counts[sign] += 1
        letter, kind = _LOOP_KINDS[sign]
        picture.loops[name := f"{letter}{counts[sign]}"] = loop
        way = " → ".join(picture.nodes[each].text for each in [*loop, loop[0]])
        picture.key.append(f"{name}, {kind}: {way}")
    if loops[_LOOPS_SHOWN:]:
        picture.key.append(f"These are the {_LOOPS_SHOWN} shortest loops.")
