"""A model with feedback loops, lowered to an acyclic one that agrees with it on a question."""

from collections.abc import Collection
from dataclasses import replace

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import NO_NODES, Graph, Nodes
from causaldsl.graphs.loops import acyclification, loops_in, solved_together
from causaldsl.graphs.reach import descendants
from causaldsl.ir.formulas import Draw, Formula, Variable, parts_of, variables_in
from causaldsl.ir.linear import Affine, add_multiple, expand
from causaldsl.ir.mechanisms import Equation, Linear, Mechanism
from causaldsl.ir.model import Kind, Loops, Model, quantities_in
from causaldsl.ir.names import listing, shown
from causaldsl.ir.scales import continuous_variables


def slopes_on(model: Model, formula: Formula, names: Collection[str]) -> dict[str, Affine] | None:
    """The coefficients of these variables, if they enter only so; the rest may be of any form."""
    forms: dict[str, float | Affine] = {
        name: {name: 1.0} if value is None else value
        for name, value in model.parameter_values.items()
    }
    slopes: dict[str, Affine] = {}
    for weight, term in expand(formula, forms).terms:
        match term:
            case Variable(name) if name in names:
                add_multiple(slopes.setdefault(name, {}), 1.0, weight)
            case _ if not any(name in names for name in variables_in(term)):
                continue
            case Draw("Normal" | "Laplace", (centre, scale)) if weight.keys() == {None}:
                inner = slopes_on(model, centre, names)
                if inner is None or any(name in names for name in variables_in(scale)):
                    return None
                for name, slope in inner.items():
                    add_multiple(slopes.setdefault(name, {}), weight[None], slope)
            case _:
                return None
    return slopes


def _is_linear_in(model: Model, mechanism: Mechanism | None, names: Collection[str]) -> bool:
    kind = mechanism and model.kind_of.get(mechanism.variable)
    if kind and kind.scale != "continuous":
        return False
    if isinstance(mechanism, Equation):
        return slopes_on(model, mechanism.formula, names) is not None
    return isinstance(mechanism, Linear)


def has_linear_loops(model: Model) -> bool:
    """Whether each equation in a loop is linear in the loop's members, with additive noise."""
    stated = {each.variable: each for each in model.mechanisms}
    return all(
        _is_linear_in(model, stated.get(name), loop)
        for loop in loops_in(model.graph)
        for name in loop
    )


def separating_graph(model: Model) -> Graph:
    """The graph whose separations the model implies.

    Linear loops have a constant Jacobian, so the density factorises along the arrows, and
    d-separation holds (Spirtes 1995). That reads them as it does those of any diagram.
    """
    graph = model.graph
    if graph.kind == "cyclic" and has_linear_loops(model):
        return Graph.diagram(graph.nodes, graph.edges, graph.latent, graph.selection)
    return graph


def without_loops(model: Model, acted: Nodes) -> Model:
    """The acyclic model with the same distribution, also when all of `acted` are set.

    Experiments that set other members of a loop are left out, unless it has none of `acted`.
    """
    graph, sources = model.graph, model.data[:0]
    if graph.kind != "cyclic":
        return model
    for source in model.data:
        if not _split_loop(graph, [acted, source.do]):
            acted, sources = acted | source.do, (*sources, source)
    if not sources:
        raise UsageError("each declared experiment sets other members of a loop than the query")
    solved, diagram = solved_together(graph, acted), acyclification(graph, acted)
    alone = frozenset(name for name, own in solved.items() if len(own) == 1)
    stated = {each.variable: each for each in model.mechanisms}
    linear = (
        Linear(name, tuple(diagram.parents(name)))
        for name in sorted(solved.keys() - alone)
        if all(_is_linear_in(model, stated.get(v), graph.parents(v)) for v in solved[name])
    )
    smooth = continuous_variables(model) - alone - model.kind_of.keys()
    return replace(
        model,
        graph=diagram,
        loops=Loops(graph, acted),
        kinds=(*model.kinds, *(Kind(name, "continuous") for name in sorted(smooth))),
        mechanisms=(*(each for each in model.mechanisms if each.variable in alone), *linear),
        covariances=tuple(each for each in model.covariances if alone.issuperset(each.pair)),
        monotone=tuple(each for each in model.monotone if each.effect in alone),
        domains=tuple(
            replace(each, differs=frozenset(v for v in solved if solved[v] & each.differs))
            for each in model.domains
        ),
        sources=tuple(sources) if model.sources else (),
    )


def without_loops_for(model: Model, query: Formula) -> Model:
    """As `without_loops`, for the actions of a query. Refuses those that no one model serves."""
    graph = model.graph
    if graph.kind != "cyclic":
        return model
    worlds, rules = list[Nodes](), list[Mechanism]()
    for quantity in quantities_in(model, query):
        policy = model.policy(quantity.policies)
        outer = frozenset([*policy, *(action.variable for action in quantity.do)])
        read = (part for part in parts_of(quantity) if isinstance(part, Variable))
        worlds += [outer.union(action.variable for action in each.under) for each in read]
        rules += policy.values()
    if parts := _split_loop(graph, worlds):
        first, second = (listing(sorted(each)) for each in parts[:2])
        raise UsageError(
            f"one part of this query sets {first} and another sets {second}, in the same loop; "
            "ask for each part on its own, or use compute with the model's equations"
        )
    for rule in rules:
        below = descendants(graph, graph.children(rule.variable))
        if fed_back := sorted(below.intersection(rule.parents)):
            what = "its natural value" if fed_back[0] == rule.variable else shown(fed_back[0])
            raise UsageError(
                f"the rule for {shown(rule.variable)} reads {what}, which responds to the rule by "
                "way of the feedback; use compute with the equations, which fit can estimate"
            )
    return without_loops(model, NO_NODES.union(*worlds))


def _split_loop(graph: Graph, worlds: Collection[Nodes]) -> list[Nodes]:
    """The parts of some loop that the worlds set, if they set different ones."""
    for loop in loops_in(graph):
        if len(parts := {own & loop for own in worlds} - {NO_NODES}) > 1:
            return sorted(parts, key=sorted)
    return []
