"""What a model says about its mechanisms: covariances, monotonicity and interventions."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from lark import Token, Tree

from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.legality import find_flaw
from causaldsl.graphs.reach import descendants
from causaldsl.ir.formulas import Arithmetic, Coefficient, Draw, Formula, Negative, parts_of
from causaldsl.ir.mechanisms import (
    Covariance,
    Equation,
    Intervention,
    Linear,
    Mechanism,
    Monotone,
)
from causaldsl.language.constants import value_of
from causaldsl.language.equations import EquationReader
from causaldsl.language.formulas import FormulaReader, Mistake, run
from causaldsl.language.names import read_name, shown
from causaldsl.language.parser import parts
from causaldsl.language.scope import Scope
from causaldsl.language.structure import expand
from causaldsl.language.text import Place, Text


class _CoefficientReader(FormulaReader):
    """Reads formulas of numbers and params."""

    def name(self, word: Token, beside: str | None) -> Formula:
        name = read_name(word)
        if name in self.scope.parameters:
            return Coefficient(name, span=self.text.span(word))
        hint = self.text.suggest(name, self.scope.parameters)
        return self.mistake(word, f"a number or a param must stand here, not {shown(name)}", hint)


def read_covariances(scope: Scope, statements: Iterable[Tree[Token]]) -> tuple[Covariance, ...]:
    """Read `covariance a, b = 0.3`."""
    text = scope.text
    found: dict[tuple[str, str], Covariance] = {}
    for statement in statements:
        *words, written = parts(statement)
        a, b = sorted(map(scope.introduce, words))
        value = run(_CoefficientReader(scope).read(written))
        covariance = Covariance((a, b), value, span=text.span(statement))
        if a == b:
            hint = "a variance is set by the sd of Normal(mean, sd)"
            text.error(statement, "a covariance needs two different variables", hint)
        elif (first := found.setdefault((a, b), covariance)) != covariance:
            text.error(statement, f"line {text.span(first).line} gives them another covariance")
    return tuple(found.values())


def check_covariances(
    scope: Scope, covariances: Sequence[Covariance], mechanisms: Iterable[Mechanism]
) -> None:
    """Report a covariance that the noises of its variables cannot have."""
    defined = {mechanism.variable: mechanism for mechanism in mechanisms}
    first_use = {name: each for each in reversed(covariances) for name in each.pair}
    sds = {name: _noise_sd(scope, defined.get(name), each) for name, each in first_use.items()}
    for covariance in covariances:
        value = value_of(scope, covariance.value)
        a, b = (sds[name] for name in covariance.pair)
        if value is not None and a and b and abs(value) > a * b * (1 + 1e-9):
            message = f"noises with sd {a:g} and {b:g} cannot have a covariance beyond ±{a * b:g}"
            scope.text.error(covariance.value, message)


def _noise_sd(scope: Scope, mechanism: Mechanism | None, place: Place) -> float | None:
    """The sd of the mechanism's additive normal noise, if that is a known number."""
    if mechanism is None or isinstance(mechanism, Linear):
        return None
    noises = (
        list(_normal_terms(scope, mechanism.formula)) if isinstance(mechanism, Equation) else []
    )
    if len(noises) == 1:
        return noises[0]
    if not any(isinstance(part, Mistake) for part in parts_of(mechanism)):
        scope.text.error(
            place,
            f"a covariance needs {shown(mechanism.variable)} to have one additive normal noise",
            "end its equation with + Normal(0, 1), or write <-> for any hidden common cause",
        )
    return None


def _normal_terms(scope: Scope, formula: Formula) -> Iterator[float | None]:
    """For each normal draw that is added in, its sd with its factors, if those are numbers."""
    stack: list[tuple[Formula, float]] = [(formula, 1.0)]
    while stack:
        part, scale = stack.pop()
        match part:
            case Draw("Normal", (_, written)):
                sd = abs(scale * (value_of(scope, written) or math.nan))
                yield sd if math.isfinite(sd) else None
            case Negative(operand):
                stack.append((operand, scale))
            case Arithmetic(operands, ("+" | "-", *_)):
                stack += [(operand, scale) for operand in operands]
            case Arithmetic(operands, operators):
                factors = [
                    (sign, operand, value_of(scope, operand))
                    for sign, operand in zip(("*", *operators), operands, strict=True)
                ]
                free = [(sign, operand) for sign, operand, value in factors if value is None]
                known = [v if sign == "*" else 1 / v for sign, _, v in factors if v]
                scale *= math.prod(known) if len(free) == 1 else math.nan
                stack += [(operand, scale) for sign, operand in free if sign == "*"]


def read_monotone(
    scope: Scope, graph: Graph, statements: Iterable[Tree[Token]]
) -> tuple[Monotone, ...]:
    """Read `monotone z -> x`."""
    text = scope.text
    found: dict[Monotone, None] = {}
    arrows = frozenset(graph.edges)
    for statement in statements:
        for edge, word in expand(scope, statement, new=False):
            cause, link, effect = edge
            if link != "->":
                text.error(word, "'monotone' needs a cause and an effect", "write monotone z -> x")
            elif cause in graph and effect in graph:
                if edge not in arrows and effect not in descendants(graph, [cause]):
                    text.error(word, f"no arrows lead from {shown(cause)} to {shown(effect)}")
                found[Monotone(cause, effect, span=text.span(word))] = None
    for monotone in found:
        for name in (monotone.cause, monotone.effect):
            if scope.has_labels(name) and scope.kinds[name].scale == "discrete":
                message = f"the levels of {shown(name)} have no order"
                text.error(monotone, message, "declare it 'ordinal'")
    return tuple(found)


def declare_interventions(scope: Scope, graph: Graph, statements: Sequence[Tree[Token]]) -> None:
    """Read `intervention name {…}`."""
    text, reader = scope.text, EquationReader(scope, new=False)
    for word, *body in map(parts, statements):
        name = read_name(word)
        intervention = Intervention(name, reader.mechanisms(body), span=text.span(word))
        if not body:
            text.error(word, f"the intervention {shown(name)} changes nothing")
        if name in scope.variables:
            text.error(word, f"{shown(name)} is a variable, so an intervention needs another name")
        elif (first := scope.interventions.setdefault(name, intervention)) is not intervention:
            line = text.span(first).line
            text.error(word, f"line {line} already has an intervention {shown(name)}")
        check_acyclic(text, graph, {m.variable: m.parents for m in intervention.mechanisms}, word)


def check_acyclic(
    text: Text, graph: Graph, parents: Mapping[str, Sequence[str]], place: Place
) -> None:
    """Report a cycle that comes of giving some variables new parents."""
    new: list[Edge] = [
        (cause, "->", effect)
        for effect, causes in parents.items()
        for cause in causes
        if cause != effect and cause in graph and effect in graph
    ]
    if all(("<-", cause) in graph.around[effect] for cause, _, effect in new):
        return
    kept = [edge for edge in graph.edges if edge[1] == "->" and edge[2] not in parents]
    flaw = find_flaw(Graph.diagram(graph.nodes, kept + new))
    if flaw and not set(new).isdisjoint(flaw.edges):
        text.error(place, f"under this intervention, {flaw.message}")
