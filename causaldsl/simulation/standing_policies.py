"""Interventions that have always held in a process, as further copies of its series."""

from dataclasses import replace
from functools import partial

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.ir import formulas as ir
from causaldsl.ir.indices import Indexed, indexed, series_of
from causaldsl.ir.mechanisms import Equation, Mechanism, renamed_mechanism
from causaldsl.ir.model import Model, quantities_in
from causaldsl.ir.names import shown
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Quantity, QueryName
from causaldsl.ir.windows import standing_policies


def with_standing_policies(model: Model, query: ir.Formula) -> tuple[Model, ir.Formula]:
    """A process with its series once for each set of such policies, and the query about those."""
    assert model.time is not None
    standing = standing_policies(model)

    def held(quantity: Quantity) -> tuple[str, ...]:
        assert isinstance(quantity, MeanOf | ProbabilityOf)
        return tuple(name for name in quantity.policies if name in standing)

    def rewritten(part: ir.Node) -> ir.Node | None:
        if isinstance(part, QueryName):
            return ir.transform(model.query_named[part.name].formula, rewritten)  # type: ignore[no-any-return]
        if not isinstance(part, MeanOf | ProbabilityOf):
            return None
        others = tuple(name for name in part.policies if name not in standing)
        if others and held(part):
            raise UsageError(
                f"{shown(held(part)[0])} holds at every step, so it stands alone in do"
            )
        return ir.renamed(replace(part, policies=others), partial(_under, world=held(part)))  # type: ignore[no-any-return]

    worlds = sorted({held(each) for each in quantities_in(model, query)})
    if not any(worlds):
        return model, query
    mechanisms = {m.variable: m for world in worlds for m in _mechanisms(model, world)}
    covariances = {
        replace(each, pair=(_under(each.pair[0], world), _under(each.pair[1], world)))
        for world in worlds
        for each in model.covariances
        if model.policy(world).keys().isdisjoint(each.pair)
    }
    edges: list[Edge] = [(p, "->", name) for name, own in mechanisms.items() for p in own.parents]
    edges += [
        (_under(a, world), link, _under(b, world))
        for world in worlds
        for a, link, b in model.graph.edges
        if link == "<->" and model.policy(world).keys().isdisjoint((a, b))
    ]
    nodes = [_under(name, world) for world in worlds for name in model.graph.nodes]
    kinds = {replace(k, variable=_under(k.variable, w)) for w in worlds for k in model.kinds}
    # A rule may read its own past where the equation does not. The burn-in forgets the value.
    own = {each.variable: each for each in model.time.starts}
    for name in model.policy(standing) if own else ():
        first = ir.Constant(next(iter(model.levels_of(name)), 0))
        own.setdefault(start := Indexed(series_of(name), 0).name, Equation(start, first))
    starts = (
        renamed_mechanism(each, partial(_under, world=world))
        for world in worlds
        for each in own.values()
    )
    copies = replace(
        model,
        graph=Graph.diagram(dict.fromkeys([*nodes, *(edge[0] for edge in edges)]), edges),
        mechanisms=tuple(mechanisms.values()),
        covariances=tuple(sorted(covariances, key=lambda each: each.pair)),
        kinds=tuple(sorted(kinds, key=lambda each: each.variable)),
        time=replace(model.time, starts=tuple(starts)),
        interventions=tuple(each for each in model.interventions if each.name not in standing),
        appearances=(),
        missing=(),
        sources=(),
        monotone=(),
    )
    return copies, ir.transform(query, rewritten)


def _under(name: str, world: tuple[str, ...]) -> str:
    if not (world and (own := indexed(name))):
        return name
    return own._replace(series=f"{series_of(name)} under {', '.join(world)}").name


def _mechanisms(model: Model, world: tuple[str, ...]) -> list[Mechanism]:
    """The model's own, with the policies' in their place. A natural value is written out."""
    rules = {each.variable: each for each in model.mechanisms}
    for name, rule in model.policy(world).items():
        if name in rule.parents:
            natural = rules.get(name)
            if not (isinstance(rule, Equation) and isinstance(natural, Equation)):
                raise UsageError(f"a rule that reads {shown(name)} itself needs two equations")
            values = {name: natural.formula}
            formula = ir.with_variables(rule.formula, lambda v: values.get(v.name, v))  # noqa: B023
            rule = replace(rule, formula=formula)
        rules[name] = rule
    return [renamed_mechanism(each, partial(_under, world=world)) for each in rules.values()]
