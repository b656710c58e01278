"""Graphs, projections, separations, verdicts and comparisons as documents."""

from collections.abc import Iterator

from causaldsl.graphs.comparison import EdgeDifference, GraphComparison, PrecisionRecall
from causaldsl.graphs.graph import STRUCTURAL_KINDS, Edge, Graph, Nodes, visible_edges
from causaldsl.graphs.independences import SeparationTest
from causaldsl.graphs.projection import Projection
from causaldsl.graphs.properties import Verdict
from causaldsl.graphs.reach import Path
from causaldsl.ir.sources import Missingness
from causaldsl.language.printer import print_graph, print_missingness, print_names, print_path
from causaldsl.reporting.document import (
    Block,
    BlockGroup,
    Code,
    Comments,
    Grid,
    facts,
    paragraph,
)
from causaldsl.reporting.render import prints


@prints(Graph, is_scm=True)
def describe_graph(graph: Graph, style: str) -> Iterator[Block]:
    """The graph's .scm text."""
    yield Code(print_graph(graph))


@prints(Projection, is_scm=True)
def describe_projection(graph: Projection, style: str) -> Iterator[Block]:
    """An .scm file whose comments mark visible edges and give the paths behind new ones."""
    visible, paths = set(visible_edges(graph)), graph.paths
    sort = "hidden path" if graph.kind in STRUCTURAL_KINDS else "inducing path"
    lines = print_graph(Graph(graph.kind, graph.nodes, (), (), graph.selection)).splitlines()
    if graph.is_diagram:
        lines += (print_missingness(Missingness(*pair)) for pair in graph.indicator_of.items())
    if graph.edges:
        lines.append("")
    for edge in graph.edges:
        notes = ["visible"] if edge[::2] in visible else []
        if edge in paths:
            notes.append(f"{sort}: {print_path(paths[edge])}")
        lines.append(f"{_edge(edge):<16}  # {'; '.join(notes)}" if notes else _edge(edge))
    yield BlockGroup([Comments([facts(_what_is_lost(graph))]), Code("\n".join(lines))])


def _what_is_lost(graph: Projection) -> Iterator[str]:
    source = graph.source
    if source.latent:
        yield f"Latents projected out: {print_names(source.latent)}"
    if conditioned := source.selection - graph.selection:
        yield f"Conditioned on selection: {print_names(conditioned)}"
    if graph.indicator_of and not graph.is_diagram:
        partial = print_names(graph.indicator_of)
        yield f"This is the graph of the true values. It cannot say that {partial} may be missing."
    if source.kind in ("pdag", "pmg") and graph.kind in ("cpdag", "pag"):
        yield "Orientations that came from knowledge are dropped."
    hides = source.latent or source.selection or source.kind not in ("dag", "cpdag", "pdag")
    if graph.kind == "cpdag" and hides:
        yield "This CPDAG has the model's separations, but its arrows need not be causes there."


@prints(SeparationTest)
def describe_separation(answer: SeparationTest, style: str) -> Iterator[Block]:
    """The answer, and the open path if there is one."""
    sides = f"{_name_or_set(answer.x)} and {_name_or_set(answer.y)}"
    conditions = [print_names(answer.given)] if answer.given else []
    if answer.selection:
        conditions.append(f"selection on {print_names(answer.selection)}")
    given = f"given {' and '.join(conditions) or 'nothing'}"
    if answer.path is None:
        yield paragraph(f"{sides} are separated {given}.")
    else:
        yield paragraph(f"{sides} are not separated {given}. This path is open:")
        yield BlockGroup([paragraph(print_path(answer.path))], indent=4)


@prints(Verdict)
def describe_verdict(verdict: Verdict, style: str) -> Iterator[Block]:
    """Yes, or no with the reason."""
    claim = verdict.claim
    yield paragraph(f"Yes, {claim}." if verdict else f"No, not {claim}: {verdict.reason}.")


@prints(GraphComparison)
def describe_comparison(comparison: GraphComparison, style: str) -> Iterator[Block]:
    """What was compared, the scores, and each pair that differs."""
    yield paragraph(f"Compared {' with '.join(comparison.compared)}.")
    scores = [
        ["SHD", str(comparison.shd)],
        ["Adjacencies", _score(comparison.adjacencies)],
        ["Arrowheads", _score(comparison.arrowheads)],
    ]
    yield Grid([], scores, labels=2)
    yield facts(map(_difference, comparison.differences))


def _score(score: PrecisionRecall) -> str:
    precision, recall = (
        "undefined" if share is None else f"{share:.3f}"
        for share in (score.precision, score.recall)
    )
    return (
        f"precision {precision} ({score.correct} of {score.found}), "
        f"recall {recall} ({score.correct} of {score.true})"
    )


def _difference(difference: EdgeDifference) -> str:
    found, truth = (" and ".join(map(_edge, edges)) for edges in difference)
    if found and truth:
        return f"differs  {found}  (true: {truth})"
    return f"extra    {found}" if found else f"missing  {truth}"


def _name_or_set(nodes: Nodes) -> str:
    return print_names(nodes) if len(nodes) == 1 else f"{{{print_names(nodes)}}}"


def _edge(edge: Edge) -> str:
    return print_path(Path(edge[::2], (edge[1],)))
