"""Models to and from other tools."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from causaldsl.api.models import Convention, FormatName, ModelLike, as_model
from causaldsl.errors import CausalDslWarning, UsageError
from causaldsl.formats import objects
from causaldsl.formats.exchange import report_losses, write_as
from causaldsl.formats.registry import CONVENTIONS, NAME_THE_CONVENTION, format_named
from causaldsl.ir.model import Model

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from numpy.typing import ArrayLike


def convert(model: ModelLike, to: FormatName) -> str:
    """Write a model in another tool's format.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    to
        The format.

    Returns
    -------
    str
        The file's text. Whatever the format cannot hold is named in a `CausalDslWarning`.

    Raises
    ------
    UsageError
        If the graph itself would mean something else, or a name cannot be spelt.

    Examples
    --------
    >>> import causaldsl
    >>> print(causaldsl.convert(causaldsl.parse("x -> m -> y"), "lavaan"), end="")
    m ~ x
    y ~ m
    """
    style, checked = format_named(to), as_model(model)
    return checked.to_scm() if style == "scm" else write_as(style, _without_past(checked))


def _without_past(model: Model) -> Model:
    """No other tool knows a process, whose edges alone would say something else."""
    if model.is_process:
        raise UsageError(
            "no other format holds a process with an endless past; export its last steps, which "
            "project gives (--to admg)"
        )
    return model


def to_networkx(model: ModelLike) -> "nx.DiGraph":
    """Make a networkx graph of a model.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.

    Returns
    -------
    networkx.DiGraph
        Edges other than arrows go both ways, with the attribute `link`.

    Examples
    --------
    >>> import causaldsl
    >>> list(causaldsl.to_networkx(causaldsl.parse("x -> y")).edges)
    [('x', 'y')]
    """
    checked = _without_past(as_model(model))
    graph = objects.write_networkx(checked)
    report_losses(checked, objects.read_networkx(graph), "networkx")
    return graph


def from_networkx(graph: "nx.Graph") -> Model:
    """Read a model from a networkx graph.

    Parameters
    ----------
    graph
        The graph. The attribute `observed="no"` marks a latent node.

    Returns
    -------
    Model
        The checked model.

    Examples
    --------
    >>> import causaldsl
    >>> import networkx
    >>> causaldsl.from_networkx(networkx.DiGraph([("x", "y")])).graph.edges
    (('x', '->', 'y'),)
    """
    if not hasattr(graph, "is_multigraph"):
        raise UsageError(f"expected a networkx graph, not an object of type {type(graph).__name__}")
    model = objects.read_networkx(graph)
    for warning in model.warnings:
        warnings.warn(warning.message, CausalDslWarning, stacklevel=2)
    return model


def to_matrix(model: ModelLike, convention: Convention) -> "pd.DataFrame":
    """Make the adjacency matrix of a model's graph.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    convention
        How entries code edges: "pcalg-cpdag", "pcalg-pag", "causal-learn" or "gcastle".

    Returns
    -------
    pandas.DataFrame
        A square frame with the variables' names on both axes.

    Examples
    --------
    >>> import causaldsl
    >>> causaldsl.to_matrix(causaldsl.parse("x -> y"), "gcastle")
       x  y
    x  0  1
    y  0  0
    """
    checked, style = _without_past(as_model(model)), _convention(convention)
    frame: pd.DataFrame = objects.write_frame(checked, style)
    report_losses(checked, objects.read_array(frame, style, None), style)
    return frame


def from_matrix(
    matrix: "ArrayLike | pd.DataFrame", convention: Convention, names: Sequence[str] | None = None
) -> Model:
    """Read a model from an adjacency matrix.

    Parameters
    ----------
    matrix
        A square array or frame.
    convention
        How entries code edges: "pcalg-cpdag", "pcalg-pag", "causal-learn" or "gcastle".
    names
        The variables. By default they are a frame's columns, or else `x0`, `x1` and so on.

    Returns
    -------
    Model
        The checked model.

    Examples
    --------
    >>> import causaldsl
    >>> causaldsl.from_matrix([[0, 1], [0, 0]], "gcastle", ["x", "y"]).graph.edges
    (('x', '->', 'y'),)
    """
    return objects.read_array(matrix, _convention(convention), names)


def _convention(name: object) -> str:
    if str(name).lower() not in CONVENTIONS:
        raise UsageError(NAME_THE_CONVENTION)
    return str(name).lower()
