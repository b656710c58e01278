"""Reading and writing any of the formats by name."""

import warnings

from causaldsl.errors import CausalDslWarning, ModelError, UsageError
from causaldsl.formats.draft import Draft
from causaldsl.formats.losses import check_meaning, losses
from causaldsl.formats.registry import FORMATS
from causaldsl.ir.model import Model
from causaldsl.language.compiler import check_size
from causaldsl.lazy import resolve


def read_as(style: str, content: str, name: str) -> Model:
    """The checked model in another tool's text. What it leaves out is among its warnings."""
    check_size(len(content), name)
    draft = Draft(content, name, style)
    resolve(f"formats.{FORMATS[style].module}:read")(draft)
    return draft.model()


def write_as(style: str, model: Model) -> str:
    """The model as another tool's text, with a warning of whatever that leaves out."""
    text = str(resolve(f"formats.{FORMATS[style].module}:write")(model, style))
    try:
        back = read_as(style, text, f"the {style} text")
    except ModelError as error:
        raise UsageError(
            f"{style} cannot hold this model: {error.diagnostics[0].message}"
        ) from None
    report_losses(model, back, style)
    return text


def report_losses(model: Model, back: Model, style: str) -> None:
    """Refuse an export that changes the graph's meaning, and warn of anything else it lacks."""
    check_meaning(model.graph, back.graph, style)
    if lost := "; ".join(losses(model, back)):
        warnings.warn(f"{style} does not hold {lost}", CausalDslWarning, stacklevel=4)
