"""Checking everything that a saved result claims against a model."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from causaldsl.errors import ProofError, UsageError
from causaldsl.identification.certificates.replay import replay_certificates
from causaldsl.identification.checkers.cross_world import as_first_listed, cross_world_pairs
from causaldsl.identification.checkers.loops import check_in_loops
from causaldsl.identification.checkers.proof import check_method, check_proof
from causaldsl.identification.checkers.restatement import are_equal
from causaldsl.identification.estimands.derivation import Proof
from causaldsl.identification.estimands.expressions import Summation, walk
from causaldsl.identification.estimands.json_form import (
    FORMAT_VERSION,
    JsonReader,
    JsonWriter,
    check_checksums,
)
from causaldsl.identification.queries.translation import OutOfReachError, query_expression
from causaldsl.identification.refusals.remedies import check_remedies
from causaldsl.identification.result import Identification, answer
from causaldsl.ir.groups import arranged_for
from causaldsl.ir.indices import with_bare_indices
from causaldsl.ir.loops import without_loops_for
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query
from causaldsl.ir.scales import continuous_variables
from causaldsl.ir.windows import depth_of, window

Saved: TypeAlias = Mapping[str, Any]
_FORMULA_KEYS = (
    "estimand",
    "derivation",
    "lemmas",
    "member",
    "restated",
    "method",
    "through",
    "any_value",
    "cross_world",
)
_OBSTACLE_KEYS = ("reason", "hedge", "bounds", "kinds_for_bounds", "remedies")
_MODEL_KEYS = ("witness", "thicket", "counterexample", "counterexample_equations")
_EXCLUDED_BY = {
    "identified": _OBSTACLE_KEYS + _MODEL_KEYS,
    "not identifiable": _FORMULA_KEYS,
    "undecided": _FORMULA_KEYS + _MODEL_KEYS,
}


def verify_saved(model: Model, saved: Saved, read_query: Callable[[str], Query]) -> tuple[str, str]:
    """The saved query and what was checked of it. Raises a ProofError if it does not hold."""
    version = saved.get("format", FORMAT_VERSION)
    if type(version) not in (int, float) or not version >= 1:
        raise UsageError(
            f"the result's 'format' must be a version number, such as {FORMAT_VERSION}, "
            f"and not {version!r:.40}"
        )
    if version > FORMAT_VERSION:
        raise UsageError("the result was saved by a later version of causaldsl")
    text = saved.get("text") or str(JsonReader(model, read_query).expression(saved["query"]))
    try:
        detail = _check_as_diagram_or_class(model, text, saved, read_query)
        check_checksums(saved)
    except ProofError as flaw:
        raise ProofError(f"the result for {text} does not hold: {flaw}") from None
    return text, detail


def _check_as_diagram_or_class(
    model: Model, text: str, saved: Saved, read_query: Callable[[str], Query]
) -> str:
    """A class with one member is that diagram, but saved bounds may be those for the class."""
    diagram = model.as_diagram()
    try:
        return _check(diagram, text, saved, read_query)
    except ProofError:
        if diagram is not model:
            with suppress(ProofError):
                return _check(model, text, saved, read_query)
        raise


def _check(model: Model, text: str, saved: Saved, read_query: Callable[[str], Query]) -> str:
    status, name, query = saved["status"], saved.get("name", ""), read_query(text)
    refuted_in = None
    if model.is_process:
        if type(depth := saved["window"]) is not int or depth < depth_of(model, query.formula):
            raise ProofError("its window is too short for the query")
        model, refuted_in = window(model, depth), window(model, depth, sees_past=True)
    if model.graph.kind == "cyclic":
        model, refuted_in = without_loops_for(model, query.formula), model
    model = arranged_for(model, query.formula)
    if status not in _EXCLUDED_BY:
        raise ProofError(f"'{status}' is no verdict")
    if name in model.query_named and model.query_named[name].formula != query.formula:
        raise ProofError(f"in this model, '{name}' is another query")
    if stray := [key for key in _EXCLUDED_BY[status] if saved.get(key) is not None]:
        raise ProofError(f"it says '{status}', and yet has '{stray[0]}'")
    reader, derived = JsonReader(model, read_query), query
    if saved.get("restated") is not None:
        derived = Query(reader.query_formula(saved["restated"]))
        if not are_equal(model, query.formula, derived.formula):
            raise ProofError("its restatement is another query")
    try:
        start = query_expression(model, derived)
    except OutOfReachError:
        start = None
    written = saved.get("query", start)
    if written is not start and (written is None or reader.expression(written) != start):
        raise ProofError("the derivation does not start at the query")
    proof = reader.proof(saved) if status == "identified" else None
    detail = (
        _check_formula(model, proof, saved)
        if proof
        else _check_refusal(refuted_in or model, query, saved)
    )
    _check_extras(Identification(model, query, text, start, proof=proof), saved)
    return detail


def _check_formula(model: Model, proof: Proof, saved: Saved) -> str:
    check_proof(model, proof)
    if model.loops:
        check_in_loops(model.loops, proof)
    if tuple(saved.get("any_value", proof.any_value)) != proof.any_value:
        raise ProofError("'any_value' does not list the free symbols that the query lacks")
    lines = (proof.main, *proof.lemmas)
    continuous = continuous_variables(model)
    formulas = (each for line in lines for each in (line.end, *(step.to for step in line.steps)))
    sums = (part for each in formulas for _, part in walk(each) if isinstance(part, Summation))
    for index in (index for part in sums for index in part.indexes):
        if index.continuous != (index.variable in continuous):
            right = "a sum" if index.continuous else "an integral"
            raise ProofError(f"in this model, '{index.variable}' needs {right}")
    if proof.member and not saved["member"].items() <= proof.member.to_dict().items():
        raise ProofError("'member' says something of its diagram that is not so")
    lists = [cross_world_pairs(model.graph, proof)]
    if "checksums" not in saved:
        lists.append(as_first_listed(model.graph, proof))
    written = _as_saved([[[str(a), str(b)] for a, b in each] for each in lists])
    if _as_saved(saved.get("cross_world", [])) not in written:
        raise ProofError("'cross_world' does not list what the derivation assumes across worlds")
    if "method" in saved:
        check_method(proof, saved["method"], frozenset(saved["through"]))
    steps = sum(len(line.steps) for line in lines)
    return f"the derivation holds ({steps} {'step' if steps == 1 else 'steps'})"


def _check_refusal(model: Model, query: Query, saved: Saved) -> str:
    certificates = replay_certificates(model, query.formula, saved)
    if saved["status"] == "undecided":
        return "undecided, which claims nothing"
    if certificates:
        return f"not identifiable; {', and '.join(f'the {each} holds' for each in certificates)}"
    if "witness" in saved or model.graph.kind == "cyclic":
        raise ProofError("it says 'not identifiable', and has no certificate for this model")
    if (found := answer(model, query).status) != "not identifiable":
        raise ProofError(f"it says 'not identifiable', and for this model the verdict is '{found}'")
    return "not identifiable; it was saved without a certificate, so one was found afresh"


def _check_extras(result: Identification, saved: Saved) -> None:
    """Bounds, remedies and results under assumptions have no derivation, so they are remade."""
    model, writer = result.model, JsonWriter(result.model)
    if claimed := saved.get("with_assumptions"):
        findings = _as_saved([finding.to_dict(writer) for finding in result.with_assumptions])
        if any(_as_saved(each) not in findings for each in claimed):
            raise ProofError("the model does not give what stands under 'with_assumptions'")
    if bounds := saved.get("bounds"):
        remade = result.bounding.to_dict(writer)
        if _as_saved(bounds) != _as_saved(remade.get("bounds")):
            raise ProofError("the model does not give these bounds")
    for name in saved.get("kinds_for_bounds") or ():
        if name not in model.graph.observed or model.levels_of(name):
            raise ProofError(f"'kinds_for_bounds' names '{name}', which needs no declaration")
    if saved.get("remedies") is not None:
        check_remedies(model, result.asked, saved["remedies"])


def _as_saved(data: object) -> Any:
    """As JSON holds it. In its texts a name such as `a[1]` may or may not be in quotes."""
    if isinstance(data, Mapping):
        return {str(key): _as_saved(each) for key, each in data.items()}
    if isinstance(data, list | tuple):
        return [*map(_as_saved, data)]
    return with_bare_indices(data) if isinstance(data, str) else data
