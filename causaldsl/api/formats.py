"""Models to and from other tools."""

import warnings
from collections.abc import Sequence
from typing import Any

from causaldsl.api.models import ModelLike, as_model
from causaldsl.errors import CausalDslWarning, UsageError
from causaldsl.formats import objects
from causaldsl.formats.exchange import report_losses, write_as
from causaldsl.formats.registry import CONVENTIONS, NAME_THE_CONVENTION, format_named
from causaldsl.ir.model import Model


def convert(model: ModelLike, to: str) -> str:
    """The model as text in another format, such as "dagitty", "lavaan" or "pcalg-pag".

    Whatever the format cannot hold is named in a `CausalDslWarning`. If the graph itself would
    mean something else, or a name cannot be spelt, this raises a `UsageError`.
    """
    style, checked = format_named(to), as_model(model)
    return checked.to_scm() if style == "scm" else write_as(style, checked)


def to_networkx(model: ModelLike) -> Any:
    """The model as a networkx graph. Edges other than arrows go both ways, with a `link`."""
    checked = as_model(model)
    graph = objects.write_networkx(checked)
    report_losses(checked, objects.read_networkx(graph), "networkx")
    return graph


def from_networkx(graph: Any) -> Model:
    """The checked model of a networkx graph. `observed="no"` marks a latent node."""
    if not hasattr(graph, "is_multigraph"):
        raise UsageError(f"expected a networkx graph, not an object of type {type(graph).__name__}")
    model = objects.read_networkx(graph)
    for warning in model.warnings:
        warnings.warn(warning.message, CausalDslWarning, stacklevel=2)
    return model


def to_matrix(model: ModelLike, convention: str) -> Any:
    """The adjacency matrix in a named convention, as a pandas frame."""
    checked, style = as_model(model), _convention(convention)
    frame = objects.write_frame(checked, style)
    report_losses(checked, objects.read_array(frame, style, None), style)
    return frame


def from_matrix(matrix: Any, convention: str, names: Sequence[str] | None = None) -> Model:
    """The checked model of an array or frame. Without names, columns are `x0`, `x1`, …."""
    return objects.read_array(matrix, _convention(convention), names)


def _convention(name: object) -> str:
    if str(name).lower() not in CONVENTIONS:
        raise UsageError(NAME_THE_CONVENTION)
    return str(name).lower()
