"""Which variables are continuous or categories, and which levels a mechanism gives."""

from collections.abc import Container

from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.reach import strong_components
from causaldsl.ir.distributions import DISTRIBUTIONS
from causaldsl.ir.formulas import (
    Arithmetic,
    Call,
    Conditional,
    Draw,
    Formula,
    Negative,
    Power,
    Value,
    Variable,
    children_of,
)
from causaldsl.ir.functions import FUNCTIONS
from causaldsl.ir.mechanisms import Equation, Linear, Mechanism, ProbabilityTable
from causaldsl.ir.model import Model

_RISING_WORDS = {
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("f", "t"),
    ("off", "on"),
    ("low", "high"),
    ("absent", "present"),
    ("control", "treated"),
    ("control", "treatment"),
    ("placebo", "active"),
    ("placebo", "drug"),
    ("placebo", "treatment"),
    ("untreated", "treated"),
    ("unexposed", "exposed"),
}


def continuous_variables(model: Model) -> Nodes:
    """Those declared so, and those of no declared kind that an equation makes continuous."""
    found = {kind.variable for kind in model.kinds if kind.scale == "continuous"}
    open_kinds = {m.variable: m for m in model.mechanisms if m.variable not in model.kind_of}
    for together in strong_components({name: m.parents for name, m in open_kinds.items()}):
        for name in together * len(together):  # In a loop, each pass may settle one more.
            mechanism = open_kinds.get(name)
            if isinstance(mechanism, Linear) or (
                isinstance(mechanism, Equation) and varies_smoothly(mechanism.formula, found)
            ):
                found.add(name)
    return frozenset(found)


def categories(model: Model) -> Nodes:
    """Those declared discrete or ordinal, unless with two levels. No one number stands for them.

    In `linear(…)`, each of their levels has an effect of its own.
    """
    declared = (kind for kind in model.kinds if kind.scale in ("discrete", "ordinal"))
    return frozenset(kind.variable for kind in declared if len(kind.levels) not in (1, 2))


def numbered_levels(mechanism: Mechanism | None) -> range:
    """The levels of a table, a `Bernoulli` or a `Categorical` whose variable declares none."""
    match mechanism:
        case ProbabilityTable(rows=rows) if rows:
            return range(len(rows[0][1]))
        case Equation(formula=Draw("Bernoulli")):
            return range(2)
        case Equation(formula=Draw("Categorical", arguments)):
            return range(len(arguments))
    return range(0)


def varies_smoothly(formula: Formula, continuous: Container[str]) -> bool:
    """Whether a continuous draw or variable reaches the value by arithmetic alone."""
    pending: list[object] = [formula]
    while pending:
        match pending.pop():
            case Variable(name) if name in continuous:
                return True
            case Draw(distribution) if not DISTRIBUTIONS[distribution].is_discrete:
                return True
            case Conditional(_, consequent, alternative):
                pending += [consequent, alternative]
            case Call(function, arguments) if function in FUNCTIONS:
                pending += arguments
            case Arithmetic() | Negative() | Power() as part:
                pending += children_of(part)
    return False


def in_rising_order(levels: tuple[Value, ...]) -> tuple[Value, ...] | None:
    """Two labels with the lower first, if their words tell, as "no" and "yes" do."""
    for order in (levels, levels[::-1]):
        if tuple(str(level).casefold() for level in order) in _RISING_WORDS:
            return order
    return None
