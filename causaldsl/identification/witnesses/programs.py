"""One model of a witness as a program of the language, which `compute` can run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from causaldsl.graphs.graph import Edge, Graph
from causaldsl.identification.leaves import leaves_of
from causaldsl.identification.witnesses.finite_models import FiniteModel
from causaldsl.identification.witnesses.parallel_worlds import is_left_open, rule_distribution
from causaldsl.identification.witnesses.witness import Witness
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
from causaldsl.ir.mechanisms import Equation, Mechanism
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.queries import Query


def as_model(witness: Witness, finite: FiniteModel) -> Model:
    """Each noise is a latent `Categorical`. The query is included, at the witness's values."""
    original = witness.model
    used = {name for leaf in leaves_of(witness.formula) for name in leaf.policies}
    labels: dict[str, Sequence[Value]] = {u: range(len(p)) for u, p in finite.noise.items()}
    labels |= {name: equation.labels for name, equation in finite.equations.items()}
    mechanisms = [Equation(name, _draw(masses)) for name, masses in finite.noise.items()]
    mechanisms += [
        Equation(name, _decision_tree(values, parents, labels, own))
        for name, (own, parents, values) in finite.equations.items()
    ]
    interventions = tuple(
        replace(
            each, mechanisms=tuple(_settled(original, rule, labels) for rule in each.mechanisms)
        )
        for each in original.interventions
        if each.name in used
    )
    # A policy may give an undeclared variable values that the equations do not.
    open_ended = {rule.variable for each in interventions for rule in each.mechanisms}
    kinds = []
    for name in original.graph.observed:
        if (kind := original.kind_of.get(name)) and kind.levels:
            kinds.append(kind)
        elif name not in open_ended:
            kinds.append(Kind(name, "discrete", tuple(labels[name])))
    edges: list[Edge] = [(p, "->", each.variable) for each in mechanisms for p in each.parents]
    return Model(
        Graph.diagram(labels, edges, finite.noise, original.graph.selection),
        tuple(kinds),
        mechanisms=tuple(mechanisms),
        parameters=tuple(each for each in original.parameters if each.value is not None),
        interventions=interventions,
        queries=(Query(witness.concrete_query),),
    )


def _settled(model: Model, rule: Mechanism, labels: Mapping[str, Sequence[Value]]) -> Mechanism:
    """The rule itself, or the one that the witness takes for an unknown function."""
    own = labels[rule.variable]

    def table(inputs: list[Value]) -> Any:
        if len(inputs) < len(rule.parents):
            return [table([*inputs, level]) for level in labels[rule.parents[len(inputs)]]]
        [value] = rule_distribution(model, rule, inputs, labels.__getitem__)
        return own.index(value)

    if not is_left_open(rule):
        return rule
    return Equation(rule.variable, _decision_tree(table([]), rule.parents, labels, own))


def _draw(masses: Sequence[float]) -> Formula:
    return Draw("Categorical", tuple(map(Constant, masses))) if len(masses) > 1 else Constant(0)


def _decision_tree(
    values: Any, parents: Sequence[str], labels: Mapping[str, Sequence[Value]], own: Sequence[Value]
) -> Formula:
    """Nested `if`s on one parent after another, in which levels that act alike share a branch."""
    if not parents:
        return Constant(own[values])
    parent, levels = Variable(parents[0]), labels[parents[0]]
    branches = [_decision_tree(entry, parents[1:], labels, own) for entry in values]
    if any(isinstance(level, str) for level in levels):
        return _by_label(parent, levels, branches)
    ordered = sorted(zip(levels, branches, strict=True), key=lambda pair: pair[0])
    return _by_threshold(parent, [next(run) for _, run in groupby(ordered, lambda pair: pair[1])])


def _by_threshold(parent: Variable, runs: Sequence[tuple[Value, Formula]]) -> Formula:
    """A balanced tree over the first level of each run, because formulas nest only so deep."""
    if not (half := len(runs) // 2):
        return runs[0][1]
    is_low = Comparison(parent, "<", Constant(runs[half][0]))
    return Conditional(
        is_low, _by_threshold(parent, runs[:half]), _by_threshold(parent, runs[half:])
    )


def _by_label(parent: Variable, levels: Sequence[Value], branches: Sequence[Formula]) -> Formula:
    groups = defaultdict[Formula, list[Formula]](list)
    for level, branch in zip(levels, branches, strict=True):
        groups[branch].append(Comparison(parent, "==", Constant(level)))
    *rarer, formula = sorted(groups, key=lambda branch: len(groups[branch]))
    for branch in rarer:
        tests = groups[branch]
        formula = Conditional(
            Logical("or", tuple(tests)) if tests[1:] else tests[0], branch, formula
        )
    return formula
