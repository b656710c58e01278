"""The functions and distributions that formulas may use."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

Range: TypeAlias = Literal["real", "positive", "not negative", "probability", "count"]

RELATIONS: Mapping[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

FUNCTIONS: Mapping[str, Callable[..., float]] = {
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "abs": abs,
    "sin": math.sin,
    "cos": math.cos,
    "tanh": math.tanh,
    "logistic": lambda x: math.exp(min(x, 0)) / (1 + math.exp(-abs(x))),
    "min": min,
    "max": max,
}

DISTRIBUTIONS: Mapping[str, Mapping[str, Range]] = {
    "Normal": {"mean": "real", "sd": "positive"},
    "Uniform": {"low": "real", "high": "real"},
    "Laplace": {"location": "real", "scale": "positive"},
    "Exponential": {"rate": "positive"},
    "StudentT": {"df": "positive"},
    "LogNormal": {"meanlog": "real", "sdlog": "positive"},
    "Gamma": {"shape": "positive", "rate": "positive"},
    "Beta": {"a": "positive", "b": "positive"},
    "Bernoulli": {"p": "probability"},
    "Binomial": {"n": "count", "p": "probability"},
    "Poisson": {"rate": "not negative"},
    "Categorical": {"p": "probability"},
}
"""Each distribution's parameters, in order. `Categorical` takes one `p` for each level."""
DISCRETE_DISTRIBUTIONS = frozenset({"Bernoulli", "Binomial", "Poisson", "Categorical"})


def is_unknown_function(name: str) -> bool:
    """Whether `name(…)` stands for any function of its arguments and private noise."""
    return name in ("f", "g", "h") or name.startswith("f_")
