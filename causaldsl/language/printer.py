"""IR to .scm text that parses back to an equal model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from causaldsl.graphs.graph import Graph
from causaldsl.graphs.reach import Path
from causaldsl.ir.formulas import Draw, Value
from causaldsl.ir.groups import outer_edges
from causaldsl.ir.indices import lag_of, shown_name, with_bare_indices, with_ranges
from causaldsl.ir.mechanisms import Equation, Intervention, Linear, Mechanism, Parameter
from causaldsl.ir.model import Appearance, Kind, Model
from causaldsl.ir.names import print_name, quote
from causaldsl.ir.queries import OptionValue, Query, QueryOptions
from causaldsl.ir.sources import Domain, Missingness, Source
from causaldsl.language.formula_printer import print_formula, print_value

_WIDTH = 96
_INDENT = "    "


def print_graph(graph: Graph) -> str:
    """The graph as a model file."""
    return _paragraphs(_declarations(graph), _edges(graph))


def print_query(query: Query) -> str:
    """What the query asks, without the keyword or its name."""
    return print_formula(query.formula)


def print_model(model: Model) -> str:
    """The whole model as a file. Waves are spelt out, and a window is a model like any other."""
    if model.time is None or model.time.depth is not None:
        return _statements(model)
    waves, events, repeated = model.time.waves, model.time.events, model.time.repeated
    lines = [f"time t in {waves[0]}..{waves[-1]}" if waves else "time t"]
    if events:
        lines.append(f"event {print_names(events)}")
    if repeated:
        lines.append(f"repeated {print_names(repeated)}")
    if model.is_process:
        kinds = tuple(kind for kind in model.kinds if not lag_of(kind.variable))
        model = replace(model, kinds=kinds, mechanisms=(*model.mechanisms, *model.time.starts))
    return with_bare_indices("\n".join([*lines, _statements(model)]))


def print_asked(model: Model, query: Query) -> str:
    """What the query asks, as it would be written in that model."""
    return with_ranges(with_bare_indices(print_query(query))) if model.time else print_query(query)


def _statements(model: Model) -> str:
    return _paragraphs(
        [
            *_declarations(model.graph, is_template=model.is_process),
            *(f"group {print_name(g.name)} {{{_list(sorted(g.members))}}}" for g in model.groups),
            *map(_kind, model.kinds),
            *map(print_missingness, model.missing),
            *map(_parameter, model.parameters),
            *map(_appearance, model.appearances),
        ],
        (print_edge(*edge) for edge in outer_edges(model)) if model.groups else _edges(model.graph),
        [
            *map(_mechanism, model.mechanisms),
            *(f"covariance {_list(c.pair)} = {print_formula(c.value)}" for c in model.covariances),
            *(f"monotone {print_edge(m.cause, '->', m.effect)}" for m in model.monotone),
        ],
        map(_intervention, model.interventions),
        [*map(_domain, model.domains), *(_source(s, model.graph) for s in model.sources)],
        [
            *(f"tiers {' < '.join(_list(sorted(t)) for t in each.tiers)}" for each in model.tiers),
            *(f"forbid {print_edge(f.first, f.link, f.second)}" for f in model.forbidden),
        ],
        map(_query, model.queries),
    )


def _paragraphs(*groups: Iterable[str]) -> str:
    return "\n\n".join(filter(None, map("\n".join, groups))) + "\n"


def _list(values: Iterable[Value]) -> str:
    return ", ".join(map(print_value, values))


def print_edge(a: str, link: str, b: str) -> str:
    """An edge as it is written in a model."""
    return f"{print_name(a)} {link} {print_name(b)}"


def _edges(graph: Graph) -> Iterator[str]:
    names = {node: print_name(node) for node in graph.nodes}
    return (f"{names[a]} {link} {names[b]}" for a, link, b in graph.edges)


def _declarations(graph: Graph, *, is_template: bool = False) -> Iterator[str]:
    """Every node is declared, in its turn, which keeps their order and the isolated ones."""
    if not graph.is_diagram:
        yield f"graph {graph.kind}"
    roles = dict.fromkeys(graph.latent, "latent") | dict.fromkeys(graph.selection, "selection")
    listed = [node for node in graph.nodes if not (is_template and lag_of(node))]
    for role, nodes in groupby(listed, lambda node: roles.get(node, "observed")):
        first, *rest = map(print_name, nodes)
        line = f"{role} {first}"
        for name in rest:
            if len(line) + len(name) > _WIDTH:
                yield f"{line},"
                line = _INDENT + name
            else:
                line += f", {name}"
        yield line


def _kind(kind: Kind) -> str:
    is_plain = not kind.levels or (kind.scale == "binary" and kind.levels == (0, 1))
    levels = "" if is_plain else f" {{{_list(kind.levels)}}}"
    return f"{kind.scale} {print_name(kind.variable)}{levels}"


def print_missingness(missing: Missingness) -> str:
    """The `missing` statement for one variable."""
    return f"missing {print_name(missing.variable)} by {print_name(missing.indicator)}"


def _parameter(parameter: Parameter) -> str:
    declared = f"param {print_name(parameter.name)}"
    if parameter.definition is not None:
        return f"{declared} = {print_formula(parameter.definition)}"
    if parameter.default is not None:
        return f"{declared} default {parameter.default}"
    return declared if parameter.value is None else f"{declared} = {parameter.value}"


def _appearance(appearance: Appearance) -> str:
    symbol = "" if appearance.symbol is None else f" as {quote(appearance.symbol)}"
    place = "" if appearance.position is None else f" at ({_list(appearance.position)})"
    return f"show {print_name(appearance.variable)}{symbol}{place}"


def _block(head: str, lines: Iterable[str]) -> str:
    return "\n".join([f"{head} {{", *(_INDENT + line for line in lines), "}"])


def _mechanism(mechanism: Mechanism) -> str:
    name = print_name(mechanism.variable)
    if isinstance(mechanism, Equation):
        sign = "~" if isinstance(mechanism.formula, Draw) else ":="
        return f"{name} {sign} {print_formula(mechanism.formula)}"
    if isinstance(mechanism, Linear):
        return f"{name} := linear({_list(mechanism.parents)})"
    rows = (": ".join(map(_list, filter(None, row))) for row in mechanism.rows)
    return _block(f"{name} ~ table({_list(mechanism.parents)})", rows)


def _intervention(intervention: Intervention) -> str:
    lines = "\n".join(map(_mechanism, intervention.mechanisms)).split("\n")
    return _block(f"intervention {print_name(intervention.name)}", lines)


def _domain(domain: Domain) -> str:
    differs = f" differs {_list(sorted(domain.differs))}" if domain.differs else ""
    return f"domain {print_name(domain.name)}{differs}"


def _source(source: Source, graph: Graph) -> str:
    is_rest = source.variables == set(graph.observed) - source.given - source.do
    variables = "*" if is_rest and len(source.variables) > 1 else _list(sorted(source.variables))
    do = f"do({_list(sorted(source.do))})" if source.do else ""
    behind = ", ".join(filter(None, [_list(sorted(source.given)), do]))
    domain = "" if source.domain is None else f" in {print_name(source.domain)}"
    file = "" if source.file is None else f" from {quote(source.file)}"
    return f"data P({' | '.join(filter(None, [variables, behind]))}){domain}{file}"


def _query(query: Query) -> str:
    name = "" if query.name is None else f"{print_name(query.name)}: "
    return f"query {name}{print_query(query)}{_using(query.options)}"


def _using(options: QueryOptions) -> str:
    """The clause with a space before it, or nothing."""

    def written(value: OptionValue) -> str:
        if isinstance(value, tuple):
            return f"{{{', '.join(map(written, value))}}}"
        if isinstance(value, str):
            return print_name(value)
        return repr(value)

    settings = ", ".join(f"{name} = {written(value)}" for name, value in options)
    return settings and f" using {settings}"


def print_path(path: Path) -> str:
    """A path as a chain of edges."""
    steps = zip(path.links, path.nodes[1:], strict=True)
    return shown_name(path.nodes[0]) + "".join(f" {link} {shown_name(n)}" for link, n in steps)


def print_names(names: Iterable[str]) -> str:
    """The names in order, as they are written in a model."""
    return ", ".join(map(shown_name, sorted(names)))
