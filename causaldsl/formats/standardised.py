"""dagitty's path coefficients, which are standardised: every variable has mean 0 and variance 1.

A `beta` on a -> b is the coefficient of a in b's equation, and one on a <-> b the covariance of
their noises. Each noise has the variance that is left. That is the model which dagitty's
`simulateSEM` and `impliedCovarianceMatrix` build by default.
"""

import math
from collections import defaultdict
from collections.abc import Mapping

from causaldsl.formats.draft import Draft
from causaldsl.graphs.graph import LOOP_KINDS, Edge, Graph
from causaldsl.graphs.legality import format_edge
from causaldsl.graphs.reach import ancestors, directed_cycle, topological_order
from causaldsl.ir.model import Model
from causaldsl.ir.names import shown
from causaldsl.ir.weights import Slot, slot_of, weights_of
from causaldsl.language.text import START
from causaldsl.limits import current_limits

_ROUNDING = 1e-9


class _Variances:
    """The variances of a linear model's variables, taken in causal order.

    With t[v][k] the total effect on v of k's noise, and Ψ the noises' covariance matrix,
    var(v) = Σ_jk t[v][j] Ψ[j, k] t[v][k].
    """

    def __init__(self, graph: Graph, weights: Mapping[Slot, float]) -> None:
        self.graph, self.weights = graph, weights
        self.noise: dict[str, float] = {}
        self._effects: dict[str, dict[str, float]] = {}
        self._covarying: dict[str, list[tuple[str, float]]] = {}

    def explained(self, node: str) -> float:
        """var(node) less its own noise's variance. `noise` must hold those of its ancestors."""
        effects: defaultdict[str, float] = defaultdict(float)
        for parent in self.graph.parents(node):
            weight = self.weights[node, "~", parent]
            for source, effect in self._effects[parent].items():
                effects[source] += weight * effect
        variance = sum(effect * effect * self.noise[k] for k, effect in effects.items())
        effects[node] = 1.0
        self._effects[node] = effects
        self._covarying[node] = [
            (other, self.weights[_covariance(node, other)])
            for other in self.graph.linked(node, "<->")
            if other in self.noise
        ]
        return variance + 2 * sum(
            effect * covariance * effects.get(other, 0.0)
            for source, effect in effects.items()
            for other, covariance in self._covarying[source]
        )


def _covariance(a: str, b: str) -> Slot:
    return min(a, b), "~~", max(a, b)


def complete_equations(draft: Draft) -> None:
    """Add the means and the noises' variances that the draft's betas imply.

    Without every beta into a variable and its ancestors, its noise has no variance that an
    equation could state, and its betas would pass for coefficients in the data's own units.
    """
    graph = Graph.diagram(draft.nodes, draft.edges)
    betas = {slot: beta for slot, (beta, _) in draft.weights.items() if isinstance(beta, float)}
    if not betas:
        return
    if directed_cycle(graph):
        draft.drop("the betas of a graph with loops", next(iter(draft.weights.values()))[1])
        draft.weights.clear()
        return
    order = topological_order(graph)
    bare = [edge for edge in graph.edges if slot_of(edge) not in betas]
    ends = {name for a, _, b in betas for name in (a, b)}
    needed = ancestors(graph, ends) if bare else frozenset(order)
    if edge := next((edge for edge in bare if edge[0] in needed and edge[2] in needed), None):
        raise draft.text.failure(
            draft.edges[edge],
            f"dagitty's betas are standardised, so their meaning depends on {format_edge(edge)}, "
            "which has none",
            "give it a beta, or remove the others; after a chain, only the last edge gets the beta",
        )
    message = "the variables times the edges with a beta are more than {}"
    draft.text.check_limit("dagitty_beta_work", len(needed) * len(betas), START, message)
    variances = _Variances(graph, betas)
    for node in (node for node in order if node in needed):
        span, explained = draft.nodes[node], variances.explained(node)
        if not explained <= 1 + _ROUNDING:
            raise draft.text.failure(
                draft.weights[node, "~", graph.parents(node)[0]][1],
                f"dagitty's betas are standardised, but these explain {explained:.1%} of the "
                f"variance of {shown(node)}",
                "write coefficients in the variables' own units as equations in an .scm file",
            )
        variances.noise[node] = 1 - explained if explained < 1 - _ROUNDING else 0.0
        draft.weights[node, "~1", ""] = 0.0, span
        draft.weights[node, "~~", node] = float(f"{variances.noise[node]:.15g}"), span


def standardised_betas(model: Model) -> dict[Edge, float]:
    """The betas among the variables whose variances the model's numbers determine."""
    graph = model.graph
    weights = {slot: w for slot, w in weights_of(model).items() if isinstance(w, int | float)}
    stated = [edge for edge in graph.edges if slot_of(edge) in weights]
    if (
        graph.kind in LOOP_KINDS
        or len(graph.nodes) * len(stated) > current_limits().dagitty_beta_work
    ):
        return {}
    variances, sd = _Variances(graph, weights), dict[str, float]()
    for node in topological_order(graph):
        parents = graph.parents(node)
        slots = [(node, "~~", node), *((node, "~", parent) for parent in parents)]
        slots += [_covariance(node, other) for other in graph.linked(node, "<->") if other in sd]
        if all(parent in sd for parent in parents) and all(slot in weights for slot in slots):
            variance = variances.explained(node) + weights[slots[0]]
            if 0 < variance < math.inf:
                variances.noise[node], sd[node] = weights[slots[0]], math.sqrt(variance)
    betas = {}
    for edge in stated:
        a, link, b = edge
        if a in sd and b in sd:
            scale = sd[a] / sd[b] if link == "->" else 1 / (sd[a] * sd[b])
            betas[edge] = weights[slot_of(edge)] * scale
    return betas
