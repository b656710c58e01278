"""A test of independence as a document."""

from collections.abc import Iterator

from causaldsl.independence.result import Independence
from causaldsl.ir.indices import shown_name
from causaldsl.reporting.document import BlockGroup, Document, Grid, paragraph
from causaldsl.reporting.numbers import SMALLEST_P
from causaldsl.reporting.render import prints
from causaldsl.reporting.results.reading import reading_facts


@prints(Independence)
def describe_independence(result: Independence, style: str) -> Document:
    """The hypothesis and its p-value, then what they rest on."""
    given = f" | {', '.join(map(shown_name, result.given))}" if result.given else ""
    p = f"= {result.p_value:.3g}" if result.p_value > SMALLEST_P else f"< {SMALLEST_P}"
    dropped = (
        f", {result.rows_dropped:,} left out for missing values" if result.rows_dropped else ""
    )
    inferred = dict(result.reading.inferred)
    details = {
        "test": result.test,
        **dict(_statistics(result)),
        "declared kinds": ", ".join(
            f"{shown_name(name)} {kind}" for name, kind in result.kinds if name not in inferred
        ),
        **dict(reading_facts(result.reading)),
        "rows": f"{result.rows:,} used{dropped}",
    }
    hypothesis = paragraph(f"{shown_name(result.x)} ⊥ {shown_name(result.y)}{given}: p {p}")
    table = Grid([], [(label, text) for label, text in details.items() if text], labels=2)
    return [BlockGroup([hypothesis, BlockGroup([table], indent=2)])]


def _statistics(result: Independence) -> Iterator[tuple[str, str]]:
    """What the test reports besides its p-value. A user's own may report nothing."""
    if result.statistic is not None:
        yield "statistic", f"{result.statistic:.6g}"
    if result.degrees_of_freedom is not None:
        yield "degrees of freedom", f"{round(result.degrees_of_freedom, 2):.12g}"
    if result.effect_size is not None:
        yield "effect size", f"{result.effect_size:.3g} ({result.effect_measure})"
