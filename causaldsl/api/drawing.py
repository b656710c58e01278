"""Diagrams of models and of results."""

from dataclasses import replace
from typing import TypeAlias

from causaldsl.api.arguments import Names, as_set, in_window, variables
from causaldsl.api.graphs import compare
from causaldsl.api.models import ModelLike, as_model, as_query
from causaldsl.discovery.result import Discovery
from causaldsl.errors import UsageError
from causaldsl.files import one_run
from causaldsl.fitting.result import Fit
from causaldsl.graphs.comparison import GraphComparison
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.properties import check_well_formed
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query
from causaldsl.options import one_of, switch
from causaldsl.reporting.drawing.diagram import (
    Direction,
    Emphasis,
    Numbers,
    as_compared,
    diagram,
    loop_diagram,
)
from causaldsl.reporting.drawing.picture import picture_of
from causaldsl.reporting.drawing.result import Drawing

Subject: TypeAlias = ModelLike | Fit | GraphComparison
Highlight: TypeAlias = Names | Emphasis


@one_run()
def draw(
    model: Subject,
    *,
    query: str | Query | None = None,
    highlight: Highlight | None = None,
    truth: ModelLike | None = None,
    weights: Numbers | bool | None = None,
    stability: Numbers | bool | None = None,
    loops: bool = False,
    direction: Direction = "right",
    key: bool = True,
    title: str | None = None,
) -> Drawing:
    """Draw a diagram.

    Parameters
    ----------
    model
        A model, a graph, a discovery, a fit, a comparison, or the path of a model file.
    query
        Its treatments and outcomes are picked out. By default they are those that all of the
        model's queries share.
    highlight
        An adjustment set, a path, a hedge, a result that holds one of these, or a step of a
        derivation, whose cut graph is then drawn.
    truth
        A graph to overlay, as `compare` sees the two.
    weights
        Numbers to write on edges: a mapping from pairs, or rows of (from, to, number). True takes
        them from the linear equations, which is the default for a fit or a discovery.
    stability
        Shares from 0 to 1 to shade edges by, in the same forms. A bootstrap's consensus, or its
        file, is shaded unless this is False.
    loops
        For a process: one node for each series, with delays and signs on the edges, and each
        feedback loop marked as reinforcing or balancing. By default its last steps are drawn.
    direction
        Where causes lead, unless the model gives positions.
    key
        Explain what is picked out.
    title
        What a screen reader says.

    Returns
    -------
    Drawing
        The diagram, which gives SVG, PNG, PDF and TikZ.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("z -> x, y; x -> y")
    >>> drawing = causaldsl.draw(model, query="P(y | do(x))", highlight={"z"})
    >>> drawing.description
    'Edges: x -> y; z -> x; z -> y.'
    """
    one_of("direction", direction, Direction)
    comparison = model if isinstance(model, GraphComparison) else None
    drawn = _model_of(model)
    if switch("loops", loops):
        if any(each is not None for each in (query, highlight, truth, weights, stability)):
            raise UsageError("a diagram of loops shows no query, highlight, overlay or numbers")
        return loop_diagram(drawn, key=key, title=title)
    if highlight is not None and (comparison or truth is not None):
        raise UsageError("an overlay and a highlight cannot be shown in one drawing")
    if truth is not None:
        if comparison:
            raise UsageError("a comparison already holds its truth")
        true_model = _model_of(truth)
        for each in (drawn, true_model):
            picture_of(each)  # It refuses what is too large, before that is projected.
        comparison = compare(drawn, true_model)
        drawn = as_compared(drawn, true_model, comparison)
    if highlight is not None and not isinstance(highlight, Emphasis):
        names = as_set(highlight, "the highlight")
        highlight = variables(in_window(drawn, names), names, "the highlight", empty=True)
    numbers: Numbers | Fit | bool | None = weights
    if weights is None or weights is True:
        if isinstance(model, Fit):
            numbers = model
        elif isinstance(model, Discovery) and model.weights:
            numbers = None if comparison else model.weights
    return diagram(
        drawn,
        query=None if query is None else as_query(drawn, query),
        highlight=highlight,
        comparison=comparison,
        weights=numbers,
        stability=stability,
        direction=direction,
        key=key,
        title=title,
    )


def _model_of(model: Subject) -> Model:
    if isinstance(model, GraphComparison):
        return Model(model.graphs[0])
    if isinstance(model, Fit):
        return as_model(model.model)
    if isinstance(model, Graph):
        check_well_formed(model)
    if isinstance(model, Discovery):
        shares = model.stability.of_edges(model.graph) if model.stability else {}
        bare = model.to_model() if model.to_model().is_process else Model(model.graph)
        return replace(bare, stability=tuple(shares.items()))
    return as_model(model)
