"""The drawing of a model: what is picked out in it, and which numbers stand on its edges."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, TypeAlias, cast

from causaldsl.errors import CausalDslError, UsageError
from causaldsl.files import noted_inputs
from causaldsl.fitting.result import Fit
from causaldsl.graphs.advice import AdjustmentTest
from causaldsl.graphs.comparison import GraphComparison
from causaldsl.graphs.graph import Edge, Graph, Nodes
from causaldsl.graphs.independences import SeparationTest
from causaldsl.graphs.projection import member_of
from causaldsl.graphs.properties import check_well_formed
from causaldsl.graphs.reach import Path
from causaldsl.identification.certificates.hedge import Hedge
from causaldsl.identification.estimands.derivation import DerivationStep
from causaldsl.identification.result import Identification
from causaldsl.ir.indices import deepest_lag, shown_name
from causaldsl.ir.model import Appearance, Model, Time, roles_in
from causaldsl.ir.queries import Query
from causaldsl.ir.weights import slot_of, weights_of
from causaldsl.ir.windows import depth_of, longest_lag, window
from causaldsl.limits import current_limits
from causaldsl.reporting.drawing import emphasis
from causaldsl.reporting.drawing.geometry import Shape
from causaldsl.reporting.drawing.groups import merge_groups
from causaldsl.reporting.drawing.layout import lay_out
from causaldsl.reporting.drawing.over_time import loop_picture, on_a_grid, repeated
from causaldsl.reporting.drawing.picture import Picture, check_size, picture_of
from causaldsl.reporting.drawing.result import Drawing

Direction: TypeAlias = Literal["right", "down"]
Emphasis: TypeAlias = (
    Path | SeparationTest | AdjustmentTest | Hedge | Identification | DerivationStep
)
Numbers: TypeAlias = Mapping[tuple[str, str], float] | Iterable[tuple[str, str, float]]

_PREVIEW_NODES, _PREVIEW_EDGES = 60, 120
_LARGEST = 1e308
_PATH_MEANINGS = {
    "undecided edge": "path that may be causal or not",
    "selection": "path to selection",
    "mediator": "causal path",
    "effect of mediator": "path to an effect of a mediator",
    "effect of outcome": "path to an effect of the outcome",
    "indirect path": "open indirect path",
    "open path": "open path",
}


def diagram(
    model: Model,
    *,
    query: Query | None = None,
    highlight: Emphasis | Nodes | None = None,
    comparison: GraphComparison | None = None,
    weights: Numbers | Fit | bool | None = None,
    stability: Numbers | bool | None = None,
    direction: Direction = "right",
    key: bool = True,
    title: str | None = None,
) -> Drawing:
    """The model's diagram. `causaldsl.draw` describes the options.

    A `comparison` is overlaid, and the model's graph is then its first graph.
    """
    if model.is_process:
        options: dict[str, Any] = {"query": query, "comparison": comparison, "weights": weights}
        options |= {"stability": stability, "direction": direction, "key": key, "title": title}
        return _of_process(model, highlight, options)
    model = on_a_grid(model, direction)
    in_member = isinstance(highlight, DerivationStep) and not model.graph.is_diagram
    drawn = _member(model, direction) if in_member else model
    picture = picture_of(drawn)
    if comparison:
        emphasis.overlay(picture, *comparison.graphs, comparison.compared)
    _pick_out(picture, drawn, model.queries if query is None else [query], highlight)
    if in_member:
        picture.key.append(f"in one diagram of the {model.graph.kind.upper()}")
    _add_weights(picture, drawn, weights)
    _shade(picture, model, False if comparison and stability is None else stability)
    return _finished(picture, merge_groups(picture, drawn), direction, key=key, title=title)


def loop_diagram(model: Model, *, key: bool, title: str | None) -> Drawing:
    """A process's diagram of feedback loops."""
    picture = loop_picture(model)
    return _finished(picture, {name: name for name in picture.nodes}, "right", key=key, title=title)


def _of_process(
    model: Model, highlight: Emphasis | Nodes | None, options: dict[str, Any]
) -> Drawing:
    """Its last steps. A path or a proof needs its own window, with the <-> from the past."""
    asked = [options["query"]] if options["query"] else model.queries
    depth = max(longest_lag(model), 1, *(depth_of(model, each.formula) for each in asked))
    if options["comparison"]:
        return diagram(replace(model, time=Time(depth=depth)), **options)
    if isinstance(highlight, Identification):
        return diagram(highlight.model, highlight=highlight, **options)
    if highlight is None or isinstance(highlight, frozenset):
        depth = max(depth, deepest_lag(highlight or ()))
        return diagram(repeated(model, depth), highlight=highlight, **options)
    for steps in range(depth + current_limits().drawing_nodes // len(model.graph.nodes)):
        with suppress(UsageError):
            return diagram(window(model, steps), highlight=highlight, **options)
    return diagram(window(model, depth), highlight=highlight, **options)


def _finished(
    picture: Picture, boxes: Mapping[str, str], direction: str, *, key: bool, title: str | None
) -> Drawing:
    if not key:
        picture.key.clear()
    check_size(len(picture.nodes), len(picture.edges))
    layout = lay_out(picture, direction)
    shapes: dict[str, Shape] = dict(zip(picture.nodes, layout.shapes, strict=False))
    placed = {name: shapes[box] for name, box in sorted(boxes.items())}
    title = picture.title if title is None else str(title)
    return Drawing(title, _in_words(picture), layout, placed, noted_inputs())


def preview(model: Model | Graph) -> str | None:
    """The SVG that a notebook shows, or None where text serves better."""
    graph = model.graph if isinstance(model, Model) else model
    if not graph.edges or len(graph.nodes) > _PREVIEW_NODES or len(graph.edges) > _PREVIEW_EDGES:
        return None
    try:
        if isinstance(model, Graph):
            check_well_formed(model)
        return diagram(model if isinstance(model, Model) else Model(model)).svg
    except CausalDslError:
        return None


def as_compared(found: Model, truth: Model, comparison: GraphComparison) -> Model:
    """The comparison's first graph with its model's symbols and places, or else the truth's."""
    graph = comparison.graphs[0]
    looks = tuple(a for a in found.appearances or truth.appearances if a.variable in graph)
    return replace(found, graph=graph, appearances=looks, domains=())


def _member(model: Model, direction: Direction) -> Model:
    """The diagram of a class in which a derivation's steps hold, arranged as the class is."""
    places = diagram(model, direction=direction).positions
    member = member_of(model.graph)
    if any(link == "--" for _, link, _ in member.edges):
        raise UsageError("a graph with undirected edges from selection has no cut graph")
    symbols = {look.variable: look.symbol for look in model.appearances}
    looks = (Appearance(v, symbols.get(v), at) for v, at in places.items() if v in member)
    return Model(Graph.diagram(member.nodes, member.edges, member.latent), appearances=tuple(looks))


def _pick_out(
    picture: Picture, model: Model, asked: Sequence[Query], highlight: Emphasis | Nodes | None
) -> None:
    match highlight:
        case Identification(hedge=Hedge() as hedge) | (Hedge() as hedge):
            emphasis.mark_hedge(picture, model.graph, hedge)
        case Identification():
            adjusted = highlight.through if highlight.method == "adjustment" else None
            _pick_out(picture, model, (highlight.asked,), adjusted)
        case DerivationStep(separation=separation, rule=rule):
            if separation is None:
                raise UsageError(f"a step by '{highlight.law or rule}' needs no cut graph")
            emphasis.mark_cut(picture, separation, transport=rule == "transport")
        case SeparationTest(x=x, y=y, given=given, path=path):
            emphasis.mark_sides(picture, x, y, given, apart=path is None)
            if path:
                emphasis.mark_path(picture, path, "open path")
        case AdjustmentTest(x=x, y=y, covariates=covariates, failure=failure):
            emphasis.mark_effect(picture, x, y)
            emphasis.mark_adjusted(picture, covariates)
            if failure:
                emphasis.mark_path(picture, failure.path, _PATH_MEANINGS[failure.cause])
        case _:
            _mark_queries(picture, model, asked)
            if isinstance(highlight, Path):
                emphasis.mark_path(picture, highlight, "path")
            elif highlight is not None:
                emphasis.mark_adjusted(picture, highlight)


def _mark_queries(picture: Picture, model: Model, asked: Sequence[Query]) -> None:
    roles = {roles_in(model, query.formula) for query in asked}
    if len(roles) == 1:
        x, y = (names.intersection(model.graph.nodes) for names in roles.pop())
        emphasis.mark_effect(picture, x, y - x)


def _add_weights(picture: Picture, model: Model, weights: Numbers | Fit | bool | None) -> None:
    if isinstance(weights, Fit):
        values = {each.name: each.value for each in weights.parameters}
        names = {(a, k, b): f"{shown_name(a)} {k} {shown_name(b)}" for a, k, b in picture.edges}
        emphasis.mark_weights(picture, {e: values[n] for e, n in names.items() if n in values})
    elif weights is True:
        emphasis.mark_weights(picture, _coefficients(model))
    elif weights is not None and not isinstance(weights, bool):
        emphasis.mark_weights(picture, _by_edge(picture, weights, "weights"))


def _shade(picture: Picture, model: Model, stability: Numbers | bool | None) -> None:
    if stability is True and not model.stability:
        raise UsageError("this graph has no stability; discover it with bootstrap")
    if stability is None or stability is True:
        emphasis.mark_stability(picture, {e: s for e, s in model.stability if e in picture.edges})
    elif stability is not False:
        shares = _by_edge(picture, stability, "stability")
        if not all(0 <= share <= 1 for share in shares.values()):
            raise UsageError("stability is a share of resamples, from 0 to 1")
        emphasis.mark_stability(picture, shares)


def _coefficients(model: Model) -> dict[Edge, float | str]:
    weights = weights_of(model)
    stated = {e: weights.get(slot_of(e)) for e in model.graph.edges if e[1] in ("->", "<->")}
    known = {edge: weight for edge, weight in stated.items() if weight is not None}
    if not known:
        raise UsageError("no linear equation of this model gives an edge a weight")
    return known


def _by_edge(picture: Picture, numbers: Numbers, role: str) -> dict[Edge, float]:
    """A pair means its arrow if it has one, in that direction, and otherwise its other edge."""
    edges = {(edge[2], edge[0]): edge for edge in picture.edges if edge[1] != "->"}
    edges |= {edge[::2]: edge for edge in sorted(picture.edges, key=lambda e: e[1] == "->")}
    try:
        pairs = (
            numbers.items()
            if isinstance(numbers, Mapping)
            else (((a, b), n) for a, b, n in numbers)
        )
        rows = [(str(a), str(b), number) for (a, b), number in pairs]
    except (TypeError, ValueError):
        raise UsageError(f"{role} takes (from, to, number) rows, or a number by pair") from None
    found: dict[Edge, float] = {}
    for a, b, number in rows:
        if (a, b) not in edges:
            raise UsageError(f"in {role}: the graph has no edge from '{a}' to '{b}'")
        if not (isinstance(number, Real) and abs(cast(float, number)) < _LARGEST):
            raise UsageError(f"in {role}: '{a}' and '{b}' have {number!r}, which is no number")
        if found.setdefault(edges[a, b], float(number)) != number:
            raise UsageError(f"in {role}: the edge between '{a}' and '{b}' has two numbers")
    return found


def _in_words(picture: Picture) -> str:
    text = {name: node.text for name, node in picture.nodes.items()}
    text |= {square: f"difference in {text[square]}" for square in picture.squares.values()}
    edges = [
        f"{text[a]} {link} {text[b]}" + (f" ({line.text})" if line.text else "")
        for (a, link, b), line in picture.edges.items()
        if not line.cut
    ]
    return f"Edges: {'; '.join(edges) or 'none'}."
