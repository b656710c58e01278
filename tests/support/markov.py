"""The ordinary and the nested Markov model of a binary ADMG, by brute force.

The parameters are those of Evans and Richardson (2014, 2019): one for each head and tail value.
"""

import math
import random
from functools import cache
from itertools import product

import numpy as np
from support.graphs import subsets
from support.worlds import World

from causaldsl.graphs.reach import ancestors, district, districts


def _head_and_tail(admg, nodes):
    parents = {parent for node in nodes for parent in admg.parents(node)}
    return nodes - parents, frozenset(parents)


def ordinary_tails(admg):
    """The tail of each head."""
    tails = {}
    for head in subsets(admg.nodes)[1:]:
        above = ancestors(admg, head)
        home = district(admg, [min(head)], above)
        if _head_and_tail(admg, above)[0] == head <= home:
            tails[head] = (home | _head_and_tail(admg, home)[1]) - head
    return tails


def nested_tails(admg):
    """The tail of the head of each intrinsic set."""
    tails, pending = {}, districts(admg, frozenset(admg.nodes))
    while pending:
        intrinsic = pending.pop()
        head, tail = _head_and_tail(admg, intrinsic)
        if head not in tails:
            tails[head] = tail
            pending += [d for node in head for d in districts(admg, intrinsic - {node})]
    return tails


def dimension(tails):
    return sum(2 ** len(tail) for tail in tails.values())


class OrdinaryWorld(World):
    """A random distribution that has the ADMG's independences, and obeys nothing further."""

    def __init__(self, admg):
        self.nodes, self.size = admg.nodes, dict.fromkeys(admg.nodes, 2)
        self.table = cache(self._table)
        rng, tails = random.Random(0), ordinary_tails(admg)
        above = {head: ancestors(admg, head) for head in tails}

        @cache
        def parameter(head, zeros_in_tail):
            return 0.5 ** len(head) * rng.uniform(0.98, 1.02)

        @cache
        def partition(nodes):
            heads = [head for head in tails if head <= nodes]
            last = [h for h in heads if not any(h != o and h <= above[o] for o in heads)]
            return last + partition(nodes.difference(*last)) if nodes else []

        self.joint = np.zeros([2] * len(self.nodes))
        for values in product((0, 1), repeat=len(self.nodes)):
            zeros = frozenset(n for n, value in zip(self.nodes, values, strict=True) if not value)
            for more in subsets(sorted(set(self.nodes) - zeros)):
                factors = (parameter(head, zeros & tails[head]) for head in partition(zeros | more))
                self.joint[values] += (-1) ** len(more) * math.prod(factors)

    def _table(self, variables, do, domain):
        return np.einsum(self.joint, range(len(self.nodes)), list(map(self.nodes.index, variables)))
