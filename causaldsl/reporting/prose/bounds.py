"""The words about the bounds on a query."""

from collections.abc import Iterator

from causaldsl.identification.bounds.result import Bounds
from causaldsl.identification.bounds.variables import may_be_programmed
from causaldsl.identification.result import Identification
from causaldsl.reporting.notation.blocks import Display, Paragraph
from causaldsl.reporting.prose.narration import Narrator


def bounds_paragraph(result: Identification, narrator: Narrator) -> Paragraph:
    """The bounds and what would give some; empty if there is nothing to say."""
    paragraph: Paragraph = []
    if bounds := result.bounds:
        bound = narrator.printer.bound
        lines = [*bound("at least", bounds.lower), *bound("at most", bounds.upper)]
        paragraph += [_heading(bounds), Display(lines)]
    return [*paragraph, *_remarks(result, narrator)]


def _heading(bounds: Bounds) -> str:
    return f"Bounds ({bounds.method}; {'sharp' if bounds.sharp else 'not known to be sharp'}):"


def _remarks(result: Identification, narrator: Narrator) -> Iterator[str]:
    if result.bounds and result.bounds.any_value:
        yield f"Any value of {narrator.names(result.bounds.any_value)} gives the same bounds."
    if kinds := result.bounding.undeclared:
        names = narrator.names(kind.variable for kind in kinds)
        scale = "binary" if all(kind.scale == "binary" for kind in kinds) else None
        how = "'binary', or 'discrete' with levels," if scale else "'discrete' with levels"
        gain = (
            "bring an instrument into the bounds" if result.bounds else "give formulas for bounds"
        )
        yield f"Declaring {names} as {how} would {gain}."
    is_given = any(each.is_query and each.formula is not None for each in result.with_assumptions)
    if not is_given and may_be_programmed(result.model, result.asked.formula):
        if not result.bounds:
            yield "If its variables have few levels, 'estimate' computes bounds from the data."
        elif not result.bounds.sharp:
            yield "From the data, 'estimate' may compute tighter bounds."
