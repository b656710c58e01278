"""Random graphs with loops, and simple models of them whose solutions are found by enumeration."""

import itertools
import random

import numpy as np
from support.graphs import ancestors_of, paths, subsets
from support.worlds import World

from causaldsl import Graph
from causaldsl.graphs.reach import directed_cycle


def random_cyclic(seed, size=5, density=0.25, confounding=0.08):
    rng, nodes = random.Random(seed), "abcdefghijklmnopqrstuvwxyz"[:size]
    while True:
        edges = [
            (a, "->", b) for a, b in itertools.permutations(nodes, 2) if rng.random() < density
        ]
        pairs = itertools.combinations(nodes, 2)
        edges += [(a, "<->", b) for a, b in pairs if rng.random() < confounding]
        if directed_cycle(graph := Graph("cyclic", nodes, edges)):
            return graph


def is_connected(graph, x, y, given, *, sigma):
    """By the definition: some path has no blocking node."""

    def shares_a_loop(a, b):
        return sigma and a in ancestors_of(graph, [b]) and b in ancestors_of(graph, [a])

    def blocks(before, after):
        (a, came, b), (_, link, c) = before, after
        led_to = [a] * (came == "<-") + [c] * (link == "->")
        if not led_to:
            return b not in ancestors_of(graph, given)
        return b in given and not all(shares_a_loop(b, other) for other in led_to)

    return any(not any(map(blocks, path, path[1:])) for path in paths(graph, x, y))


class SimpleWorld(World):
    """Each variable has three values, and a noise that picks one of several equations.

    The first three are constants. The others are random functions of the parents, kept only if
    every subset of the equations still has one solution.
    """

    def __init__(self, graph, seed=0):
        self.rng, self.graph = np.random.default_rng(seed), graph
        self.size = dict.fromkeys(graph.nodes, 3)
        self.pairs = [(a, b) for a, link, b in graph.edges if link == "<->"]
        self.states = dict(zip(graph.nodes, np.indices([3] * len(graph.nodes)), strict=True))
        self.holds = {v: [self.states[v] == k for k in range(3)] for v in graph.nodes}
        for node in [*graph.nodes] * 2:
            self._add_equation(node)
        self.chances = {
            v: self.rng.dirichlet([1, 1, 1, *[4] * (len(own) - 3)], [2] * len(self.pairs))
            for v, own in self.holds.items()
        }
        for k, pair in enumerate(self.pairs):
            for node in set(graph.nodes) - set(pair):
                self.chances[node] = self.chances[node].take([0, 0], k)
        self.table = self._table

    def _add_equation(self, node):
        parents = self.graph.parents(node)
        for _ in range(30):
            table = self.rng.integers(0, 3, [3] * len(parents))
            self.holds[node].append(self.states[node] == table[*map(self.states.get, parents)])
            if self._is_simple(node):
                return
            self.holds[node].pop()

    def _is_simple(self, node):
        """With the constants, this covers every subset of the equations."""
        others = [v for v in self.graph.nodes if v != node]
        solved = self.holds[node][-1].ravel()
        for other in others:
            solved = solved[..., None, :] & np.reshape(self.holds[other], (-1, solved.shape[-1]))
        return (solved.sum(axis=-1) == 1).all()

    def _table(self, variables, do, domain):
        """Given the hidden causes, a state has the chance that every equation holds in it."""
        nodes, joint = self.graph.nodes, 0
        for hidden in itertools.product([0, 1], repeat=len(self.pairs)):
            factors = (
                np.tensordot(self.chances[v][hidden], self.holds[v], 1)
                for v in nodes
                if v not in do
            )
            joint = joint + np.prod([*factors], axis=0) / 2 ** len(self.pairs)
        return np.einsum(joint, range(len(nodes)), [*map(nodes.index, variables + do)])


def linear_rows(graph, rows, seed=0, noise="exponential", low=0.3, high=0.7):
    """The weights [cause, effect] of a stable linear model, and rows at its equilibrium."""
    import pandas as pd

    rng, nodes = np.random.default_rng(seed), graph.nodes
    arrows = np.array([[(a, "->", b) in graph.edges for b in nodes] for a in nodes])
    while True:
        weights = arrows * rng.uniform(low, high, arrows.shape) * rng.choice([-1, 1], arrows.shape)
        if abs(np.linalg.eigvals(weights)).max() < 0.9:
            break
    errors = getattr(rng, noise)(size=(rows, len(nodes)))
    return weights, pd.DataFrame(
        errors @ np.linalg.inv(np.eye(len(nodes)) - weights), columns=nodes
    )


def questions(graph):
    for x, y in itertools.combinations(graph.observed, 2):
        for given in subsets([v for v in graph.observed if v not in (x, y)]):
            yield x, y, frozenset(given)
