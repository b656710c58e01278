"""A counterexample of parities as a witness: each coin becomes a noise."""

from contextlib import suppress
from math import lcm, prod
from typing import Any

from causaldsl.errors import LimitError, ProofError
from causaldsl.identification.leaves import symbols_of
from causaldsl.identification.refusals.counterexample import Counterexample
from causaldsl.identification.refusals.parity import ParityModel
from causaldsl.identification.witnesses.checker import check_witness
from causaldsl.identification.witnesses.finite_models import (
    FiniteModel,
    TabulatedEquation,
    fresh_names,
)
from causaldsl.identification.witnesses.witness import Witness
from causaldsl.ir.formulas import Formula

_MOST_ENTRIES = 2**16


def as_witness(found: Counterexample, query: Formula) -> Witness | None:
    """The checked witness, unless it changes declared levels or is too large to enumerate."""
    model, (first, second) = found.model, found.equations
    with suppress(LimitError, ProofError):
        pair = []
        for equations in (first, second):
            # In another domain, whatever differs there follows the first model in both.
            domains = {
                domain.name: _population(
                    found, {b: (first if b[0] in domain.differs else equations)[b] for b in first}
                )
                for domain in model.domains
            }
            target = _population(found, equations)
            pair.append(FiniteModel(target.noise, target.equations, domains))
        at = {slot: found.at[slot[0]] for slot in symbols_of(model, query)}
        witness = Witness(model, query, (pair[0], pair[1]), at)
        check_witness(witness)
        return witness
    return None


def _population(found: Counterexample, equations: ParityModel) -> FiniteModel:
    graph = found.model.graph
    noise = {name: _coin(float(equations[name, 0].flip)) for name in found.hidden}
    names = (name for name in graph.nodes if name not in graph.latent)
    return FiniteModel(noise, {name: _equation(found, equations, name, noise) for name in names})


def _coin(probability: float) -> tuple[float, ...]:
    return round(1 - probability, 15), probability


def _equation(
    found: Counterexample, equations: ParityModel, name: str, noise: dict[str, tuple[float, ...]]
) -> TabulatedEquation:
    """The bits give a code, and a uniform noise picks among the levels that share that code."""
    fresh, bits, codes = fresh_names(found.model.graph), found.bits_of(name), found.codes_of(name)
    parents = sorted({parent for bit in bits for parent, _ in equations[bit].reads})
    axes = {parent: list(found.codes_of(parent).values()) for parent in parents}
    coins = {bit: fresh(f"coin{bit[1]}_{name}") for bit in bits if equations[bit].flip}
    for bit, coin in coins.items():
        noise[coin], axes[coin] = _coin(float(equations[bit].flip)), [0, 1]
    sharing = {c: [n for n, own in enumerate(codes.values()) if own == c] for c in codes.values()}
    pick, states = fresh(f"noise_{name}"), lcm(*map(len, sharing.values()))
    if states > 1:
        noise[pick], axes[pick] = (1 / states,) * states, list(range(states))
    if prod(map(len, axes.values())) > _MOST_ENTRIES:
        raise LimitError("an equation has too many entries")

    def entry(at: dict[str, int]) -> Any:
        if len(at) < len(axes):
            axis = list(axes)[len(at)]
            return [entry(at | {axis: value}) for value in axes[axis]]
        code = 0
        for bit in bits:
            inputs = [at[parent] >> place for parent, place in equations[bit].reads]
            code |= (sum(inputs) + (at[coins[bit]] if bit in coins else 0)) % 2 << bit[1]
        return sharing[code][at.get(pick, 0) % len(sharing[code])]

    return TabulatedEquation(tuple(codes), tuple(axes), entry({}))
