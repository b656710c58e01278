"""Max-min hill climbing (Tsamardinos, Brown and Aliferis 2006)."""

import numpy as np

from causaldsl.discovery.constraint.max_min import max_min_pairs
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.registry import ScoreFunction
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.score.choice import choose_score
from causaldsl.discovery.score.ges import knowledge_arrays, required_dag
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.kernels.hill_climbing import IDLE, PATIENCE, climb, new_climb

_STEPS_PER_CALL = 64


def mmhc(
    context: SearchContext,
    *,
    test: IndependenceTestLike | None,
    alpha: float,
    depth: int | None,
    score: str | ScoreFunction | None,
    penalty: float | None,
) -> Discovery:
    """The class of the DAG that tabu search finds on the pairs that MMPC leaves joined."""
    chosen = choose_score(context, score, penalty)
    chosen.allowed = chosen.allowed & max_min_pairs(context, test, alpha, depth)
    known = knowledge_arrays(chosen)
    dag, state = required_dag(context, known), new_climb(known, chosen.tie)
    fits = chosen.fits(2, int(np.diff(state.starts).max()) + 1)
    context.monitor.begin("tabu search", 0)
    while state.counts[IDLE] < PATIENCE and not context.monitor.must_stop():
        climb(fits, dag, known, state, 1 if chosen.is_slow else _STEPS_PER_CALL)
        chosen.raise_pending()
    tails, heads = state.tails[state.best], state.heads[state.best]
    families = np.split(tails, np.searchsorted(heads, np.arange(1, len(context.names))))
    return chosen.result([own.tolist() for own in families])
