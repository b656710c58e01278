"""What a format cannot hold. It is found by reading an export back, so none goes unnoticed."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from causaldsl.errors import UsageError
from causaldsl.formats.attributes import effect_of
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.legality import format_edge
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.names import listing
from causaldsl.ir.weights import Slot, restrictions_of, weight_forms
from causaldsl.language.printer import print_query

_ANCESTRAL = ("mag", "pag", "pmg")


def check_names(names: Iterable[str], pattern: str, style: str) -> None:
    """Refuse names that the format has no way to write."""
    if wrong := [name for name in names if not re.fullmatch(pattern, name)]:
        raise _spelling_error(wrong, style)


def _spelling_error(names: Iterable[str], style: str) -> UsageError:
    return UsageError(f"{style} cannot spell {listing(names)}; rename, or choose gml")


def check_links(graph: Graph, links: Collection[str], style: str) -> None:
    """Refuse edges that the format has no way to write."""
    if edge := next((edge for edge in graph.edges if edge[1] not in links), None):
        raise UsageError(f"{style} cannot hold the edge {format_edge(edge)}")


def check_meaning(graph: Graph, back: Graph, style: str) -> None:
    """Refuse an export whose graph says something else."""
    misspelt = sorted(set(graph.nodes) - set(back.nodes))
    if misspelt and not set(back.nodes) <= set(graph.nodes):
        raise _spelling_error(misspelt, style)
    if changed := set(graph.edges) ^ set(back.edges):
        raise UsageError(f"{style} cannot hold the edge {format_edge(min(changed))}")
    for role, lost in (
        ("latent", graph.latent ^ back.latent),
        ("selection nodes", graph.selection ^ back.selection),
    ):
        if lost:
            raise UsageError(
                f"{style} cannot say which variables are {role}: {listing(sorted(lost))}"
            )
    if graph.edges and (graph.kind in _ANCESTRAL) != (back.kind in _ANCESTRAL):
        raise UsageError(
            f"{style} would turn this {graph.kind} into a {back.kind}, which says something else"
        )


def losses(model: Model, back: Model) -> Iterator[str]:
    """Each part of `model` that `back` lacks, in words."""
    if model.graph.kind != back.graph.kind:
        yield f"the kind of graph (a {model.graph.kind} is read as a {back.graph.kind})"
    symbols = {(look.variable, look.symbol) for look in back.appearances}
    places = {(look.variable, look.position) for look in back.appearances}
    effects = set(map(effect_of, back.queries)) - {None}
    looks, held = model.appearances, _held_weights(model, back)
    kinds, forbidden = set(map(_levels, back.kinds)), set(back.forbidden)
    # An import names each free weight that has no label after its row; no user wrote those.
    params = {p.name for p in model.parameters if "~" not in p.name}
    lost: dict[str, Iterable[str]] = {
        "the variables": set(model.graph.nodes) - set(back.graph.nodes),
        "the kinds of": (k.variable for k in model.kinds if _levels(k) not in kinds),
        "the symbols of": (
            a.variable for a in looks if a.symbol and (a.variable, a.symbol) not in symbols
        ),
        "the positions of": (
            a.variable for a in looks if a.position and (a.variable, a.position) not in places
        ),
        "the whole equations of": _lost_mechanisms(model, back, held),
        "the params": params - {each.name for each in back.parameters},
        "the covariances": (
            f"{a}, {b}"
            for a, b in (each.pair for each in model.covariances)
            if not held.get((a, "~~", b))
        ),
        "the monotone edges": (f"{m.cause} -> {m.effect}" for m in model.monotone),
        "the events": model.time.events if model.time else (),
        "the repeated mechanisms of": model.time.repeated if model.time else (),
        "the groups": (each.name for each in model.groups),
        "the interventions": (each.name for each in model.interventions),
        "the domains": (each.name for each in model.domains),
        "the data statements on": (", ".join(sorted(s.variables)) for s in model.sources),
        "the 'missing' statements on": model.indicator_of.keys() - back.indicator_of.keys(),
        "the queries": (print_query(q) for q in model.queries if effect_of(q) not in effects),
        "the query names": model.query_named,
        "the options of": (q.name or print_query(q) for q in model.queries if q.options),
        "the tiers from": (min(each.tiers[0]) for each in set(model.tiers) - set(back.tiers)),
        "the forbidden edges": (
            f"{f.first} {f.link} {f.second}" for f in model.forbidden if f not in forbidden
        ),
    }
    for what, found in lost.items():
        if names := sorted(found):
            yield f"{what} {listing(names)}"


def _levels(kind: Kind) -> tuple[object, ...]:
    return kind.variable, "discrete" if kind.scale == "binary" else kind.scale, kind.levels


def _held_weights(model: Model, back: Model) -> dict[Slot, bool]:
    """Whether `back` has each linear weight, and leaves it as free or ties it in the same way."""
    kept, ours, theirs = weight_forms(back), restrictions_of(model), restrictions_of(back)

    def is_held(slot: Slot) -> bool:
        if slot not in kept or slot not in ours or slot not in theirs:
            return slot in kept and (slot in ours) == (slot in theirs)
        a, b = ours[slot], theirs[slot]
        return all(
            math.isclose(a.get(k, 0), b.get(k, 0), abs_tol=1e-11) for k in a.keys() | b.keys()
        )

    return {slot: is_held(slot) for slot in weight_forms(model)}


def _lost_mechanisms(model: Model, back: Model, held: Mapping[Slot, bool]) -> Iterator[str]:
    own = {slot: is_held for slot, is_held in held.items() if slot[1] != "~~" or slot[0] == slot[2]}
    linear, lost = {y for y, _, _ in own}, {slot[0] for slot, is_held in own.items() if not is_held}
    same = set(back.mechanisms)
    for each in model.mechanisms:
        if each.variable in lost or (each.variable not in linear and each not in same):
            yield each.variable
