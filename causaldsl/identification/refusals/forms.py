"""A counterexample as JSON tables and as models, and the check of a saved one."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import prod
from typing import Any

from causaldsl.errors import ProofError
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.identification.expressions import Expectation, Probability
from causaldsl.identification.refusals.counterexample import Counterexample
from causaldsl.identification.refusals.parity import Bit, Parity, ParityModel
from causaldsl.identification.symbolic import Expression
from causaldsl.ir.formulas import (
    Comparison,
    Conditional,
    Constant,
    Draw,
    Formula,
    Logical,
    Value,
    Variable,
)
from causaldsl.ir.mechanisms import Equation
from causaldsl.ir.model import Kind, Model

MOST_TABULATED = 12
_MOST_CELLS = 2**18


def counterexample_data(found: Counterexample | None) -> dict[str, object]:
    """The keys that a result's JSON has for its counterexample."""
    if found is None:
        return {"counterexample": None}
    equations = [
        [
            {"bit": list(bit), "reads": [list(other) for other in reads], "flip": str(flip)}
            for bit, (reads, flip) in each.items()
        ]
        for each in found.equations
    ]
    details = {
        "models": equations,
        "codes": {name: [list(p) for p in codes.items()] for name, codes in found.codes.items()},
        "at": dict(found.at),
        "values": [float(value) for value in found.values],
        "other_levels": list(found.other_levels),
    }
    return {"counterexample": tables(found), "counterexample_equations": details}


def checked_counterexample(
    model: Model, query: Expression | None, saved: Mapping[str, Any]
) -> Counterexample | None:
    """The counterexample of a saved result, if it has one. A ProofError if it does not hold."""
    details, saved_tables = saved.get("counterexample_equations"), saved.get("counterexample")
    if details is None and saved_tables is None:
        return None
    if not isinstance(query, Probability | Expectation) or query.term.policies:
        raise ProofError("a counterexample is for a single probability or mean")
    try:
        details = saved["counterexample_equations"]
        first, second = (
            {
                tuple(row["bit"]): Parity(tuple(map(tuple, row["reads"])), Fraction(row["flip"]))
                for row in rows
            }
            for rows in details["models"]
        )
        codes = {name: dict(pairs) for name, pairs in details["codes"].items()}
        found = Counterexample(model, query, (first, second), codes, details["at"])
        found.check()
    except (ArithmeticError, LookupError, ValueError) as flaw:
        raise ProofError(f"the counterexample is incomplete or malformed: {flaw}") from None
    if details["values"] != [float(value) for value in found.values]:
        raise ProofError("the counterexample's models give other values than it says")
    if details["other_levels"] != list(found.other_levels):
        raise ProofError("the counterexample's levels are not those of this model")
    if saved_tables is not None and saved_tables != tables(found):
        raise ProofError("the counterexample's tables are not those of its equations")
    return found


def tables(found: Counterexample) -> list[list[dict[str, object]]] | None:
    """Each model as conditional probability tables, unless they would be too large."""
    observed = found.model.graph.observed
    if len(observed) > MOST_TABULATED:
        return None
    nodes = [*found.hidden, *sorted(observed)]
    models = []
    for equations in found.equations:
        rows: list[dict[str, object]] = []
        for name in nodes:
            parents = sorted({p for bit in found.bits_of(name) for p, _ in equations[bit].reads})
            if prod(len(found.codes_of(axis)) for axis in (name, *parents)) > _MOST_CELLS:
                return None
            table = _table(found, equations, name, parents, {})
            rows.append({"node": name, "parents": parents, "table": table})
            rows[-1]["levels"] = list(found.codes_of(name))
        models.append(rows)
    return models


def _table(
    found: Counterexample,
    equations: ParityModel,
    name: str,
    parents: Sequence[str],
    at: dict[str, int],
) -> list[Any]:
    if parents:
        settings = (at | {parents[0]: code} for code in found.codes_of(parents[0]).values())
        return [_table(found, equations, name, parents[1:], each) for each in settings]

    def chance(bit: Bit, code: int) -> Fraction:
        reads, flip = equations[bit]
        flipped = ((code >> bit[1]) + sum(at[parent] >> place for parent, place in reads)) % 2
        return flip if flipped else 1 - flip

    codes = list(found.codes_of(name).values())
    bits = found.bits_of(name)
    return [float(prod(chance(bit, code) for bit in bits) / codes.count(code)) for code in codes]


def as_models(found: Counterexample) -> tuple[Model, Model]:
    """The two models of the target population, with an equation for every variable."""
    return _as_model(found, found.equations[0]), _as_model(found, found.equations[1])


def _as_model(found: Counterexample, equations: ParityModel) -> Model:
    original = found.model.graph
    nodes = [*found.hidden, *original.observed, *sorted(original.selection)]
    mechanisms = tuple(Equation(name, _formula(found, equations, name)) for name in nodes)
    edges: list[Edge] = [(p, "->", each.variable) for each in mechanisms for p in each.parents]
    kinds = []
    for name in original.observed:
        levels, kind = tuple(found.codes_of(name)), found.model.kind_of.get(name)
        kinds.append(kind if kind and kind.levels == levels else Kind(name, "discrete", levels))
    graph = Graph.diagram(nodes, edges, found.hidden, original.selection)
    return Model(graph, tuple(kinds), mechanisms=mechanisms)


def _formula(found: Counterexample, equations: ParityModel, name: str) -> Formula:
    if tuple(found.codes_of(name)) == (0, 1) and equations.get((name, 0), Parity()) == Parity():
        return Draw("Bernoulli", (Constant(0.5),))
    return _level(found, equations, name, found.bits_of(name), 0)


def _level(
    found: Counterexample, equations: ParityModel, name: str, bits: Sequence[Bit], code: int
) -> Formula:
    if not bits:
        return _any_of([level for level, own in found.codes_of(name).items() if own == code])
    reads, flip = equations[bits[0]]
    terms = [_is_set(found, bit) for bit in reads] + [_coin(flip)] * bool(flip)
    high, low = (
        _level(found, equations, name, bits[1:], code | value << bits[0][1]) for value in (1, 0)
    )
    return Conditional(_parity(terms), high, low) if terms else low


def _is_set(found: Counterexample, bit: Bit) -> Formula:
    name, place = bit
    levels = [level for level, code in found.codes_of(name).items() if code >> place & 1]
    tests = tuple(Comparison(Variable(name), "==", Constant(level)) for level in levels)
    return tests[0] if len(tests) == 1 else Logical("or", tests)


def _coin(chance: Fraction) -> Formula:
    return Comparison(Draw("Bernoulli", (Constant(float(chance)),)), "==", Constant(1))


def _parity(terms: Sequence[Formula]) -> Formula:
    """A balanced tree, because brackets may nest only so deep."""
    half = len(terms) // 2
    return Comparison(_parity(terms[:half]), "!=", _parity(terms[half:])) if half else terms[0]


def _any_of(levels: Sequence[Value]) -> Formula:
    if not (half := len(levels) // 2):
        return Constant(levels[0])
    upper = _coin(1 - Fraction(half, len(levels)))
    return Conditional(upper, _any_of(levels[half:]), _any_of(levels[:half]))
