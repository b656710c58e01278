"""The slow work, which a background process does: verdicts on queries, and reading tables."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from causaldsl.api.identification import identify
from causaldsl.errors import CausalDslError
from causaldsl.identification.result import Identification
from causaldsl.ir.model import Model
from causaldsl.language.analysis import Analysis
from causaldsl.reporting.prose.identification import estimand_lines, name_sets
from causaldsl.reporting.prose.narration import narrators

_LONGEST_FORMULA = 160


@lru_cache(maxsize=4)
def _model(source: str) -> Model | None:
    analysis = Analysis(source, "")
    return analysis.model if analysis.is_whole else None


def _about(source: str, query: int, write: Callable[[Identification], str]) -> str | None:
    if (model := _model(source)) is None or query >= len(model.queries):
        return None
    try:
        return write(identify(model, model.queries[query]))
    except CausalDslError as error:
        return f"not answered: {error}"


def verdict(source: str, query: int) -> str | None:
    """One line on the query with this number, if it has one. A formula is never cut short."""
    return _about(source, query, _in_one_line)


def explanation(source: str, query: int) -> str | None:
    """What `identify --level result` prints."""
    return _about(source, query, lambda result: result.render("text", "result"))


def _in_one_line(result: Identification) -> str:
    narrator = narrators(result.model, "text")[0]
    name_sets(result, narrator.printer)
    words = narrator.verdict(result).removeprefix("is ")
    if result.proof is None:
        if any(each.is_query and each.formula is not None for each in result.with_assumptions):
            words += " from the graph alone; hover for what further assumptions give"
        return words
    formula = " ".join(a.formula for a in estimand_lines(result, result.proof, narrator.printer))
    formula = " ".join(formula.split())
    if len(formula) > _LONGEST_FORMULA:
        return f"{words}; hover for the formula"
    has_remarks = any(narrator.remarks(result))
    return f"{words}: {formula}{'; hover for what it assumes' if has_remarks else ''}"


def columns(file: Path) -> list[str]:
    """The names of a table's columns; none if it cannot be read."""
    from causaldsl.data.cells import Request  # Most models name no table.
    from causaldsl.data.files import from_file
    from causaldsl.data.read import header_of

    try:
        return list(header_of(from_file(file, Request(wanted=()))))
    except CausalDslError:
        return []
