"""The report's part of the page, which a background process writes."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

from causaldsl.api.report import report
from causaldsl.errors import CausalDslWarning
from causaldsl.ir.model import Model
from causaldsl.reporting.document import Heading
from causaldsl.reporting.render import document_of
from causaldsl.reporting.report import Report, attempt
from causaldsl.reporting.writers.html import HtmlWriter


class Written(NamedTuple):
    """A report as HTML, why it lacks the data or is empty, and its warnings."""

    html: str = ""
    error: str = ""
    warnings: tuple[str, ...] = ()


def written(model: Model, options: dict[str, Any]) -> Written:
    """The report with these keywords. If its data are refused, the graph still gives answers."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CausalDslWarning)
        found, error = attempt(lambda: report(model, **options)), ""
        if isinstance(found, str):
            sources = tuple(replace(each, file=None) for each in model.sources)
            bare = replace(model, sources=sources)
            error, found = found, attempt(lambda: report(bare, query=options["query"]))
        html = _without_diagram(found) if isinstance(found, Report) else ""
    doubts = (str(each.message) for each in caught if each.category is CausalDslWarning)
    return Written(html, error, tuple(dict.fromkeys(doubts)))


def _without_diagram(found: Report) -> str:
    """The page has the diagram above."""
    blocks = document_of(found, "html")
    if Heading(1, "Diagram") in blocks:
        first = blocks.index(Heading(1, "Diagram"))
        del blocks[first : first + 2]
    return HtmlWriter().body(blocks)
