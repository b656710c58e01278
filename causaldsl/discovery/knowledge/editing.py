"""A model of background knowledge with fewer variables, or with more arrows."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from causaldsl.graphs.graph import Edge, Graph
from causaldsl.ir.model import Model, Tiers


def without_variables(model: Model | None, names: Collection[str]) -> Model | None:
    """What the model says about the other variables."""
    if model is None or (gone := frozenset(names)).isdisjoint(model.graph.nodes):
        return model
    old = model.graph
    nodes = [name for name in old.nodes if name not in gone]
    edges = [edge for edge in old.edges if gone.isdisjoint(edge[::2])]
    tiers = (tuple(tier - gone for tier in each.tiers if tier - gone) for each in model.tiers)
    return replace(
        model,
        graph=Graph(old.kind, nodes, edges, old.latent, old.selection),
        kinds=tuple(kind for kind in model.kinds if kind.variable not in gone),
        tiers=tuple(replace(each, tiers=own) for each, own in zip(model.tiers, tiers, strict=True)),
        forbidden=tuple(ban for ban in model.forbidden if gone.isdisjoint((ban.first, ban.second))),
    )


def with_required(model: Model | None, arrows: Iterable[tuple[str, str]]) -> Model | None:
    """The model with these arrows too."""
    if not (added := sorted(arrows)):
        return model
    old = model.graph if model else Graph("dag", (), ())
    nodes = dict.fromkeys([*old.nodes, *(name for arrow in added for name in arrow)])
    edges: list[Edge] = [*old.edges, *((cause, "->", effect) for cause, effect in added)]
    graph = Graph(old.kind, nodes, edges, old.latent, old.selection)
    return replace(model, graph=graph) if model else Model(graph)


def with_first_tier(model: Model | None, first: Collection[str], names: Collection[str]) -> Model:
    """The model in which nothing else among the `names` causes one of the `first`."""
    old = (model := model or Model(Graph("dag", (), ()))).graph
    graph = Graph(
        old.kind, dict.fromkeys([*old.nodes, *names]), old.edges, old.latent, old.selection
    )
    tiers = Tiers((frozenset(first), frozenset(names).difference(first)))
    return replace(model, graph=graph, tiers=(*model.tiers, tiers))
