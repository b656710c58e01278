"""The tests of a model's implications as a document."""

from collections.abc import Iterator, Sequence

from causaldsl.falsification.result import Check, Falsification
from causaldsl.ir.indices import shown_name
from causaldsl.language.printer import print_names
from causaldsl.reporting.document import Block, BlockGroup, Grid, Items, Paragraph, facts, titled
from causaldsl.reporting.numbers import p_text
from causaldsl.reporting.render import prints
from causaldsl.reporting.results.reading import reading_lines

_COMMAND = "causaldsl falsify"


@prints(Falsification, in_notebook=True)
def describe_falsification(result: Falsification, style: str) -> Iterator[Block]:
    """The verdict, the objections, the tests from the smallest p-value up, and the untested."""
    tested = sorted(
        (check for check in result.checks if check.status != "untested"),
        key=lambda check: (float(f"{check.p_value:.6g}"), check.x, check.y),
    )
    rejected = [check for check in tested if check.status == "rejected"]
    untested = list(_untested(result))
    verdict = _verdict(result, len(rejected), len(tested), is_complete=not untested)
    yield Paragraph([verdict, *_setting(result)])
    yield Items([*map(objection, rejected)], marker="", command=_COMMAND)
    if tested:
        header = [
            "" if style == "text" else "independence",
            "test",
            "rows",
            "effect",
            "p",
            "Holm p",
            "",
        ]
        yield BlockGroup([Grid(header, [*map(_cells, tested)], command=_COMMAND)], indent=2)
        yield Paragraph([*_notes(tested)])
    yield titled("Untested:", untested, command=_COMMAND)
    yield facts(reading_lines(result.reading))


def _verdict(result: Falsification, rejected: int, tested: int, *, is_complete: bool) -> str:
    if not tested:
        reason = "it implies no independence" if is_complete else "no implication could be tested"
        return f"The model is untested: {reason}."
    count = f"{rejected or 'none'} of {tested:,} tests failed"
    rest = "" if is_complete else ", and some implications are untested"
    return f"The model is {result.status} at level {result.alpha:g}: {count}{rest}."


def _setting(result: Falsification) -> Iterator[str]:
    """How the rows are taken to have come about, unless by plain observation."""
    source = result.source
    if source.do:
        yield f"The rows are taken as an experiment on {print_names(source.do)}."
    if source.given:
        yield f"The rows are taken as selected by {print_names(source.given)}."
    if source.domain is not None:
        yield f"The rows are taken as from {shown_name(source.domain)}."


def objection(check: Check) -> str:
    """The missing edge that a rejected check speaks for."""
    x, others = shown_name(check.x), " or ".join(map(shown_name, (check.y, *check.jointly)))
    if check.do:
        why = f"P({_outcomes_given(check)}) depends on {x}"
    elif check.given:
        why = f"they are dependent given {_conditions(check)}"
    else:
        why = "they are dependent"
    return f"The data object to the missing edge between {x} and {others}: {why}."


def _conditions(check: Check) -> str:
    return ", ".join(
        f"{shown_name(name)} = 1" if name in check.recorded_by else shown_name(name)
        for name in sorted(check.given)
    )


def _cells(check: Check) -> list[str]:
    effect = "" if check.effect_size is None else f"{check.effect_size:.3f}"
    numbers = f"{check.rows:,}", effect, p_text(check.p_value)
    mark = "rejected" if check.status == "rejected" else ""
    return [_claim(check), str(check.test), *numbers, p_text(check.adjusted_p_value), mark]


def _notes(tested: Sequence[Check]) -> Iterator[str]:
    if measures := {f"{c.effect_measure} for {c.test}" for c in tested if c.effect_measure}:
        yield f"Effect sizes: {'; '.join(sorted(measures))}."
    tests = {check.test for check in tested}
    if tests & {"fisher-z", "mixed"}:
        yield "Linear relations are assumed; the test kernel allows curved ones."
    if tests & {"gcm", "gcm-weighted"}:
        yield "The test gcm allows for curves, and takes over where a quicker test would reject."
    if "gcm-weighted" in tests:
        yield "It weights the complete rows, taking the gaps to be missing at random."
    if "verma-linear" in tests:
        yield "The test verma-linear assumes linear relations."


def _untested(result: Falsification) -> Iterator[str]:
    yield from (f"{_claim(c)}: {c.reason}" for c in result.checks if c.status == "untested")
    for name in result.implications.cut:
        yield f"any further {name}: the list was cut short; a higher limit searches further"


def _claim(check: Check) -> str:
    return f"{shown_name(check.x)} ⊥ {_outcomes_given(check)}"


def _outcomes_given(check: Check) -> str:
    """`y | z, do(w)`."""
    outcomes = print_names((check.y, *check.jointly))
    conditions = [_conditions(check)] if check.given else []
    if check.do:
        conditions.append(f"do({print_names(check.do)})")
    return f"{outcomes} | {', '.join(conditions)}" if conditions else outcomes
