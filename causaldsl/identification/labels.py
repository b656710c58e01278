"""The words of a saved result, which describe its proof but are no part of it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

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

_WORDS = ("name", "text", "status", "reason", "method", "through")
_LISTS = ("with_assumptions", "bounds", "kinds_for_bounds", "remedies")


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
        "adjustment": is_plain and summed <= through,
        "front-door": bool(through) and through - averaged < summed,
        "counterfactual": any(isinstance(part, Counterfactual) for _, part in walk(start)),
        "policy": "policy" in rules,
        "do-calculus": True,
    }
    has_through = method in ("adjustment", "front-door", "do-calculus")
    if not has_shape.get(method) or not through <= (_variables(end) if has_through else set()):
        raise ProofError(f"the estimand is not what 'method' and 'through' say: {method}")


def _variables(expression: Expression) -> set[str]:
    terms = (slot for term in terms_in(expression) for slot in term.slots)
    parts = (slot for _, part in walk(expression) for slot in part.own_slots)
    return {name for name, _ in (*terms, *parts)}


def _summed(expression: Expression) -> set[str]:
    sums = (part for _, part in walk(expression) if isinstance(part, Summation))
    return {index.variable for part in sums for index in part.indexes}


def labels_checksum(saved: Mapping[str, Any]) -> str:
    """A digest of what no replay can confirm: the wording, and that no list lost an entry."""
    derivations = [saved, *saved.get("lemmas", [])]
    laws = [step.get("law") for each in derivations for step in each.get("derivation", [])]
    # Some JSON tools write 1.0 as 1.
    words = json.loads(json.dumps([saved.get(key) for key in _WORDS + _LISTS]), parse_int=float)
    return hashlib.sha256(json.dumps([words, laws], sort_keys=True).encode()).hexdigest()[:16]
