"""What a named intervention means in terms of plain actions (Pearl and Robins 1995)."""

from collections.abc import Mapping

from causaldsl.graphs.graph import Edge, Graph, Nodes
from causaldsl.graphs.reach import ancestors
from causaldsl.identification.expressions import Probability, Product, Summation
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Fixed, Setting, Term, sort_slots
from causaldsl.ir.formulas import Constant
from causaldsl.ir.mechanisms import Equation, Mechanism
from causaldsl.ir.model import Model


def assignments(model: Model, term: Term) -> dict[str, Mechanism]:
    """The mechanisms that the term's named interventions put in."""
    chosen = (each for each in model.interventions if each.name in term.policies)
    return {mechanism.variable: mechanism for each in chosen for mechanism in each.mechanisms}


def is_assignment(model: Model, term: Term) -> bool:
    """Whether the term is one of its own policy's mechanisms, which the model states."""
    (variable, _), *others = term.outcomes
    mechanism = assignments(model, term).get(variable)
    behind = {name for name, _ in term.given + term.do}
    return not others and mechanism is not None and behind == set(mechanism.parents)


def policy_variables(model: Model, term: Term) -> tuple[Nodes, Nodes]:
    """The variables whose policies bear on the outcomes, and all that those policies read."""
    new, graph, do = assignments(model, term), model.graph, dict(term.do)
    edges: list[Edge] = [e for e in graph.edges if e[1] == "->" and e[2] not in new]
    edges += [(parent, "->", name) for name in new for parent in new[name].parents]
    changed = Graph.diagram(graph.nodes, edges)
    causes = ancestors(changed, dict(term.outcomes), avoiding=do)
    acting = causes.intersection(new)
    return acting, frozenset(parent for name in acting for parent in new[name].parents)


def constants(model: Model, term: Term) -> dict[str, Setting]:
    """The variables that a policy sets to one value, unless the term asks about them."""
    asked = dict(term.outcomes + term.given)
    return {
        name: Fixed(mechanism.formula.value)
        for name, mechanism in assignments(model, term).items()
        if isinstance(mechanism, Equation) and isinstance(mechanism.formula, Constant)
        if name not in asked
    }


def policy_product(model: Model, term: Term, symbols: Mapping[str, Setting]) -> Expression:
    """P(y, w | do(x)) times each policy's P(x | w), with `symbols` for what the term lacks."""
    new, (acting, read) = assignments(model, term), policy_variables(model, term)
    fixed = constants(model, term)
    if len(fixed) == len(new):
        return Probability.of(term._replace(do=sort_slots(dict(term.do) | fixed), policies=()))
    at = {**symbols, **fixed, **dict(term.slots)}
    do = {name: at[name] for name in acting} | dict(term.do)
    outcomes = {name: at[name] for name in read.union(dict(term.outcomes)) if name not in do}
    factors = [Probability.of(Term.of(outcomes, {}, do, term.domain))] if outcomes else []
    for name in sorted(acting.difference(fixed)):
        rule = Term.of({name: at[name]}, {p: at[p] for p in new[name].parents}, {})
        factors.append(Probability.of(rule._replace(policies=term.policies)))
    return Product.of(factors)


def summed_variables(model: Model, term: Term) -> Nodes:
    """What the product has and the term lacks."""
    acting, read = policy_variables(model, term)
    return (acting | read).difference(dict(term.slots), constants(model, term))


def by_policy(model: Model, before: Probability, after: Expression) -> bool:
    """P(y | do(policy)) = Σ P(y, w | do(x)) Π P(x | w, do(policy))."""
    term, indexes = before.term, after.indexes if isinstance(after, Summation) else ()
    symbols = {index.variable: index.primes for index in indexes}
    all_constant = len(constants(model, term)) == len(assignments(model, term))
    if (
        (term.given and not all_constant)
        or not term.policies
        or set(symbols) != summed_variables(model, term)
    ):
        return False
    return bool(after == Summation.of(indexes, policy_product(model, term, symbols)))
