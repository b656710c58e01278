"""A model's assumptions in words, for a methods section."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from causaldsl.graphs.graph import STRUCTURAL_KINDS
from causaldsl.graphs.loops import loops_in
from causaldsl.ir.groups import outer_edges
from causaldsl.ir.mechanisms import Linear
from causaldsl.ir.model import Model
from causaldsl.ir.sources import Source
from causaldsl.reporting.document import Document
from causaldsl.reporting.prose.narration import Narrator, narrate

_CLAUSES_SHOWN = 12


def assumptions(model: Model, style: str) -> Document:
    """The model's assumptions as one paragraph."""
    return narrate(model, style, lambda narrator: [[" ".join(_sentences(model, narrator))]])


def _sentences(model: Model, narrator: Narrator) -> Iterator[str]:
    """What the graph, the populations, the data and the equations take for granted."""
    graph, names = model.graph, narrator.phrase
    if graph.kind in STRUCTURAL_KINDS:
        yield from _structure(model, narrator)
        for loop in loops_in(graph) if graph.kind == "cyclic" else ():
            yield (
                f"The feedback among {names(loop)} is at its equilibrium, and has only one,"
                " whichever variables are held fixed."
            )
    else:
        yield (
            f"We assume that the causal diagram of {names(graph.nodes)} is one of those that the"
            f" given {graph.kind.upper()} stands for."
        )
    if graph.selection:
        yield f"Selection into the data is indicated by {names(graph.selection)}."
    for indicator in sorted(model.indicators):
        partial = [name for name, own in model.indicator_of.items() if own == indicator]
        yield f"We record {names(partial)} exactly where {names([indicator])} is 1."
    for domain in sorted(model.domains, key=lambda each: each.name):
        where = f"The population {narrator.printer.escape(domain.name)}"
        if domain.differs:
            yield f"{where} may differ from the target only in what sets {names(domain.differs)}."
        else:
            yield f"{where} does not differ from the target."
    if sources := [_source(each, narrator) for each in sorted(model.sources, key=_by_name)]:
        yield f"The data are {_clauses(sources)}."
    yield from _equations(model, narrator)
    yield (
        "We also assume that no unit's treatment affects another unit, and that every combination"
        " of values on which a formula conditions has positive probability."
    )


def _structure(model: Model, narrator: Narrator) -> Iterator[str]:
    graph, names = model.graph, narrator.phrase
    edges = sorted(outer_edges(model))
    arrows = groupby((edge for edge in edges if edge[1] == "->"), lambda edge: edge[0])
    effects = [
        f"{names([node])} may directly affect {names(child for _, _, child in own)}"
        for node, own in arrows
    ]
    for group in sorted(model.groups, key=lambda each: each.name):
        defined = narrator.math(narrator.printer.definition(group.name))
        yield f"The variables in {defined} may cause and confound each other in any acyclic way."
    if effects:
        yield f"We assume that {_clauses(effects)}. There are no other direct effects."
    else:
        yield "We assume that no variable affects another."
    if graph.latent:
        yield f"We do not observe {names(graph.latent)}."
    pairs = [names([a, b]) for a, link, b in edges if link == "<->"]
    if pairs:
        yield f"An unobserved cause may be shared by {_clauses(pairs, 'by ')}."
    other = "other " if pairs or graph.latent or model.groups else ""
    yield f"No two variables have any {other}unobserved common cause."


def _by_name(source: Source) -> tuple[str, list[list[str]]]:
    return source.domain or "", [*map(sorted, (source.do, source.given, source.variables))]


def _source(source: Source, narrator: Narrator) -> str:
    names = narrator.phrase
    words = f"the distribution of {names(source.variables)}"
    if source.given:
        words += f" given {names(source.given)}"
    if source.do:
        words += f" in an experiment on {names(source.do)}"
    where = narrator.printer.escape(source.domain) if source.domain else "the target population"
    return f"{words}, from {where}"


def _equations(model: Model, narrator: Narrator) -> Iterator[str]:
    names = narrator.phrase
    linear = {each.variable for each in model.mechanisms if isinstance(each, Linear)}
    if linear:
        yield f"The dependence of {names(linear)} on direct causes is linear, with additive noise."
    if stated := {each.variable for each in model.mechanisms} - linear:
        yield f"The model states the form of the mechanism for {names(stated)}."
    if rises := [
        f"raising {names([each.cause])} never lowers {names([each.effect])}"
        for each in sorted(model.monotone, key=lambda each: (each.cause, each.effect))
    ]:
        yield f"For every unit, {_clauses(rises)}."


def _clauses(clauses: Sequence[str], again: str = "") -> str:
    shown = clauses[:_CLAUSES_SHOWN]
    rest = len(clauses) - len(shown)
    if rest:
        return f"; {again}".join(shown) + f"; and so on for {rest:,} more, as the model lists them"
    return f"; and {again}".join(filter(None, [f"; {again}".join(shown[:-1]), shown[-1]]))
