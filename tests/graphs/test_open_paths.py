"""The list of open paths, against enumeration."""

import random

import pytest
from support.graphs import ancestors_of, inner_nodes, paths, random_diagram, steps

from causaldsl.graphs.separation import Separators


@pytest.mark.parametrize("seed", range(5))
def test_the_open_paths_are_those_of_enumeration(seed):
    rng = random.Random(seed)
    for size in [0, 1, 2] * 20:
        g = random_diagram(rng, 6, 0.5, confounding=0.2)
        x, y, *rest = rng.sample(g.nodes, 6)
        above = ancestors_of(g, given := frozenset(rest[:size]))
        routes = ((path, *inner_nodes(path)) for path in paths(g, x, y))
        expected = [
            p for p, colliders, others in routes if colliders <= above and not others & given
        ]
        found = Separators(g, frozenset([x]), frozenset([y])).open_paths(given)
        found = [list(steps(path)) for path in found]
        assert sorted(found) == sorted(expected)
        assert found == sorted(found, key=len)
