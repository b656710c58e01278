"""Which variables are continuous."""

from causaldsl.graphs.graph import Nodes
from causaldsl.ir.formulas import Arithmetic, Draw, Formula
from causaldsl.ir.mechanisms import Equation, Linear
from causaldsl.ir.model import Model

_COUNTING = ("Bernoulli", "Binomial", "Poisson", "Categorical")


def continuous_variables(model: Model) -> Nodes:
    """Those declared so, and those of no declared kind whose equation adds continuous noise."""
    noisy = {
        mechanism.variable
        for mechanism in model.mechanisms
        if isinstance(mechanism, Linear)
        or (isinstance(mechanism, Equation) and _has_continuous_noise(mechanism.formula))
    }
    declared = {kind.variable for kind in model.kinds if kind.scale == "continuous"}
    return frozenset(declared | (noisy - model.kind_of.keys()))


def _has_continuous_noise(formula: Formula) -> bool:
    if isinstance(formula, Arithmetic):
        return any(map(_has_continuous_noise, formula.operands))
    return isinstance(formula, Draw) and formula.distribution not in _COUNTING
