"""What a model says about its mechanisms: monotonicity and interventions."""

from collections.abc import Iterable, Mapping, Sequence

from lark import Token, Tree

from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.legality import find_flaw
from causaldsl.graphs.reach import descendants
from causaldsl.ir.mechanisms import (
    Intervention,
    Monotone,
)
from causaldsl.ir.names import read_name, shown
from causaldsl.language.equations import EquationReader
from causaldsl.language.parser import parts
from causaldsl.language.scope import SymbolTable
from causaldsl.language.structure import expand
from causaldsl.language.text import Place, Text


def read_monotone(
    scope: SymbolTable, graph: Graph, statements: Iterable[Tree[Token]]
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


def declare_interventions(
    scope: SymbolTable, graph: Graph, statements: Sequence[Tree[Token]]
) -> None:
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
    """Report a cycle that comes of giving some variables new parents.

    A variable that is listed as its own parent reads its natural value, and so keeps the old ones.
    """
    new: list[Edge] = [
        (cause, "->", effect)
        for effect, causes in parents.items()
        for cause in causes
        if cause != effect and cause in graph and effect in graph
    ]
    old = {(cause, "->", v) for v in parents if v in graph for cause in graph.parents(v)}
    if old.issuperset(new) or graph.kind == "cyclic":
        return
    replaced = {effect for effect, causes in parents.items() if effect not in causes}
    kept = [edge for edge in graph.edges if edge[1] == "->" and edge[2] not in replaced]
    flaw = find_flaw(Graph.diagram(graph.nodes, dict.fromkeys(kept + new)))
    if flaw and not set(new).isdisjoint(flaw.edges):
        text.error(place, f"under this intervention, {flaw.message}")
