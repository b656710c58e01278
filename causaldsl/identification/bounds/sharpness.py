"""Whether the graph and the data are those of a theorem that proves a bound sharp."""

from collections.abc import Iterable

from causaldsl.graphs.graph import NO_NODES, Graph, Nodes
from causaldsl.graphs.latent_projection import MarginalGraph
from causaldsl.graphs.reach import WalkSearch, ancestors, descendants
from causaldsl.identification.bounds.problems import BoundedTerm
from causaldsl.ir.model import Model


def is_textbook_case(
    term: BoundedTerm,
    *,
    confounded: bool = True,
    instrument: str | None = None,
    strata: Iterable[str] | None = None,
    observes: bool = True,
    experiments: bool = False,
) -> bool:
    """Whether the model is x -> y with just these features, in each stratum of its covariates.

    A covariate must cause all of x, y and the instrument, so that one stratum says nothing of
    another. `strata` lists those that the bound is taken within; a linear bound needs none.
    """
    model = term.model
    if len(term.treatments) != 1 or len(term.outcomes) != 1 or _restricts_mechanisms(model):
        return False
    (x,), (y,), graph = term.treatments, term.outcomes, model.graph
    core = {x, y} | ({instrument} if instrument else set())
    acting = ancestors(graph, graph.observed)  # A latent without measured effects links nothing.
    linked = WalkSearch(graph, core, lambda *step: step[-1] in acting).reached() - graph.latent
    covariates = linked - core
    if strata is not None and not covariates <= term.held.union(strata):
        return False
    expected = {
        x: (covariates | (core - {x, y}), term.outcomes if confounded else NO_NODES),
        y: (covariates | {x}, term.treatments if confounded else NO_NODES),
    }
    if any(parents_and_spouses(graph, v) != expected.get(v, (covariates, NO_NODES)) for v in core):
        return False
    regimes = [NO_NODES] if observes else []
    if experiments:
        regimes.append(term.treatments)
    return _has_only(model, regimes, linked)


def _restricts_mechanisms(model: Model) -> bool:
    """Whether the model restricts its mechanisms in ways that no theorem here allows for."""
    graph = model.graph
    restricted = model.mechanisms or model.monotone or graph.latent.intersection(model.kind_of)
    return bool(restricted or model.loops or graph.selection or not graph.is_diagram)


def _has_only(model: Model, regimes: list[Nodes], variables: Nodes) -> bool:
    """Whether the data are the variables' joints under these actions, and no more."""
    whole = {s.do for s in model.data if not s.given and variables <= s.variables | s.do}
    at_home = not any(source.domain for source in model.data)
    return (
        at_home
        and not model.missing
        and whole == {source.do for source in model.data} == set(regimes)
    )


def parents_and_spouses(graph: Graph, node: str) -> tuple[Nodes, Nodes]:
    """A node's parents and spouses in the latent projection, which can be too large to build."""
    margin, one = MarginalGraph(graph, frozenset(graph.nodes) - graph.latent), frozenset([node])
    above = margin.with_hidden_causes(one)
    tied = (above - one).union(*(graph.linked(each, "<->") for each in above))
    below = descendants(graph, tied & graph.latent, within=graph.latent)
    return margin.parents(one), tied.union(*map(graph.children, below)) - graph.latent - one
