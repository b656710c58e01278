"""Max-min hill climbing over MAGs (Tsirlis, Lagani, Triantafillou and Tsamardinos 2018)."""

import math

import numpy as np

from causaldsl.discovery.constraint.max_min import max_min_pairs
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.continuous.admg_search import canonical_correlation, exact_bic, tabu_search
from causaldsl.discovery.continuous.admg_space import AdmgSpace, edges_of
from causaldsl.discovery.moments import moments_of, refuse_singular
from causaldsl.discovery.result import Discovery
from causaldsl.graphs.graph import Graph
from causaldsl.kernels.admg_constraints import ANCESTRAL
from causaldsl.kernels.admg_ricf import new_ricf_state


def m3hc(context: SearchContext, *, alpha: float, depth: int | None, penalty: float) -> Discovery:
    """The PAG of the linear Gaussian MAG that tabu search finds on the pairs that MMPC joins."""
    moments = moments_of(context)
    refuse_singular(context, moments)
    space = AdmgSpace(context, ANCESTRAL, max_min_pairs(context, "fisher-z", alpha, depth))
    fitter = new_ricf_state(canonical_correlation(moments), 1e-3 / moments.rows)
    edge_cost = penalty * math.log(moments.rows) / moments.rows
    empty = np.zeros((2, *moments.correlation.shape))
    random = np.random.default_rng(context.seed)
    context.monitor.begin("tabu search", 0)
    marks = tabu_search(space.round(empty, 0), fitter, edge_cost, space, random, context.monitor)
    bic = moments.rows * (exact_bic(marks, fitter, edge_cost) - exact_bic(0 * marks, fitter, 0))
    mag = Graph("mag", context.nodes, edges_of(marks, context.names))
    return context.class_result(mag, {"bic": bic})
