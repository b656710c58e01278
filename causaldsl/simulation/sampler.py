"""Ancestral sampling of a network's nodes, one block of units after another."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.reach import districts
from causaldsl.ir.arrays import DrawFunction, Numbers
from causaldsl.ir.distributions import DISTRIBUTIONS, location_scale
from causaldsl.ir.evaluation import errors_about, not_finite_error, number_at
from causaldsl.ir.formulas import Draw, Variable, params_in
from causaldsl.ir.linear import constant_value, linear_combination
from causaldsl.ir.mechanisms import Equation
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, shown
from causaldsl.kernels.arrays import Floats
from causaldsl.simulation.loops import equilibrium
from causaldsl.simulation.network import WorldNetwork, WorldNode

_BLOCK_CELLS, _BLOCK_ROWS = 2**23, 2**16
_SINGULAR = 1e-7  # An entry of a Cholesky factor of correlations that counts as 0.


def stream(seed: int, *place: object) -> np.random.Generator:
    """The random numbers of one place in a model, which no other place consumes."""
    key = int.from_bytes(sha256(ascii((seed, *place)).encode()).digest())
    return np.random.Generator(np.random.SFC64(key))


class CorrelatedNoise(NamedTuple):
    """A normal draw whose standard noise is Σ weight · e, over independent standard normals e."""

    draw: Draw
    weights: Mapping[str, float]


class LinearEquation(NamedTuple):
    """`mean + Σ weight·parent + sd·noise`, the commonest equation, which needs no temporaries."""

    mean: float
    sd: float
    weights: list[tuple[float, WorldNode]]

    @classmethod
    def of(cls, model: Model, node: WorldNode, *, allows_no_noise: bool = False) -> Self | None:
        """The node's equation, if it is linear with one `Normal` of constant arguments."""
        if node.levels or not isinstance(node.mechanism, Equation):
            return None
        mean, terms = linear_combination(model, node.mechanism.formula)
        sds, weights = [], []
        for weight, term in terms:
            match term:
                case Variable(name) if not node.parents[name].has_labels:
                    weights.append((weight, node.parents[name]))
                case Draw("Normal", arguments):
                    centre, sd = (constant_value(model, each) for each in arguments)
                    if centre is None or sd is None or sd <= 0:
                        return None
                    mean += weight * centre
                    sds.append(weight * sd)
                case _:
                    return None
        if allows_no_noise:
            return cls(mean, math.hypot(*sds), weights)
        return cls(mean, sds[0], weights) if len(sds) == 1 else None

    def fill(
        self,
        column: Floats,
        known: Mapping[WorldNode, Numbers],
        random: np.random.Generator,
        scratch: Floats,
    ) -> None:
        """Draw into `column`. `scratch` has its shape, and is overwritten."""
        with np.errstate(all="ignore"):
            location_scale(random.standard_normal(out=column), self.mean, self.sd)
            for weight, parent in self.weights:
                column += np.multiply(known[parent], weight, out=scratch)


class AncestralSampler:
    """Draws some nodes and their ancestors, parents first.

    Each draw in the model has its own stream, so no unit depends on the sizes of the blocks or on
    the order of the nodes. A variable's nodes in different worlds start the same streams, and so
    share their noise.
    """

    def __init__(self, network: WorldNetwork, nodes: Iterable[WorldNode], seed: int) -> None:
        self._network, self._seed, self.nodes = network, seed, network.ancestors(nodes)
        self.block_rows = max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // max(1, len(self.nodes))))
        self._correlated = correlated_noises(network, self.nodes)
        sources = {name for noise in self._correlated.values() for name in noise.weights}
        self._sources = {name: stream(seed, name, "tied") for name in sources}
        self._past = network.past() if network.past else None
        self._streams: dict[tuple[WorldNode, int], np.random.Generator] = {}
        self._linear = {
            node: LinearEquation.of(network.model, node)
            for node in self.nodes
            if node.name not in self._correlated and not node.loop
        }

    def block(
        self, size: int, into: Mapping[WorldNode, Floats] | None = None
    ) -> dict[WorldNode, Numbers]:
        """Each node's values for the next `size` units, in its array in `into` if it has one."""
        into = into or {}
        shared = {name: random.standard_normal(size) for name, random in self._sources.items()}
        known: dict[WorldNode, Numbers] = {}
        scratch = np.empty(size)
        past = self._past(size) if self._past else {}
        for node in self.nodes:
            if node.name in past and node.policy is None:
                known[node] = past[node.name]
                continue
            if equation := self._linear.get(node):
                known[node] = into[node] if node in into else np.empty(size)
                equation.fill(known[node], known, self._stream(node, 0), scratch)
                if not np.isfinite(known[node]).all():
                    with node.naming_errors():
                        raise not_finite_error()
                continue
            draws = partial(self._draws, size=size, shared=shared)
            if not node.loop:
                known[node] = self._network.values(node, known, draws(node))
            elif node not in known:
                known |= equilibrium(self._network, node.loop, known, draws, size)
            if node in into:
                into[node][:] = known[node]
                known[node] = into[node]
        return known

    def _draws(self, node: WorldNode, size: int, shared: Mapping[str, Floats]) -> DrawFunction:
        """The node's draws for one block. `shared` has the sources of the correlated noises."""
        numbers = count()
        correlated = self._correlated.get(node.name) if node.policy is None else None

        def draw(part: Draw, arguments: Sequence[Numbers], _: object) -> Numbers:
            number = next(numbers)
            if correlated and correlated.draw is part:
                noise = sum(weight * shared[name] for name, weight in correlated.weights.items())
                return location_scale(noise, *arguments)
            family = DISTRIBUTIONS[part.distribution]
            return family.sample(self._stream(node, number), size, *arguments)

        return draw

    def _stream(self, node: WorldNode, number: int) -> np.random.Generator:
        if (node, number) not in self._streams:
            self._streams[node, number] = stream(self._seed, node.name, node.policy, number)
        return self._streams[node, number]


def correlated_noises(
    network: WorldNetwork, nodes: Iterable[WorldNode]
) -> dict[str, CorrelatedNoise]:
    """The noises that `covariance` statements link to those of the nodes, by variable.

    The weights are the rows of the Cholesky factor of each linked group's correlation matrix.
    """
    wanted = {node.name for node in nodes if node.policy is None}
    stated = {each.pair: each.value for each in network.model.covariances}
    names = frozenset(name for pair in stated for name in pair)
    links = Graph.diagram(names, ((a, "<->", b) for a, b in stated))
    found = {}
    for group in districts(links, names):
        if group.isdisjoint(wanted):
            continue
        members = sorted(group)
        place = {name: i for i, name in enumerate(members)}
        draws, sds = zip(*(_additive_noise(network, name) for name in members), strict=True)
        correlations = np.eye(len(members))
        for i, a in enumerate(members):
            for b in (other for other in links.linked(a, "<->") if other > a):
                with errors_about(f"the covariance of {listing([a, b])}"):
                    covariance = number_at(network.model, stated[a, b], {})
                correlations[place[b], i] = covariance / (sds[i] * sds[place[b]])
        for name, draw, row in zip(members, draws, _cholesky(correlations, members), strict=True):
            found[name] = CorrelatedNoise(draw, {members[j]: row[j] for j in np.flatnonzero(row)})
    return found


def _additive_noise(network: WorldNetwork, name: str) -> tuple[Draw, float]:
    """The normal draw that a covariance speaks of, and the signed sd with which it is added."""
    model, mechanism = network.model, network.mechanisms.get(name)
    if isinstance(mechanism, Equation):
        for weight, term in linear_combination(model, mechanism.formula).terms:
            match term:
                case Draw("Normal", (_, sd)) if added := weight * (constant_value(model, sd) or 0):
                    return term, added
        with errors_about(f"the equation of {shown(name)}"):
            for param in params_in(mechanism):  # A free one is the likelier cause.
                network.evaluator.coefficient(param)
    raise UsageError(f"a covariance needs {shown(name)} to add a normal noise with a constant sd")


def _cholesky(lower: Floats, names: Sequence[str]) -> Floats:
    """The Cholesky factor, in place, of the matrix with this lower triangle.

    Unlike LAPACK's, it allows a singular matrix, and its rounding does not depend on threads.
    """
    for j in range(len(lower)):
        used = np.flatnonzero(lower[j, :j])
        column = lower[j:, j] - (lower[j:, used] * lower[j, used]).sum(axis=1)
        if column[0] > _SINGULAR**2:
            lower[j:, j] = column / np.sqrt(column[0])
        elif abs(column).max() <= _SINGULAR:
            lower[j:, j] = 0
        else:
            raise UsageError(f"the noises of {listing(names)} cannot have all their covariances")
    return lower
