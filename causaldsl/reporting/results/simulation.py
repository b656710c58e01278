"""Values that come from a model's own equations, as documents."""

from causaldsl.ir.formulas import Value
from causaldsl.ir.indices import shown_name
from causaldsl.language.formula_printer import print_value
from causaldsl.reporting.document import Block, BlockGroup, Document, Figure, Grid, facts, paragraph
from causaldsl.reporting.plots.trajectories import response_plot
from causaldsl.reporting.render import prints
from causaldsl.simulation.computation import HORIZON, Computation, ComputedCase
from causaldsl.simulation.units import Counterfactual


@prints(Computation)
def describe_computation(result: Computation, style: str) -> Document:
    """The value, or one for each setting, and how it was found."""
    blocks: list[Block]
    if result.cases[0].at:
        rows = [
            [", ".join(_equals(*pair) for pair in case.at), _number(case)] for case in result.cases
        ]
        blocks = [paragraph(result.query), BlockGroup([Grid([], rows, labels=2)], indent=2)]
    else:
        blocks = [paragraph(f"{result.query} = {_number(result.cases[0])}")]
    if result.draws:
        draws = f"{result.draws:,} draws"
        blocks.append(paragraph(f"By Monte Carlo with {draws}; ± is one standard error."))
    elif result.methods:
        blocks.append(paragraph(f"Exact, by {' and '.join(result.methods)}."))
    if style != "text" and (plot := response_plot(result)):
        blocks.append(Figure("response", plot, plot.caption))
    return [BlockGroup(blocks)]


@prints(Counterfactual)
def describe_counterfactual(result: Counterfactual, style: str) -> Document:
    """Each variable's value, beside the factual one where they differ."""
    lines = []
    for name, value in result.values.items():
        factual = result.factual.get(name, value)
        change = "" if factual == value else f"  (was {_value(factual)})"
        lines.append(_equals(name, value) + change)
    return [facts(lines)]


def _equals(name: str, value: Value) -> str:
    return f"{name if name == HORIZON else shown_name(name)} = {_value(value)}"


def _value(value: Value) -> str:
    return f"{value:.10g}" if isinstance(value, float) else print_value(value)


def _number(case: ComputedCase) -> str:
    if case.value is None:
        return "undefined: the conditions have probability 0"
    if case.standard_error > 1e-10 * abs(case.value):
        return f"{case.value:.6g} ± {case.standard_error:.2g}"
    return _value(case.value)
