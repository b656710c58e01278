"""The words about a counterexample and about what would help."""

from collections.abc import Iterator
from fractions import Fraction

from causaldsl.graphs.graph import Edge
from causaldsl.identification.refusals.counterexample import Counterexample
from causaldsl.identification.refusals.remedies import Remedy
from causaldsl.identification.result import Identification
from causaldsl.identification.terms import Fixed, Setting, Slot
from causaldsl.ir.model import Model
from causaldsl.reporting.notation.blocks import Items, Paragraph
from causaldsl.reporting.prose.narration import Narrator

_MOST_SHOWN = 5
_KINDS = {"measure": "measurements", "experiments": "experiments", "rule_out": "edges"}
_HELP = "Any one of these would identify it:"


def refusal_paragraphs(result: Identification, narrator: Narrator) -> list[Paragraph]:
    """The counterexample and the remedies."""
    items = list(_remedies(result, narrator))
    remedies: Paragraph = [_HELP, Items(items)] if items else []
    return [[*_two_models(result, narrator)], [*remedies, *_cuts(result)]]


def _two_models(result: Identification, narrator: Narrator) -> Iterator[str]:
    """The values that a counterexample or a witness gives the query."""
    found = result.two_models
    if found is None:
        return
    first, second = map(_rounded, found.values)
    yield "Two positive models of the graph agree on all the data, yet"
    if isinstance(found, Counterexample):
        at: dict[Slot, Setting] = {(name, 0): Fixed(level) for name, level in found.at.items()}
        query = narrator.math(narrator.printer.doprint(found.query.at(at)))
        yield f"{query} is {first} in one and {second} in the other."
        if found.other_levels:
            names = narrator.names(found.other_levels)
            yield f"They give {names} other levels than the model does."
    else:
        query = narrator.math(narrator.printer.quantity(found.concrete_query))
        yield f"{query} is {first} in one and {second} in the other."


def _rounded(value: Fraction | float) -> str:
    return f"{round(float(value), 5) + 0:.5f}".rstrip("0").rstrip(".")


def _remedies(result: Identification, narrator: Narrator) -> Iterator[str]:
    if not (remedies := result.remedies):
        return

    def edge(ends: Edge) -> str:
        symbol = narrator.printer.symbol
        return narrator.math(narrator.printer.linked(symbol(ends[0]), ends[1], symbol(ends[2])))

    for each in remedies.measure[:_MOST_SHOWN]:
        yield f"measure {_measured(each, result.model, narrator)}"
    for each in remedies.experiments[:_MOST_SHOWN]:
        yield _experiments(each, result.model, narrator)
    for each in remedies.rule_out[:_MOST_SHOWN]:
        yield f"rule out {' and '.join(map(edge, each.rule_out))}"


def _measured(remedy: Remedy, model: Model, narrator: Narrator) -> str:
    parts = []
    for place in sorted({place for _, place in remedy.measure}):
        source, words = (
            model.data[place],
            narrator.names(n for n, p in remedy.measure if p == place),
        )
        if model.sources:
            words += f" in the data on {narrator.names(source.variables)}"
            words += f" given {narrator.names(source.given)}" * bool(source.given)
            words += f" under do({narrator.names(source.do)})" * bool(source.do)
            words += f" from {narrator.printer.escape(source.domain)}" if source.domain else ""
        parts.append(words)
    return "; and ".join(parts)


def _experiments(remedy: Remedy, model: Model, narrator: Narrator) -> str:
    where = " in the whole target population" * bool(model.sources or model.graph.selection)
    if remedy.experiments == ((),):
        return f"record all observed variables together{where}"
    first, *others = (narrator.names(do) + " together" * (len(do) > 1) for do in remedy.experiments)
    return f"run an experiment on {first}{''.join(f' and one on {do}' for do in others)}{where}"


def _cuts(result: Identification) -> Iterator[str]:
    if not (remedies := result.remedies):
        return
    if more := sum(len(getattr(remedies, kind)[_MOST_SHOWN:]) for kind in _KINDS):
        yield f"The JSON form lists {more:,} more."
    if remedies.cut:
        kinds = " and ".join(_KINDS[kind] for kind in remedies.cut)
        yield f"The search for {kinds} that would help was cut short."
