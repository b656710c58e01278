"""Which weights a model's linear equations have, and which of them are free."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement

from causaldsl.data.table import Column
from causaldsl.errors import DataError, UsageError
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.loops import components
from causaldsl.graphs.reach import topological_order
from causaldsl.ir.formulas import Call, Value, Variable, has_labels
from causaldsl.ir.functions import is_unknown_function
from causaldsl.ir.indices import shown_name
from causaldsl.ir.linear import Affine, Forms, affine_of
from causaldsl.ir.mechanisms import Equation, Linear, Mechanism, Parameter
from causaldsl.ir.model import Model
from causaldsl.ir.parameters import forms_of
from causaldsl.ir.weights import SQUARED, Slot, equation_weights, form_names, unwritten_name
from causaldsl.language.formula_printer import print_value

_PLACES = "a number, a param, or a sum of known multiples of params"


@dataclass
class Specification:
    """The linear equations that are to be fitted.

    Attributes:
        parameters: The model's params.
        forms: Each param's affine form in the free ones.
        weights: Each weight's affine form, or None for a free one of its own, sorted by slot.
        regressors: The columns that stand for categorical parents: (variable, None) for its number,
            or (variable, level) for the indicator of a level.
        scaled: The latents that were given a unit noise variance.
        baseline_groups: For each variable that covaries with others in the baseline model of the
            fit
            indices, a name of its group.
        states_means: Whether the model writes any intercept.
    """

    parameters: tuple[Parameter, ...]
    forms: Forms
    weights: dict[Slot, Affine | None] = field(default_factory=dict)
    regressors: dict[str, tuple[str, Value | None]] = field(default_factory=dict)
    scaled: list[str] = field(default_factory=list)
    baseline_groups: dict[str, str] = field(default_factory=dict)
    states_means: bool = False

    @property
    def parents(self) -> list[str]:
        """The categorical variables that the regressors stand for."""
        return sorted({variable for variable, _ in self.regressors.values()})

    @property
    def nuisances(self) -> list[Slot]:
        """The moments of the regressors."""
        pairs = combinations_with_replacement(sorted(self.regressors), 2)
        return [(a, "~~", b) for a, b in pairs] + [(a, "~1", "") for a in self.regressors]

    @cached_property
    def _named_forms(self) -> dict[frozenset[tuple[str | None, float]], str]:
        return form_names(self.forms)

    def label_of(self, slot: Slot) -> tuple[str | None, float]:
        """A param of which the weight is a multiple, at best the weight itself, and the factor."""
        form = self.weights[slot] or {}
        if form.keys() <= {None}:
            return None, 1.0
        if (name := self._named_forms.get(frozenset(form.items()))) is not None:
            return name, 1.0
        return next(iter(form.items())) if len(form) == 1 else (None, 1.0)

    def name_of(self, slot: Slot) -> str:
        """What a weight is called in the result."""
        a, operator, b = slot
        if operator == "~":
            parent, level = self.regressors.get(b, (b, None))
            return f"{shown_name(parent) if level is None else b} -> {shown_name(a)}"
        if operator == "~~" and a != b:
            return f"{shown_name(a)} <-> {shown_name(b)}"
        return f"{'var' if operator == '~~' else 'intercept'}({shown_name(a)})"


def stated_mechanisms(model: Model) -> dict[str, Mechanism]:
    """The mechanisms that say more than the graph does, which `y := f(x, z)` does not."""

    def is_open(mechanism: Mechanism) -> bool:
        match mechanism:
            case Equation(formula=Call(function, arguments)) if is_unknown_function(function):
                return all(isinstance(argument, Variable) for argument in arguments)
        return False

    return {m.variable: m for m in model.mechanisms if not is_open(m)}


def specify(model: Model, categorical: Mapping[str, Column]) -> Specification:
    """A linear equation with normal noise for each variable that is not categorical."""
    graph, stated = model.graph, stated_mechanisms(model)
    found = Specification(model.parameters, forms_of(model.parameters))
    as_numbers = {
        name for name, c in categorical.items() if _is_number(graph, stated, c, categorical)
    }
    for y in sorted(set(graph.nodes) - categorical.keys()):
        slopes: list[Slot] = []
        for x in graph.parents(y):
            terms = _regressors(categorical[x], x in as_numbers) if x in categorical else {}
            found.regressors |= terms
            slopes += [(y, "~", term) for term in terms or [x]]
        if y not in stated or isinstance(stated[y], Linear):
            found.weights |= dict.fromkeys([(y, "~1", ""), (y, "~~", y), *slopes])
        elif weights := equation_weights(stated[y], found.forms):
            found.weights |= weights
            unwritten = {} if y in graph.latent else {unwritten_name((y, "~1", "")): 1}
            found.states_means |= weights[y, "~1", ""] != unwritten
        else:
            raise UsageError(
                f"cannot fit the equation of {y!r}: write it as a sum of a + b*x + Normal(0, s), "
                f"with {_PLACES} in each place"
            )
    found.weights |= dict.fromkeys((a, "~~", b) for a, link, b in graph.edges if link == "<->")
    found.weights |= _covariances(model, found.forms)
    _check_sd_params(model, found.weights.values())
    for latent in components(graph) if graph.kind == "cyclic" else topological_order(graph):
        if latent in graph.latent and not isinstance(stated.get(latent), Equation):
            _set_latent_scale(found, latent)
    found.weights = dict(sorted(found.weights.items()))
    found.baseline_groups = _baseline_groups(model, found)
    return found


def _is_number(
    graph: Graph, stated: Mapping[str, Mechanism], parent: Column, categorical: Container[str]
) -> bool:
    """Whether linear equations take the parent's number, and not an indicator for each level.

    They must agree, since the number is a linear function of the indicators. `linear(…)` takes it
    unless the parent is a category, or has indicators in another equation.
    """
    name = parent.name
    children = sorted(y for y in graph.children(name) if y not in categorical)
    written = [y for y in children if y in stated and not isinstance(stated[y], Linear)]
    unstated = [y for y in children if y not in stated]
    if not written:
        return not (unstated or parent.is_category or has_labels(parent.levels))
    if has_labels(parent.levels):
        raise DataError(
            f"the equation of {written[0]!r} computes with {name!r}, whose levels are words; "
            "write linear(…) or only arrows into it, and each level gets a coefficient"
        )
    by_level = [y for y in children if y not in written] if parent.is_category else unstated
    if by_level and len(parent.levels) > 2:
        raise DataError(
            f"the equation of {written[0]!r} takes {name!r} as a number, and {by_level[0]!r} has "
            f"a coefficient for each of its levels; declare `continuous {shown_name(name)}`, or "
            "write linear(…) for both"
        )
    return True


def _regressors(parent: Column, as_number: bool) -> dict[str, tuple[str, Value | None]]:
    """The parent's number, or the indicators of all its levels but the first."""
    name = parent.name
    if len(parent.levels) == 1:
        raise DataError(f"cannot fit a constant column: {name!r}")
    if as_number or parent.levels == (0, 1):
        return {name: (name, None)}
    return {f"({shown_name(name)} = {print_value(v)})": (name, v) for v in parent.levels[1:]}


def _covariances(model: Model, forms: Forms) -> dict[Slot, Affine]:
    written = {}
    for each in model.covariances:
        a, b = each.pair
        if (form := affine_of(each.value, forms)) is None:
            raise UsageError(f"to be fitted, the covariance of {a!r}, {b!r} is {_PLACES}")
        written[a, "~~", b] = form
    return written


def _uses(weights: Iterable[Affine | None]) -> Counter[str]:
    return Counter(name for form in weights for name in form or () if name is not None)


def _check_sd_params(model: Model, weights: Iterable[Affine | None]) -> None:
    names, used = {parameter.name for parameter in model.parameters}, _uses(weights)
    for name in sorted(names):
        if name + SQUARED in used and (name in used or name + SQUARED in names):
            raise UsageError(f"a param that is an sd can stand nowhere else, and {name!r} does")


def _set_latent_scale(found: Specification, latent: str) -> None:
    """Fix a latent's origin and unit, where that restricts nothing."""
    weights = found.weights
    uses = _uses(weights.values())

    def is_free(slot: Slot) -> bool:
        form = weights[slot]
        return form is None or sum(uses[name] for name in form if name is not None) == 1

    touching = [slot for slot in weights if latent in slot[::2] and slot[1] != "~1"]
    children = [y for y, operator, x in touching if operator == "~" and x == latent]
    if all(is_free((y, "~1", "")) for y in children):
        weights[latent, "~1", ""] = {}
    if all(map(is_free, touching)):
        weights[latent, "~~", latent] = {None: 1.0}
        found.scaled.append(latent)


def _baseline_groups(model: Model, found: Specification) -> dict[str, str]:
    """As in lavaan, predictors covary in the baseline unless their covariances are written out.

    So a group is observed variables without causes, all joined by `<->` and to nothing else.
    """
    graph, linked = model.graph, defaultdict(set)
    for a, operator, b in found.weights:
        if operator == "~~":
            linked[a].add(b)
            linked[b].add(a)
    pairs = ((a, "~~", b) for a, b in (each.pair for each in model.covariances))
    written = {v for s in pairs if found.weights[s] != {unwritten_name(s): 1} for v in s[::2]}
    plain = {name for name in graph.observed if not graph.parents(name)} - written
    groups = dict.fromkeys(found.regressors, min(found.regressors, default=""))
    for name, group in linked.items():
        are_predictors = name == min(group) and group <= plain and any(map(graph.children, group))
        if are_predictors and all(linked[other] == group for other in group):
            groups |= dict.fromkeys(group, name)
    return groups
