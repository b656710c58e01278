"""How a table was read, in the same words under every result."""

from collections import defaultdict
from collections.abc import Iterator

from causaldsl.data.summary import Gap, ReadSummary
from causaldsl.errors import first_few
from causaldsl.ir.indices import shown_name
from causaldsl.reporting.numbers import counted

_LISTED = 20


def reading_facts(summary: ReadSummary) -> Iterator[tuple[str, str]]:
    """A label in lower case and a text, for each thing that there is to say."""
    names = defaultdict(list)
    for name, kind in summary.inferred:
        names[kind].append(shown_name(name))
    if names:
        yield (
            "inferred kinds",
            "; ".join(f"{k} {first_few(names[k], _LISTED)}" for k in sorted(names)),
        )
    if summary.order:
        yield "order in time", summary.order
    if summary.set_aside:
        yield (
            "set aside",
            ", ".join(f"{shown_name(name)} ({why})" for name, why in summary.set_aside),
        )
    if summary.gaps:
        gaps = sorted(summary.gaps, key=lambda gap: -gap.rows)
        yield "missing values", first_few(gaps, _LISTED, _gap_text)
    if zeros := [f"{shown_name(name)} in {counted(n, 'row')}" for name, n in summary.zero_rows]:
        yield "left out for a 0", first_few(zeros, _LISTED)
    if summary.totals_dropped:
        yield "totals left out", counted(summary.totals_dropped, "row")
    if summary.encoding:
        yield "inferred encoding", summary.encoding


def reading_lines(summary: ReadSummary) -> list[str]:
    """The facts as lines such as "Inferred kinds: binary x; continuous y"."""
    return [f"{label.capitalize()}: {text}" for label, text in reading_facts(summary)]


def _gap_text(gap: Gap) -> str:
    text = f"{shown_name(gap.column)} in {counted(gap.rows, 'row')}"
    if gap.token is None:
        return text
    return f"{text} ({gap.token!r})" if gap.token else f"{text} (blank)"
