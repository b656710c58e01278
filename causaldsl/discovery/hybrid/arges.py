"""Adaptively restricted greedy equivalence search (Nandy, Hauser and Maathuis 2018)."""

from causaldsl.discovery.constraint.max_min import max_min_pairs
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.registry import METHODS, ScoreFunction
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.score.choice import choose_score
from causaldsl.discovery.score.descent import markov_blankets
from causaldsl.discovery.score.ges import greedy_families
from causaldsl.errors import UsageError
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.kernels.ges import TRIPLES, V_STRUCTURES


def arges(
    context: SearchContext,
    *,
    screen: str,
    test: IndependenceTestLike | None,
    alpha: float,
    depth: int | None,
    score: str | ScoreFunction | None,
    penalty: float | None,
) -> Discovery:
    """GES that adds edges only within an estimated graph, or to shield a triple that it has made.

    Without those shields the restricted search is not consistent. The conditional independence
    graph needs them on v-structures, and the skeleton on every unshielded triple.
    """
    chosen = choose_score(context, score, penalty)
    if screen == "skeleton":
        restriction = TRIPLES, max_min_pairs(context, test, alpha, depth)
    else:
        if (test, alpha, depth) != (None, METHODS["arges"].defaults["alpha"], None):
            raise UsageError("arges makes tests only with the screen skeleton; ask for that too")
        for unused in "test", "alpha", "depth":
            del context.options[unused]
        restriction = V_STRUCTURES, (blankets := markov_blankets(chosen)) | blankets.T
    return chosen.result(greedy_families(chosen, restriction))
