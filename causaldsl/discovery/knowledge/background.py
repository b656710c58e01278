"""Background knowledge on numbered variables: required arrows, forbidden edges and tiers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from causaldsl.discovery.pairs import Pair
from causaldsl.errors import UsageError, unknown
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.legality import find_flaw, format_edge
from causaldsl.ir.model import Model
from causaldsl.kernels.arrays import Flags, Indices


def check_knowledge(model: Model, names: Sequence[str], method: str, cycles: bool) -> None:
    """Refuse unknown names, and every statement that a search would have to ignore."""
    graph = model.graph
    statements = {
        "latent variables": graph.latent,
        "selection nodes": graph.selection,
        "equations or tables": model.mechanisms or model.parameters,
        "covariances": model.covariances,
        "'monotone' statements": model.monotone,
        "interventions": model.interventions,
        "domains": model.domains,
        "'data' statements": model.sources,
        "'missing' statements": model.missing,
        **{f"the edge {format_edge(edge)}": True for edge in graph.edges if edge[1] != "->"},
    }
    for statement, present in statements.items():
        if present:
            raise UsageError(
                f"{method} cannot honour {statement} in knowledge; "
                "it takes arrows, tiers, 'forbid' and the kinds of variables"
            )
    if strangers := set(graph.nodes).difference(names):
        raise UsageError(f"in the knowledge: {unknown('column', min(strangers), names)}")
    if not cycles and (flaw := find_flaw(Graph("dag", graph.nodes, graph.edges))):
        raise UsageError(f"in the knowledge: {flaw.message}")


class Knowledge:
    """What a model says about the variables `names`, which are numbered by their places there.

    The statements are about the true DAG. If `hidden_causes` is set the search is for a MAG, whose
    edges may stand for inducing paths, so `forbid` rules nothing out at first: see `forbidden.py`.
    With `cycles`, a required arrow puts its ends in no order. An object without any statement is
    false.
    """

    def __init__(
        self, model: Model | None, names: Sequence[str], hidden_causes: bool, cycles: bool = False
    ) -> None:
        self._cycles = cycles
        self.model, self.names, self.hidden_causes = model, tuple(names), hidden_causes
        self.number = {name: i for i, name in enumerate(names)}
        self.count = len(names)
        self.required: list[Pair] = []
        """The arrows that must be there."""
        self.order: dict[int, set[int]] = {}
        """Each node's direct successors in time, by tiers and required arrows.

        Nodes from `count` up each stand for the boundary between two tiers, which keeps this small
        where joining the tiers pairwise would not.
        """
        self.forbidden: set[Pair] = set()
        """Each (a, b) where a is no direct cause of b."""
        self.non_adjacent: set[Pair] = set()
        """Without hidden causes: the pairs, lower number first, that no edge may join."""
        self.non_adjacent_in_dag: set[Pair] = set()
        """With hidden causes: the same pairs, which an inducing path may still join in the MAG."""
        if model is not None:
            self._read(model)
        # Bit matrices. Bit b of row a is set if b comes after a, and if b -> a is ruled out.
        self._later = self._transitive_closure()
        self._non_parents = self._later.copy() if self.forbidden else self._later
        if not hidden_causes:
            self.rule_out(self.forbidden)
            both_ways = ((a, b) for a, b in self.forbidden if self.forbids(b, a))
            self.non_adjacent |= {(min(pair), max(pair)) for pair in both_ways}

    def _read(self, model: Model) -> None:
        number = self.number
        self.required = [(number[a], number[b]) for a, _, b in model.graph.edges]
        for a, b in () if self._cycles else self.required:
            self.order.setdefault(a, set()).add(b)
        unjoined = self.non_adjacent_in_dag if self.hidden_causes else self.non_adjacent
        for rule in model.forbidden:
            pairs = self.forbidden if rule.link == "->" else unjoined
            pairs.add((number[rule.first], number[rule.second]))
        successive = (pair for each in model.tiers for pair in pairwise(each.tiers))
        for boundary, (earlier, later) in enumerate(successive, self.count):
            self.order[boundary] = {number[name] for name in later}
            for name in earlier:
                self.order.setdefault(number[name], set()).add(boundary)

    def _transitive_closure(self) -> NDArray[np.uint8]:
        bits: dict[int, int] = {}
        later = np.zeros((self.count if self else 0, self.count // 8 + 1), np.uint8)
        for a in TopologicalSorter(self.order).static_order():
            bits[a] = 0
            for b in self.order.get(a, ()):
                bits[a] |= bits[b]
                if b < self.count:
                    bits[a] |= 1 << b
            if a < self.count:
                later[a] = np.frombuffer(bits[a].to_bytes(later.shape[1], "little"), np.uint8)
        return later

    def __bool__(self) -> bool:
        apart = self.non_adjacent or self.non_adjacent_in_dag
        return bool(self.order or self.required or self.forbidden or apart)

    def without_forbidden(self) -> "Knowledge":
        """The tiers and required arrows alone."""
        model = self.model and replace(self.model, forbidden=())
        return Knowledge(model, self.names, self.hidden_causes, self._cycles)

    def rule_out(self, arrows: Iterable[Pair]) -> None:
        """Rule out some of the `forbidden` arrows. In a MAG, that denies indirect causes too."""
        for a, b in arrows:
            self._non_parents[b, a >> 3] |= 1 << (a & 7)

    def forbids(self, a: int, b: int) -> bool:
        """Whether a -> b is ruled out in the graph that is searched for."""
        return bool(self) and bool(self._non_parents[b, a >> 3] >> (a & 7) & 1)

    def allowed_arrows(self) -> Flags:
        """`[a, b]`: whether a -> b is neither ruled out nor on a `non_adjacent` pair."""
        allowed = ~np.eye(self.count, dtype=bool)
        if self:
            allowed &= ~self._unpacked(self._non_parents).T
        for a, b in self.non_adjacent:
            allowed[a, b] = allowed[b, a] = False
        return allowed

    def precedence(self) -> Flags:
        """`[a, b]`: whether tiers and required arrows put a before b in every causal order."""
        return self._unpacked(self._later) if self else np.zeros((self.count, self.count), bool)

    def _unpacked(self, bits: NDArray[np.uint8]) -> Flags:
        return np.unpackbits(bits, axis=1, count=self.count, bitorder="little").astype(bool)

    def may_condition_on(self, centres: Indices, members: Indices) -> Flags:
        """Whether a separating set drawn from around `centres[i]` can need `members[i]`.

        Without hidden causes the centre's possible parents suffice, and with them the variables
        that are not known to come after it.
        """
        if not self:
            return np.ones(len(members), bool)
        needless = self._later if self.hidden_causes else self._non_parents
        flags: Flags = needless[centres, members >> 3] >> (members & 7) & 1 == 0
        return flags

    def fits_order(self, arrows: Iterable[Pair]) -> bool:
        """Whether the arrows and the known order together have no cycle."""
        sorter = TopologicalSorter(self.order)
        for a, b in arrows:
            sorter.add(a, b)
        try:
            sorter.prepare()
        except CycleError:
            return False
        return True

    def keeps_order(self, graph: Graph) -> bool:
        """Whether no directed path runs against the tiers, even through variables in none."""
        return not self.order or self.fits_order(self.arrows_of(graph))

    def arrows_of(self, graph: Graph) -> list[Pair]:
        """A graph's directed edges, on the variables' numbers."""
        return [(self.number[a], self.number[b]) for a, link, b in graph.edges if link == "->"]
