"""Random equations for a graph that has none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import Graph, GraphKind
from causaldsl.ir import formulas as ir
from causaldsl.ir.mechanisms import Equation, Mechanism, ProbabilityTable
from causaldsl.ir.model import Model
from causaldsl.ir.names import shown
from causaldsl.limits import current_limits, limit_error
from causaldsl.simulation.network import require_diagram
from causaldsl.simulation.sampler import stream

_TICKS = 1_000  # Probabilities are multiples of a power of ten, so that they print exactly.


def with_random_equations(model: Model, kind: str, seed: int) -> Model:
    """The model with an equation for each variable. A latent cause replaces each `<->`."""
    require_diagram(model)
    if model.mechanisms or model.covariances or model.monotone:
        raise UsageError(
            "random equations are for a graph without equations, covariances or monotone statements"
        )
    if model.graph.kind == "cyclic" and kind != "linear":
        raise UsageError("random loops have one solution only if they are linear; use linear")
    model = replace(model, graph=_with_latents(model), warnings=())
    names = sorted(model.graph.nodes)
    parents = {name: sorted(model.graph.parents(name)) for name in names}
    if kind == "table":
        sizes = (prod(len(_levels(model, v)) for v in (name, *parents[name])) for name in names)
        if sum(sizes) > (most := current_limits().random_table_entries):
            message = f"the tables would have over {most:,} entries; use linear"
            raise limit_error("random_table_entries", message)
    made = (KINDS[kind](model, n, parents[n], stream(seed, n, "equation")) for n in names)
    return replace(model, mechanisms=tuple(made))


def _with_latents(model: Model) -> Graph:
    """The canonical DAG: each `a <-> b` becomes a new latent parent of both."""
    graph = model.graph
    taken = {*graph.nodes, *(each.name for each in model.parameters)}
    edges, added = [edge for edge in graph.edges if edge[1] == "->"], []
    for a, link, b in graph.edges:
        if link == "<->":
            name = f"u_{a}_{b}"
            while name in taken:
                name += "_"
            taken.add(name)
            added.append(name)
            edges += [(name, "->", a), (name, "->", b)]
    kind: GraphKind = "cyclic" if graph.kind == "cyclic" else "dag"
    return Graph(kind, [*graph.nodes, *added], edges, [*graph.latent, *added], graph.selection)


def _linear(
    model: Model, name: str, parents: Sequence[str], random: np.random.Generator
) -> Mechanism:
    """Σ w·parent + Normal(0, 1), or a logistic Bernoulli, with w = ±Uniform(0.5, 1)/√parents."""
    kind = model.kind_of.get(name)
    is_binary = name in model.graph.selection or (kind is not None and set(kind.levels) == {0, 1})
    if kind is not None and kind.scale != "continuous" and not is_binary:
        raise UsageError(
            f"{shown(name)} is {kind.scale}, so it needs a table, not linear equations"
        )
    # Dividing by the root of their number keeps variances from exploding down a deep graph.
    weights = random.uniform(0.5, 1, len(parents)) * random.choice([-1, 1], len(parents))
    weights = (weights / np.sqrt(max(1, len(parents)))).round(3)
    terms: list[ir.Formula] = [
        ir.Arithmetic((ir.Constant(weight), ir.Variable(parent)), ("*",))
        for weight, parent in zip(weights.tolist(), parents, strict=True)
    ]
    if is_binary:
        probability = ir.Call("logistic", (_sum(terms),)) if terms else ir.Constant(0.5)
        return Equation(name, ir.Draw("Bernoulli", (probability,)))
    return Equation(name, _sum([*terms, ir.Draw("Normal", (ir.Constant(0), ir.Constant(1)))]))


def _sum(terms: Sequence[ir.Formula]) -> ir.Formula:
    return ir.Arithmetic(tuple(terms), tuple("+" for _ in terms[1:])) if terms[1:] else terms[0]


def _levels(model: Model, name: str) -> tuple[ir.Value, ...]:
    kind = model.kind_of.get(name)
    if kind is not None and kind.scale == "continuous":
        raise UsageError(f"{shown(name)} is continuous, so it needs linear equations, not a table")
    return model.levels_of(name) or (0, 1)


def _table(
    model: Model, name: str, parents: Sequence[str], random: np.random.Generator
) -> Mechanism:
    """Each row is 0.9·Dirichlet(1, …, 1) + 0.1·uniform, so that no probability is near 0."""
    width, rows = len(_levels(model, name)), []
    ticks = _TICKS * 10 ** len(str(width - 1))
    for setting in product(*(_levels(model, parent) for parent in parents)):
        counts = (ticks * (0.9 * random.dirichlet(np.ones(width)) + 0.1 / width)).astype(int)
        counts[-1] += ticks - counts.sum()
        rows.append((setting, tuple((counts / ticks).tolist())))
    rows.sort(key=lambda row: [(isinstance(value, str), value) for value in row[0]])
    return ProbabilityTable(name, tuple(parents), tuple(rows))


KINDS: Mapping[str, Callable[[Model, str, Sequence[str], np.random.Generator], Mechanism]] = {
    "linear": _linear,
    "table": _table,
}
