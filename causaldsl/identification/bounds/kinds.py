"""The kinds that tables and discrete draws give their variables without a declaration."""

from collections.abc import Iterable
from dataclasses import replace

from causaldsl.identification.bounds.events import MAX_CELLS
from causaldsl.ir.formulas import Action, Constant, Draw
from causaldsl.ir.functions import DISCRETE_DISTRIBUTIONS
from causaldsl.ir.mechanisms import Equation, Mechanism
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.scales import numbered_levels


def with_drawn_kinds(model: Model, actions: Iterable[Action]) -> Model:
    """The model with those kinds declared, except where an action sets some other value."""
    drawn = {kind.variable: kind for m in model.mechanisms if (kind := _drawn_kind(m))}
    for action in actions:
        levels = drawn[action.variable].levels if action.variable in drawn else ()
        if levels and isinstance(action.value, Constant) and action.value.value not in levels:
            del drawn[action.variable]
    stated = {k.variable: k for k in model.kinds if k.levels or k.scale == "continuous"}
    kinds = {**model.kind_of, **drawn, **stated}
    return replace(model, kinds=tuple(kinds.values())) if drawn else model


def _drawn_kind(mechanism: Mechanism) -> Kind | None:
    if levels := numbered_levels(mechanism):
        return Kind(mechanism.variable, "discrete", tuple(levels))
    match mechanism:
        case Equation(name, Draw("Binomial", (Constant(int(trials)), _))) if trials < MAX_CELLS:
            return Kind(name, "discrete", tuple(range(trials + 1)))
        case Equation(name, Draw(distribution)) if distribution in DISCRETE_DISTRIBUTIONS:
            return Kind(name, "discrete")
    return None
