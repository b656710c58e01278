"""Checking a saved result against a model."""

from collections.abc import Callable, Mapping
from typing import Any

from causaldsl.errors import ProofError, UsageError
from causaldsl.identification.answer import answer
from causaldsl.identification.checker import check_proof
from causaldsl.identification.json_form import FORMAT_VERSION, JsonReader
from causaldsl.identification.questions import query_expression
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query


def verify_saved(
    model: Model, saved: Mapping[str, Any], read_query: Callable[[str], Query]
) -> tuple[str, str]:
    """The saved query and what was checked of it. Raises a ProofError if it does not hold."""
    if saved.get("format", FORMAT_VERSION) > FORMAT_VERSION:
        raise UsageError("the result was saved by a later version of causaldsl")
    reader = JsonReader(model, read_query)
    text = saved.get("text") or str(reader.expression(saved["query"]))
    try:
        return text, _check(model, read_query(text), saved, reader)
    except ProofError as flaw:
        raise ProofError(f"the result for {text} does not hold: {flaw}") from None


def _check(model: Model, query: Query, saved: Mapping[str, Any], reader: JsonReader) -> str:
    status = saved["status"]
    if status == "undecided":
        return "undecided, which claims nothing"
    if status != "identified":
        if (found := answer(model, query).status) != status:
            raise ProofError(f"it says '{status}', and for this model the verdict is '{found}'")
        return "not identifiable, decided afresh"
    proof = reader.proof(saved)
    if proof.main.start != query_expression(model, query):
        raise ProofError("the derivation does not start at the query")
    check_proof(model, proof)
    steps = sum(len(line.steps) for line in (proof.main, *proof.lemmas))
    return f"the derivation holds ({steps} step{'s' * (steps != 1)})"
