"""The checker's rules for counterfactual terms (Correa, Lee and Bareinboim 2021)."""

from itertools import combinations

from causaldsl.identification.expressions import Counterfactual, Operation, Product, Weight
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Events, Fixed
from causaldsl.identification.worlds import Worlds
from causaldsl.ir.formulas import Comparison, Constant, Variable
from causaldsl.ir.model import Model

ZERO = Weight.of(Constant(0))


def equality(variable: str, primes: int, value: Fixed) -> Weight:
    """1 where the symbol has the value, and 0 elsewhere."""
    return Weight.of(
        Comparison(Variable(variable), "==", Constant(value.value)), ((variable, primes),)
    )


def by_consistency(model: Model, before: Counterfactual, after: Expression) -> bool:
    """The same event, with subscripts that the other events imply or that cannot matter changed."""
    worlds, (events, evidence) = Worlds(model.graph), before.sides
    unfolded = worlds.claims(events)
    claims = set(unfolded.known)
    if evidence:
        return bool(after == given_the_evidence(worlds, events, evidence)) or (
            isinstance(after, Counterfactual)
            and worlds.are_same(evidence, after.sides[1])
            and worlds.are_same(events + evidence, after.sides[0] + after.sides[1])
        )
    if after == ZERO:
        return unfolded.is_contradictory
    *weights, rest = after.parts if isinstance(after, Product) and after.parts else [after]
    for number, at in list(claims):
        value, variable = unfolded.values[number], worlds.responses[number].variable
        if (
            isinstance(at, int)
            and isinstance(value, Fixed)
            and equality(variable, at, value) in weights
        ):
            weights.remove(equality(variable, at, value))
            claims.remove((number, at))
    return not weights and _is_joint(rest) and claims == set(worlds.claims(rest.sides[0]).known)


def given_the_evidence(worlds: Worlds, events: Events, evidence: Events) -> Expression:
    """The conditional without the events that the evidence settles, or 0 if it rules them out."""
    if worlds.claims(events + evidence).is_contradictory:
        return ZERO
    unfolded = worlds.claims(evidence, events)
    weights, rest = [], []
    for (potential, at), (number, _) in zip(events, unfolded.others, strict=True):
        value = unfolded.values.get(number)
        if isinstance(at, int) and isinstance(value, Fixed):
            weights.append(equality(potential.variable, at, value))
        elif at != value:
            rest.append((potential, at))
    return Product.of([*weights, *[Counterfactual.of(rest, evidence)] * bool(rest)])


def by_independence(model: Model, before: Counterfactual, after: Expression) -> bool:
    """Events that depend on unrelated noises factorise, and such evidence can be dropped."""
    worlds, (events, evidence) = Worlds(model.graph), before.sides
    if isinstance(after, Counterfactual):
        old, new = worlds.claims(evidence, events), worlds.claims(*reversed(after.sides))
        dropped = set(old.known) - set(new.known)
        return (
            set(old.others) == set(new.others)
            and set(new.known) <= set(old.known)
            and worlds.independent(worlds.noises(dropped), worlds.noises(new.known + new.others))
        )
    if evidence or not isinstance(after, Product) or not all(map(_is_joint, after.parts)):
        return False
    factors = [set(worlds.claims(part.sides[0]).known) for part in after.parts]
    noises = [worlds.noises(factor) for factor in factors]
    whole = set(worlds.claims(events).known)
    return whole == set().union(*factors) and all(
        worlds.independent(*pair) for pair in combinations(noises, 2)
    )


def by_complement(model: Model, before: Counterfactual, after: Expression) -> bool:
    """P(a, x = 1) = P(a) − P(a, x = 0), for a variable with those two levels."""
    events, evidence = before.sides
    return not evidence and any(after == complement(model, events, i) for i in range(len(events)))


def complement(model: Model, events: Events, place: int) -> Expression | None:
    """The conjunction through the other level of one event's variable, if it has just two."""
    potential, value = events[place]
    kind = model.kind_of.get(potential.variable)
    levels = [Fixed(level) for level in kind.levels] if kind else []
    if len(levels) != 2 or value not in levels:
        return None
    rest = events[:place] + events[place + 1 :]
    other = Counterfactual.of([*rest, (potential, levels[value == levels[0]])])
    return Operation.of("+", Counterfactual.of(rest), Operation.of("-", other))


def _is_joint(node: Expression) -> bool:
    return isinstance(node, Counterfactual) and not node.sides[1]
