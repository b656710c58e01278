"""A discovered graph as a document: an .scm file under comments that say how it was found."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from causaldsl.discovery.knowledge.conflicts import EdgeConflict, Overruled, PathConflict
from causaldsl.discovery.result import DataUsed, Discovery, Effects, FailureCounts, Stability
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.ir.indices import shown_name, with_bare_indices
from causaldsl.language.printer import print_graph, print_model
from causaldsl.language.stability import edge_text, stability_comment
from causaldsl.reporting.document import (
    Block,
    BlockGroup,
    Code,
    Comments,
    Document,
    Items,
    facts,
    paragraph,
    titled,
)
from causaldsl.reporting.render import prints
from causaldsl.reporting.results.reading import reading_facts

if TYPE_CHECKING:
    from causaldsl.discovery.result import Evidence

SHOWN_FROM = 0.1
_FAILURES_LISTED = 5
SCHEMES = {"half": "a random half of the rows", "replacement": "rows drawn with replacement"}


@prints(Discovery, is_scm=True)
def describe_discovery(discovery: Discovery, style: str) -> Document:
    """How the graph was found and what is in doubt, then the graph."""
    comments = [
        facts(_run(discovery)),
        *doubt_blocks(discovery),
        *_equivalent_models(discovery),
    ]
    if discovery.stability:
        comments += _bootstrap(discovery.stability, discovery.graph)
    return [BlockGroup([Comments([BlockGroup(comments)]), Code(_annotated_graph(discovery))])]


def _run(discovery: Discovery) -> Iterator[str]:
    """The method with its options, the data, and what was measured."""
    settings = {"method": discovery.method, **discovery.options, "rows": discovery.data.rows}
    yield ", ".join(
        key if value is True else f"{key} {value}"
        for key, value in settings.items()
        if value is not None and value is not False
    )
    if discovery.reason:
        yield f"{discovery.method} was chosen because {discovery.reason}"
    yield from table_facts(discovery)


def table_facts(discovery: Discovery) -> Iterator[str]:
    """What was seen in the table, what was set aside, and what was measured."""
    yield from (f"seen: {each}" for each in discovery.observations)
    yield from _data(discovery.data)
    for column, sources in discovery.derived:
        yield f"{shown_name(column)} follows exactly from {_names(sources)}, and so is their child"
    if discovery.derived:
        yield "if another column of such a relation is the derived one, say so with tiers"
    is_arbitrary = bool(discovery.unsupported) and "full_dag" not in discovery.options
    shown = {k: v for k, v in discovery.figures.items() if k != "order" or not is_arbitrary}
    yield from (f"{name}: {_figure(value)}" for name, value in shown.items())
    yield from discovery.notes
    if alike := [name for name, own in discovery.targets if not own]:
        yield f"no mechanism was seen to differ in {_names(alike)}"
    if best := discovery.next_experiment:
        yield (
            f"an experiment on {shown_name(best.variable)} would settle the most open edges: at "
            f"least {best.settled} of {best.undecided}"
        )


def _data(data: DataUsed) -> Iterator[str]:
    names, inferred = defaultdict(list), dict(data.reading.inferred)
    for name, kind in data.kinds:
        names[f"{kind} ({'inferred' if name in inferred else 'declared'})"].append(name)
    for kind, own in sorted(names.items()):
        yield f"{kind}: {'all columns' if len(names) == 1 else _names(own)}"
    if data.rows_dropped:
        yield f"rows left out for missing values: {data.rows_dropped}"
    if data.rows_incomplete:
        yield f"incomplete rows: {data.rows_incomplete} (each counts with the values that it has)"
    for label, text in reading_facts(data.reading._replace(inferred=())):
        yield f"{label}: {text}"


def _figure(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(shown_name(v) if isinstance(v, str) else _figure(v) for v in value)
    return f"{value:.8g}" if isinstance(value, float) else str(value)


def doubt_blocks(discovery: Discovery) -> Iterator[Block]:
    """What the search could not test or settle, and the evidence that was asked for."""
    yield _counted_list(
        "unsupported",
        "the noise does not support a direction here",
        (f"{edge}: {reason}" for edge, reason in _unsupported(discovery)),
    )
    yield _counted_list(
        "untested",
        "too few rows have both of these, so an edge between them would not be seen",
        map(_names, discovery.untested),
    )
    yield _counted_list(
        "leanings",
        "the direction that the noise favours, and its lead in nats",
        (f"{shown_name(a)} -> {shown_name(b)}: {lead:.1f}" for a, b, lead in discovery.leanings),
    )
    yield _counted_list(
        "conflicts",
        "no graph agrees with every test and all knowledge, so these verdicts were overruled",
        map(_conflict, discovery.conflicts),
    )
    if "colliders" in discovery.options and not (discovery.conflicts or discovery.stability):
        yield paragraph("conflicts: none")
    yield _counted_list(
        "ambiguous",
        "the tests do not say whether these are colliders, so do not rely on the marks near them",
        ("{1} between {0} and {2}".format(*map(shown_name, path)) for path in discovery.ambiguous),
    )
    yield _counted_list(
        "evidence", "the test with the largest p-value", map(_evidence, discovery.explanations)
    )


def _unsupported(discovery: Discovery) -> Iterator[tuple[str, str]]:
    """Each doubt's pair, written as the edge that the graph has, and its reason."""
    edges = {frozenset((a, b)): (a, link, b) for a, link, b in discovery.graph.edges}
    for doubt in discovery.unsupported:
        a, link, b = edges.get(frozenset(doubt[:2]), (doubt.first, "and", doubt.second))
        yield f"{shown_name(a)} {link} {shown_name(b)}", doubt.reason


def _conflict(conflict: Overruled) -> str:
    if isinstance(conflict, EdgeConflict):
        return f"edge dropped, since knowledge bars the arrow that it needs: {_names(conflict)}"
    left, middle, right = map(shown_name, conflict[:3])
    fate = "found but dropped" if conflict.tested_collider else "not found but forced"
    if isinstance(conflict, PathConflict):
        return f"collider {fate}: {middle}, on a discriminating path from {left} to {right}"
    return f"collider {fate}: {left} -> {middle} <- {right}"


def _evidence(evidence: "Evidence") -> str:
    state = "adjacent" if evidence.adjacent else "not adjacent"
    if evidence.known:
        state += " by knowledge"
    test = f"p = {evidence.p_value:.3g} given {_names(evidence.given) or 'nothing'}"
    return f"{_names(evidence[:2])}: {state}; {test}"


def _equivalent_models(discovery: Discovery) -> Iterator[Block]:
    if discovery.models != (discovery.model,):
        for number, model in enumerate(discovery.models, 1):
            title = f"model {number} of {len(discovery.models)} with the fitted distribution:"
            yield titled(title, filter(None, print_model(model).split("\n")))


def _annotated_graph(discovery: Discovery) -> str:
    """The .scm text, with each edge's stability and any doubt in a comment beside it."""
    annotated: dict[str, str] = {}
    model = discovery.to_model()

    def written(edge: Edge) -> str:
        return with_bare_indices(edge_text(edge)) if model.time else edge_text(edge)

    if discovery.stability:
        for each, share in discovery.stability.of_edges(discovery.graph).items():
            annotated[written(each)] = written(each) + stability_comment(share)
    # Otherwise an arrow that the noise leaves in doubt is there because the class has it.
    has_own_arrows = not {"full_dag", "orient"}.isdisjoint(discovery.options)
    for edge in {
        edge for edge, _ in _unsupported(discovery) if has_own_arrows or " -> " not in edge
    }:
        annotated[edge] = f"{annotated.get(edge, edge)}  # unsupported"
    is_bare = not (discovery.model or model.time or model.domains)
    text = print_model(model) if not is_bare else print_graph(discovery.graph)
    return "\n".join(annotated.get(line, line) for line in text.split("\n"))


def _bootstrap(stability: Stability, consensus: Graph) -> Iterator[Block]:
    """The replicates, the frequency of each pair's edges, and any effect."""
    blocks = " in blocks" * ("lags" in stability.full.options)
    yield paragraph(
        f"bootstrap: {len(stability.graphs)} graphs, each from {SCHEMES[stability.resampling]}"
        f"{blocks} ({stability.rows}), seed {stability.seed}"
    )
    failed = f"failed resamples: {_total(stability.failures)} (left out of every share)"
    yield titled(failed, _failures(stability.failures))
    if not stability.graphs:
        return
    yield paragraph("the graph is their consensus; its stability is the share with that very edge")
    yield paragraph(f"frequencies (of the pairs that {SHOWN_FROM:.0%} or more join; JSON has all):")
    yield Items([*_frequencies(stability)])
    yield from consensus_blocks(stability, consensus)


def consensus_blocks(stability: Stability, consensus: Graph) -> Iterator[Block]:
    """Where the consensus departs from the votes and from the graph of all rows, and any effect."""
    yield _counted_list(
        "overruled",
        "the commonest edges do not make a legal graph with all knowledge",
        (f"{_edges(voted)} became {_edges(kept)}" for voted, kept in stability.overruled),
    )
    yield facts(_differences(set(stability.full.graph.edges), set(consensus.edges)))
    if effects := stability.effects:
        yield paragraph(f"effect: {effects.query}")
        yield BlockGroup([*_effects(effects, len(stability.graphs))], indent=2)


def _frequencies(stability: Stability) -> Iterator[str]:
    for pair in sorted(stability.frequencies, key=lambda pair: -pair.adjacent):
        if pair.adjacent >= SHOWN_FROM:
            kinds = ", ".join(f"{_edges([edge])} {share:.0%}" for edge, share in pair.edges)
            yield f"{pair.adjacent:4.0%} adjacent: {kinds}"


def _differences(full: set[Edge], consensus: set[Edge]) -> Iterator[str]:
    if full == consensus:
        yield "all rows give the same graph"
    if full - consensus:
        yield f"only in the graph of all rows: {_edges(sorted(full - consensus))}"
    if consensus - full:
        yield f"only in the consensus: {_edges(sorted(consensus - full))}"


def _effects(effects: Effects, graphs: int) -> Iterator[Block]:
    yield paragraph(f"not identified in {effects.not_identified} of {graphs} graphs")
    yield titled(f"failed in {_total(effects.failures)}:", _failures(effects.failures))
    full, lines = dict(effects.full.values), []
    for spread in effects.spreads:
        at = "".join(f"{shown_name(name)} = {value}, " for name, value in spread.at)
        low, _, median, _, high = spread.percentiles
        whole = f"; {full[spread.at]:.4g} from all rows" if spread.at in full else ""
        lines.append(
            f"{at}in {len(spread.values)}: median {median:.4g}, "
            f"middle 95% from {low:.4g} to {high:.4g}{whole}"
        )
    if not full:
        lines.append(f"from all rows: {effects.full.failure or 'not identified'}")
    yield facts(lines)
    if effects.spreads:
        yield paragraph(
            "this covers sampling and the choice of graph, where the effect is identified;",
            "it is no confidence interval, and does not cover the method's assumptions",
        )


def _failures(causes: FailureCounts) -> Iterator[str]:
    yield from (f"{times}: {message}" for message, times in causes[:_FAILURES_LISTED])
    if others := _total(causes[_FAILURES_LISTED:]):
        yield f"{others}: other causes"


def _total(causes: FailureCounts) -> int:
    return sum(times for _, times in causes)


def _counted_list(title: str, meaning: str, items: Iterable[str]) -> BlockGroup:
    listed = list(items)
    return titled(f"{title}: {len(listed)} ({meaning})", listed)


def _edges(edges: Iterable[Edge]) -> str:
    return with_bare_indices(", ".join(map(edge_text, edges))) or "no edge"


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(shown_name, names))
