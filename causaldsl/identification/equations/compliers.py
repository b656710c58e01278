"""The effect among compliers (Imbens and Angrist 1994)."""

from collections.abc import Iterator
from dataclasses import replace

from causaldsl.graphs.reach import descendants
from causaldsl.identification.equations.findings import Finding
from causaldsl.identification.equations.queries import equals, estimand_of, quantities_in, setting
from causaldsl.identification.equations.translation import levels_of
from causaldsl.ir import formulas as ir
from causaldsl.ir.model import Model
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Quantity
from causaldsl.language.names import print_name


def complier_effects(model: Model, query: ir.Formula) -> Iterator[Finding]:
    """For each effect in the query and each monotone instrument, the ratio of the latter's effects.

    If z acts on y through x alone and never lowers x, it moves y only in the units whose x it
    moves. Both of its effects are identified like any other, from whatever data there are.
    """
    graph = model.graph
    asked = dict.fromkeys(e for q in quantities_in(model, query) for e in _effects_in(q))
    for x, outcome, conditions in asked:
        [y] = ir.variables_in(outcome)
        for z in sorted(each.cause for each in model.monotone if each.effect == x):
            binary = len(levels_of(model, z)) == len(levels_of(model, x)) == 2
            excluded = y not in descendants(graph, [z], avoiding={x})
            if binary and excluded and z in graph.observed and y in descendants(graph, [x]):
                affected = descendants(graph, [z])
                given = tuple(c for c in conditions if _is_unaffected(c, affected))
                yield from _complier_effect(model, z, x, outcome, given)


def _is_unaffected(condition: ir.Formula, affected: frozenset[str]) -> bool:
    variables = (part for part in ir.parts_of(condition) if isinstance(part, ir.Variable))
    return not any(variable.under or variable.name in affected for variable in variables)


def _effects_in(quantity: Quantity) -> Iterator[tuple[str, Quantity, tuple[ir.Formula, ...]]]:
    """Each treatment, with the outcome's mean or probability and the conditions."""
    heads = [c for c in ir.children_of(quantity) if c not in (*quantity.given, *quantity.do)]
    for variable in (p for head in heads for p in ir.parts_of(head) if isinstance(p, ir.Variable)):
        actions = {action.variable for action in (*quantity.do, *variable.under)}
        if len(actions) == 1 and not quantity.policies:
            plain = ir.Variable(variable.name)
            outcome: Quantity = MeanOf(plain)
            match quantity:
                case ProbabilityOf((ir.Variable(),)):
                    outcome = ProbabilityOf((plain,))
                case ProbabilityOf((ir.Comparison(ir.Variable(), _, ir.Constant()) as event,)):
                    outcome = ProbabilityOf((replace(event, left=plain),))
                case ProbabilityOf():
                    continue
            yield actions.pop(), outcome, quantity.given


def _complier_effect(
    model: Model, z: str, x: str, outcome: Quantity, given: tuple[ir.Formula, ...]
) -> Iterator[Finding]:
    (z0, z1), (x0, x1) = levels_of(model, z), levels_of(model, x)

    def moved(quantity: Quantity) -> ir.Formula:
        arms = (replace(quantity, given=given, do=(setting(z, at),)) for at in (z1, z0))
        return ir.Arithmetic(tuple(arms), ("-",))

    ratio = ir.Arithmetic((moved(outcome), moved(ProbabilityOf((equals(x, x1),)))), ("/",))
    if (formula := estimand_of(model, ratio)) is not None:
        compliers = (equals(x, x0, setting(z, z0)), equals(x, x1, setting(z, z1)), *given)
        arms = (replace(_under(outcome, setting(x, at)), given=compliers) for at in (x1, x0))
        yield Finding(
            "complier effect",
            ir.Arithmetic(tuple(arms), ("-",)),
            False,
            formula,
            (f"monotone {print_name(z)} -> {print_name(x)}",),
            nonzero=(formula.parts[1],),
        )


def _under(outcome: Quantity, action: ir.Action) -> Quantity:
    [name] = ir.variables_in(outcome)
    variable = ir.Variable(name, (action,))
    match outcome:
        case ProbabilityOf((ir.Comparison() as event,)):
            return ProbabilityOf((replace(event, left=variable),))
        case ProbabilityOf():
            return ProbabilityOf((variable,))
    return MeanOf(variable)
