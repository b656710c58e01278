"""Two queries compared in a random model, by enumeration.

A restatement comes from algebra, and this shares nothing with that algebra. Two rational functions
that differ do so at almost every point, so a false restatement is all but certain to show here.
"""

import math
import random
from contextlib import suppress
from itertools import islice, product
from typing import Any

from causaldsl.errors import LimitError
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.latent_projection import latent_projection
from causaldsl.identification.leaves import in_leaves, symbols_of, variables_named
from causaldsl.identification.witnesses.enumeration import Enumerator
from causaldsl.identification.witnesses.finite_models import (
    FiniteModel,
    TabulatedEquation,
    fresh_names,
)
from causaldsl.identification.witnesses.levels import LevelChooser
from causaldsl.ir.evaluation import UndefinedError
from causaldsl.ir.formulas import Formula, Value
from causaldsl.ir.model import Model

_MOST_VARIABLES = 8
_MOST_ENTRIES = 20_000
_MOST_CELLS = 16
_VARIED_RESPONSES = 8


def differ_in_a_random_model(model: Model, first: Formula, second: Formula) -> bool:
    """Whether a model of the diagram shows that the queries differ. False if it is too large."""
    named = variables_named(model, first) | variables_named(model, second)
    if not model.graph.is_diagram or len(named) > _MOST_VARIABLES:
        return False
    symbols = sorted(symbols_of(model, first) | symbols_of(model, second))
    formulas = [in_leaves(model, query) for query in (first, second)]
    with suppress(LimitError, UndefinedError):
        chooser = LevelChooser(model, formulas[0])
        labels = {name: chooser.levels(name, spare=1).labels for name in named}
        graph = latent_projection(model.graph, frozenset(model.graph.nodes) - named)
        enumerator = Enumerator(model, _random_model(graph, labels, random.Random(0)))
        for values in islice(product(*(labels[name] for name, _ in symbols)), _MOST_CELLS):
            at = dict(zip(symbols, values, strict=True))
            with suppress(UndefinedError):
                a, b = (enumerator.query(formula, at) for formula in formulas)
                if not math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-6) and abs(a) < 1e9:
                    return True
    return False


def _random_model(
    graph: Graph, labels: dict[str, tuple[Value, ...]], rng: random.Random
) -> FiniteModel:
    """Each variable has the constant response functions, for positivity, and some random ones."""
    fresh, pairs = fresh_names(graph), [(a, b) for a, link, b in graph.edges if link == "<->"]
    confounders = {fresh(f"u{number}"): pair for number, pair in enumerate(pairs)}
    sizes = {name: len(own) for name, own in labels.items()} | dict.fromkeys(confounders, 2)

    def table(shape: list[int], levels: range) -> Any:
        return [table(shape[1:], levels) for _ in range(shape[0])] if shape else rng.choice(levels)

    equations = {}
    for name in graph.nodes:
        parents = [*graph.parents(name), *(u for u, pair in confounders.items() if name in pair)]
        shape, own, levels = [sizes[p] for p in parents], fresh(f"noise_{name}"), sizes[name]
        sizes[own] = levels + _VARIED_RESPONSES
        if sizes[own] * math.prod(shape) * 2 ** len(confounders) > _MOST_ENTRIES:
            raise LimitError("the model is too large to enumerate quickly")
        values = [table(shape, range(level, level + 1)) for level in range(levels)]
        values += [table(shape, range(levels)) for _ in range(_VARIED_RESPONSES)]
        equations[name] = TabulatedEquation(labels[name], (own, *parents), values)
    weights = {u: [1 + rng.random() for _ in range(sizes[u])] for u in sizes if u not in labels}
    return FiniteModel({u: tuple(w / sum(ws) for w in ws) for u, ws in weights.items()}, equations)
