"""Whether a formula is what the name of its method says."""

from causaldsl.errors import ProofError
from causaldsl.graphs.graph import Nodes
from causaldsl.identification.derivation import Proof
from causaldsl.identification.expressions import (
    Counterfactual,
    Expectation,
    Summation,
    terms_in,
    walk,
)
from causaldsl.identification.symbolic import Expression


def check_method(proof: Proof, method: str, through: Nodes) -> None:
    """Raise a ProofError unless the formula has the shape that its method's name promises."""
    start, end = proof.main.start, proof.main.end
    rules = {step.rule for step in proof.main.steps}
    averaged = {v for _, p in walk(start) if isinstance(p, Expectation) for v, _ in p.averaged}
    summed = _summed(end) - _summed(start) - averaged
    is_plain = not any(term.do or term.domain for term in terms_in(end))
    has_shape = {
        "observation": rules.isdisjoint(["rule 1", "rule 2", "rule 3", "transport"]),
        "no effect": is_plain and not summed,
        "one source": not summed,
        "adjustment": is_plain
        and summed <= through <= summed | (_variables(start) - _acted(start)),
        "front-door": bool(through) and through - averaged < summed,
        "counterfactual": any(isinstance(part, Counterfactual) for _, part in walk(start)),
        "policy": any(term.policies for term in terms_in(start)),
        "do-calculus": True,
    }
    has_through = method in ("adjustment", "front-door", "do-calculus")
    if not has_shape.get(method) or not through <= (_variables(end) if has_through else set()):
        raise ProofError(f"the estimand is not what 'method' and 'through' say: {method}")


def _variables(expression: Expression) -> set[str]:
    terms = (slot for term in terms_in(expression) for slot in term.slots)
    parts = (slot for _, part in walk(expression) for slot in part.own_slots)
    return {name for name, _ in (*terms, *parts)}


def _acted(expression: Expression) -> set[str]:
    """The variables that every term of the query sets."""
    terms = (
        part.sides[0][0][0].under
        for _, part in walk(expression)
        if isinstance(part, Counterfactual)
    )
    actions = [{name for name, _ in do} for do in (*terms, *(t.do for t in terms_in(expression)))]
    return set.intersection(*actions) if actions else set()


def _summed(expression: Expression) -> set[str]:
    sums = (part for _, part in walk(expression) if isinstance(part, Summation))
    return {index.variable for part in sums for index in part.indexes}
