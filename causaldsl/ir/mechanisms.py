"""How variables get their values, and the assumptions made about that."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from causaldsl.ir.formulas import Formula, Node, Value, renamed, variables_in


@dataclass(frozen=True)
class Equation(Node):
    """`y := formula`, or `y ~ Distribution(…)`."""

    variable: str
    formula: Formula

    @cached_property
    def parents(self) -> tuple[str, ...]:
        """The variables that the right side reads."""
        return variables_in(self.formula)


@dataclass(frozen=True)
class Linear(Node):
    """`y := linear(x, z)`: a free intercept, coefficients and noise variance."""

    variable: str
    parents: tuple[str, ...]


@dataclass(frozen=True)
class ProbabilityTable(Node):
    """`y ~ table(x, z) {…}`: for each setting of the parents, one probability per level of y."""

    variable: str
    parents: tuple[str, ...]
    rows: tuple[tuple[tuple[Value, ...], tuple[float, ...]], ...]

    @cached_property
    def parent_levels(self) -> tuple[tuple[Value, ...], ...]:
        """For each parent, the values that the rows have."""
        settings = (setting for setting, _ in self.rows)
        return tuple(tuple(dict.fromkeys(values)) for values in zip(*settings, strict=True))

    @cached_property
    def columns(self) -> tuple[Sequence[float], ...]:
        """For each level, its probability at each setting in the product of `parent_levels`."""
        row_of = dict(self.rows)
        rows = (row_of[setting] for setting in product(*self.parent_levels))
        return tuple(array("d", column) for column in zip(*rows, strict=True))


Mechanism = Equation | Linear | ProbabilityTable


def renamed_mechanism(mechanism: Mechanism, new_name: Callable[[str], str]) -> Mechanism:
    """The same mechanism among variables with other names."""
    name = new_name(mechanism.variable)
    if isinstance(mechanism, Equation):
        return replace(mechanism, variable=name, formula=renamed(mechanism.formula, new_name))
    return replace(mechanism, variable=name, parents=tuple(map(new_name, mechanism.parents)))


def reads_natural_value(rule: Mechanism) -> bool:
    """Whether an intervention's rule names its own variable, as `x := x + 1` does.

    The name then stands for what the model's mechanism gives from the variable's parents, after
    the interventions upstream of it (Richardson and Robins 2013).
    """
    return rule.variable in rule.parents


@dataclass(frozen=True)
class Parameter(Node):
    """`param b`, which is free, `param b = 0.5`, or `param ab = a*b`, which has a `definition`.

    A defined param has a `value` if those that define it do. Until then no mechanism or covariance
    names it: they hold its definition. `param b default 0` is free, but simulated as 0.
    """

    name: str
    value: float | None = None
    definition: Formula | None = None
    default: float | None = None


@dataclass(frozen=True)
class NoiseCovariance(Node):
    """`covariance a, b = 0.3`, between two additive normal noises. The pair is sorted."""

    pair: tuple[str, str]
    value: Formula


@dataclass(frozen=True)
class Monotone(Node):
    """`monotone z -> x`: raising the cause never lowers the effect."""

    cause: str
    effect: str


@dataclass(frozen=True)
class Intervention(Node):
    """`intervention name {…}`: mechanisms that replace the model's own."""

    name: str
    mechanisms: tuple[Mechanism, ...]
