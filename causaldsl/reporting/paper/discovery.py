"""What a report says of a graph that was learnt from data."""

from collections.abc import Iterator

from causaldsl.discovery.registry import METHODS
from causaldsl.discovery.result import Discovery
from causaldsl.ir.indices import lag_of
from causaldsl.language.stability import edge_text
from causaldsl.reporting.document import Block, BlockGroup, Grid, Items, paragraph, titled
from causaldsl.reporting.numbers import counted
from causaldsl.reporting.results.discovery import (
    SCHEMES,
    SHOWN_FROM,
    consensus_blocks,
    doubt_blocks,
    table_facts,
)

_MARKS = {
    "cpdag": "That is a class of diagrams which fit equally well. All of them have its arrows; a "
    "plain line may point either way.",
    "pag": "That is a class of diagrams which may have hidden causes. "
    "An arrowhead says that its variable does not cause the other, and a tail that it does; "
    "a circle may be either.",
    "cpag": "That is what some diagrams share which may have loops. A tail says that its variable "
    "causes the other, directly or not, and an arrowhead that it does not; a circle may be either.",
}
_FORMS = {
    ("gaussian-bic", "fisher-z"): "Relations are linear, with additive noise.",
    ("copula-bic", "copula"): "Each column is a rising function of a normal variable, and those "
    "variables are linearly related (a Gaussian copula).",
    ("basis-bic", "basis"): "Each variable is a smooth function of its causes, plus noise.",
}


def discovery_sections(found: Discovery) -> dict[str, list[Block]]:
    """The blocks that open each section, by its title."""
    doubts = [block for block in doubt_blocks(found) if block != BlockGroup([])]
    return {
        "Summary": [paragraph(*_summary(found))],
        "Assumptions": [paragraph("The search assumes:"), Items([*_assumed(found)], "  - ")],
        "Methods": [
            paragraph(*_method(found)),
            titled("On the table and the fit:", table_facts(found)),
        ],
        "Diagnostics": [*_stability(found), *doubts],
    }


def _method(found: Discovery) -> Iterator[str]:
    yield f"The search is '{found.method}' ({METHODS[found.method].summary})."
    if found.reason:
        yield f"It was chosen because {found.reason}."
    used = ((name, v) for name, v in found.options.items() if v is not None and v is not False)
    if settings := [name if value is True else f"{name} = {value}" for name, value in used]:
        yield f"Its settings are {', '.join(settings)}."
    if stability := found.stability:
        yield (
            f"It was repeated on {counted(len(stability.graphs), 'resample')}, each of "
            f"{SCHEMES[stability.resampling]} ({stability.rows:,}), with seed {stability.seed}. "
            "The graph shown is their consensus."
        )
        if failed := sum(times for _, times in stability.failures):
            yield f"The search failed in {failed:,} more, which are left out of every share."


def _stability(found: Discovery) -> Iterator[Block]:
    if not (stability := found.stability) or not stability.graphs:
        return
    pairs = sorted(stability.frequencies, key=lambda each: (-each.adjacent, each.pair))
    rows = [
        [
            " and ".join(each.pair),
            ", ".join(f"{edge_text(edge)} ({share:.0%})" for edge, share in each.edges),
            f"{each.adjacent:.0%}",
        ]
        for each in pairs
        if each.adjacent >= SHOWN_FROM
    ]
    yield paragraph(f"These pairs are joined in at least {SHOWN_FROM:.0%} of the resamples.")
    yield Grid(["pair", "edges found", "joined"], rows, labels=2, command="causaldsl discover")
    yield from consensus_blocks(stability, found.graph)


def _summary(found: Discovery) -> Iterator[str]:
    graph = found.graph
    arrows = sum(link == "->" for _, link, _ in graph.edges)
    variables = sum(not lag_of(name) for name in graph.nodes)
    kind = "graph with loops allowed" if graph.kind == "cyclic" else graph.kind.upper()
    rows = f" from {counted(found.data.rows, 'row')}" if found.data.rows else ""
    yield (
        f"The method '{found.method}' learnt a {kind}{rows}: "
        f"{counted(len(graph.edges), 'edge')} among {counted(variables, 'variable')}, "
        f"{arrows:,} of them directed."
    )
    yield _MARKS.get(graph.kind, "")
    for name, own in (each for each in found.targets if each[1]):
        yield f"The experiment '{name}' changes {', '.join(own)}."
    if found.cut:
        yield "The search was cut short, so this is only the best graph up to then."
    if found.stability and (shares := found.stability.of_edges(graph)):
        firm = sum(share >= 0.8 for share in shares.values())
        yield f"{firm:,} of the edges recur in at least 80% of the resamples."
    elif not found.stability:
        yield "Its stability was not measured; --bootstrap does that."
    if aside := found.data.reading.set_aside:
        yield f"{counted(len(aside), 'column')} took no part; the methods say why."


def _assumed(found: Discovery) -> Iterator[str]:
    graph = found.graph
    latents, cycles = METHODS[found.method].allows(found.options)
    if (graph.kind in ("dag", "cpdag", "pdag") and not graph.latent) or (cycles and not latents):
        yield "Causal sufficiency: no two variables share an unmeasured cause."
    else:
        yield "Variables may share unmeasured causes."
    is_series = "lags" in found.options
    if cycles:
        yield "There may be feedback loops, and each row is at their one equilibrium."
    else:
        yield f"Acyclicity: there are no feedback loops{' within one step' * is_series}."
    if found.weights or (graph.kind in ("dag", "cyclic") and not is_series):
        yield "The form of the equations and of their noise, which gives the arrows, is right."
    else:
        yield "Faithfulness: each independence in the data is owed to the graph."
    used = {found.options.get("score"), found.options.get("test")}
    yield from (form for names, form in _FORMS.items() if used.intersection(names))
    if is_series:
        yield f"The process is stationary, and no effect takes over {found.options['lags']} steps."
    elif found.targets:
        yield "Rows are independent, and no variable decided which experiment a row is in."
    else:
        yield "Rows are independent draws from one population."
