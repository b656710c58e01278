"""Findings that rest on `monotone`, which the model's own equations may refute."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from causaldsl.graphs.reach import ancestors, descendants
from causaldsl.identification.equations.budget import BudgetSpentError, NoFormulaError
from causaldsl.identification.equations.closed_form import closed_forms
from causaldsl.identification.equations.findings import Finding
from causaldsl.identification.equations.queries import equals, setting
from causaldsl.identification.equations.translation import levels_of
from causaldsl.ir import formulas as ir
from causaldsl.ir.model import Model
from causaldsl.ir.queries import ProbabilityOf
from causaldsl.language.names import print_name


def assuming_monotone(model: Model, x: str, y: str, finding: Finding) -> Finding:
    """The finding with its assumption on a binary pair; without a formula if that is false."""
    cause, effect = print_name(x), print_name(y)
    finding = replace(finding, assumptions=(f"monotone {cause} -> {effect}",))
    if not (model.mechanisms and _is_refuted(model, x, y)):
        return finding
    note = (
        f"the equations contradict monotone {cause} -> {effect}: "
        f"in some units, raising {cause} lowers {effect}"
    )
    return replace(finding, formula=None, nonzero=(), note=note)


def _is_refuted(model: Model, x: str, y: str) -> bool:
    for share in _lowered_shares(model, x, y):
        with suppress(NoFormulaError, BudgetSpentError):
            values = (case.formula for case in closed_forms(model, share))
            if any(value is not None and value.is_positive for value in values):
                return True
    return False


def _lowered_shares(model: Model, x: str, y: str) -> Iterator[ir.Formula]:
    """Lower bounds on the share of units that x lowers: in all, and given the paths' inputs."""
    graph, (y0, y1) = model.graph, levels_of(model, y)
    arms = [setting(x, level) for level in levels_of(model, x)]
    affected = descendants(graph, [x])
    between = (affected & ancestors(graph, [y])) - {x}
    inputs = sorted({parent for node in between for parent in graph.parents(node)} - affected)
    finite = tuple(ir.Variable(name) for name in inputs if levels_of(model, name))
    for given in dict.fromkeys([(), finite]):
        highs = (ProbabilityOf((equals(y, y1, arm),), given=given) for arm in arms)
        yield ir.Arithmetic(tuple(highs), ("-",))
    yield ProbabilityOf((equals(y, y1, arms[0]), equals(y, y0, arms[1])))
