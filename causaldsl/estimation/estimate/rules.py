"""The distribution that a named intervention gives a discrete variable."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import comb, prod

import numpy as np

from causaldsl.errors import LimitError, UsageError
from causaldsl.estimation.estimate.values import Operand, operate
from causaldsl.ir.formulas import Conditional, Draw, Node, Value, Variable, children_of
from causaldsl.ir.mechanisms import Equation, Mechanism, ProbabilityTable
from causaldsl.ir.model import Model
from causaldsl.kernels.arrays import Floats

_MOST_OUTCOMES = 1_000
Chances = dict[Operand, float]


def rule_table(
    model: Model,
    mechanism: Mechanism,
    parents: Mapping[str, Sequence[Value]],
    levels: Sequence[Value],
) -> Floats:
    """The chance of each level, with a row for each setting of the parents."""
    rows = []
    for values in product(*parents.values()):
        chances = _distribution(model, mechanism, dict(zip(parents, values, strict=True)))
        rows.append([sum(p for value, p in chances if value == level) for level in levels])
    return np.array(rows, np.float64)


def _distribution(
    model: Model, mechanism: Mechanism, at: Mapping[str, Value]
) -> list[tuple[Value, float]]:
    kind = model.kind_of.get(mechanism.variable)
    levels = kind.levels if kind else ()
    if isinstance(mechanism, ProbabilityTable):
        row = dict(mechanism.rows).get(tuple(at[parent] for parent in mechanism.parents), ())
        return list(zip(levels or range(len(row)), row, strict=False))
    if not isinstance(mechanism, Equation):
        raise UsageError(f"the intervention on '{mechanism.variable}' has free coefficients")
    chances = _chances(model, mechanism.formula, at, levels)
    return [(np.asarray(value.decoded(object)).item(), p) for value, p in chances.items()]


def _chances(model: Model, part: Node, at: Mapping[str, Value], levels: Sequence[Value]) -> Chances:
    """Each call of a distribution is an independent draw, so the children's chances multiply."""
    if isinstance(part, Variable):
        return {Operand.fixed(at[part.name], model.kind_of.get(part.name)): 1.0}
    inner = [_chances(model, child, at, levels) for child in children_of(part)]
    if prod(map(len, inner)) > _MOST_OUTCOMES:
        raise LimitError(f"a formula of the intervention has over {_MOST_OUTCOMES:,} outcomes")
    found: Chances = {}
    for choice in product(*(each.items() for each in inner)):
        for value, chance in _outcomes(model, part, [value for value, _ in choice], levels):
            found[value] = found.get(value, 0) + chance * prod(p for _, p in choice)
    return found


def _outcomes(
    model: Model, part: Node, inner: list[Operand], levels: Sequence[Value]
) -> Iterator[tuple[Operand, float]]:
    if isinstance(part, Conditional):
        yield inner[1 if inner[0].decoded() else 2], 1.0
    elif isinstance(part, Draw):
        chances = _masses(part.distribution, [float(each.decoded()) for each in inner])
        is_labelled = part.distribution == "Categorical" and len(levels) == len(chances)
        yield from ((Operand(k, tuple(levels) * is_labelled), p) for k, p in enumerate(chances))
    else:
        values, labels = operate(model, part, inner)
        yield Operand(float(values), labels), 1.0


def _masses(distribution: str, arguments: list[float]) -> list[float]:
    match distribution, arguments:
        case "Bernoulli", [p] if 0 <= p <= 1:
            return [1 - p, p]
        case "Binomial", [n, p] if 0 <= p <= 1 and n in range(_MOST_OUTCOMES):
            return [comb(int(n), k) * p**k * (1 - p) ** (n - k) for k in range(int(n) + 1)]
        case "Categorical", _ if min(arguments) >= 0 and abs(sum(arguments) - 1) < 1e-6:
            return arguments
    call = f"{distribution}({', '.join(f'{each:g}' for each in arguments)})"
    raise UsageError(f"the intervention draws from {call}, which is no law on a few levels")
