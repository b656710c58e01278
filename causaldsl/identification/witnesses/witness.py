"""A witness, and the values that its two models give the query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from causaldsl.identification.json_form import symbol_of
from causaldsl.identification.leaves import (
    Cell,
    in_leaves,
    symbols_of,
    with_values,
)
from causaldsl.identification.witnesses.enumeration import Enumerator, Mean
from causaldsl.identification.witnesses.finite_models import FiniteModel
from causaldsl.ir.evaluation import number_at
from causaldsl.ir.formulas import Formula, Value
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Quantity
from causaldsl.lazy import resolve


@dataclass(frozen=True, eq=False, repr=False)
class Witness:
    """Two models of `model`'s graph that agree on its data and differ on `query`.

    `at` gives each free symbol of the query, as (variable, primes), its value.
    """

    model: Model
    query: Formula
    pair: tuple[FiniteModel, FiniteModel]
    at: Cell

    @cached_property
    def formula(self) -> Formula:
        """The query as arithmetic on its leaves."""
        formula: Formula = in_leaves(self.model, self.query)
        return formula

    @property
    def concrete_query(self) -> Formula:
        """The query with the values of `at` for its symbols."""
        concrete: Formula = with_values(self.formula, self.at, self.model.graph.selection)
        return concrete

    @cached_property
    def means(self) -> list[dict[Quantity, Mean]]:
        """Each leaf's value in each model."""
        return [Enumerator(self.model, finite).means(self.formula, self.at) for finite in self.pair]

    @cached_property
    def values(self) -> tuple[float, float]:
        """What each model gives for the query."""
        first, second = (
            number_at(self.model, self.formula, {leaf: mean.value for leaf, mean in means.items()})
            for means in self.means
        )
        return first, second

    @property
    def point(self) -> dict[str, Value]:
        """`at` by the symbols' spellings, such as y and y'."""
        return {symbol_of(self.model, slot): value for slot, value in sorted(self.at.items())}

    @property
    def models(self) -> tuple[Model, Model]:
        """The two models of the target population, with an equation for every variable."""
        return self.models_in(None)

    def models_in(self, domain: str | None) -> tuple[Model, Model]:
        """The same for another population."""
        as_model = resolve("identification.witnesses.programs:as_model")
        first, second = (as_model(self, finite.in_domain(domain)) for finite in self.pair)
        return first, second

    def to_dict(self) -> list[dict[str, object]]:
        """The two models as JSON data, each with the query's value in it."""
        sides = zip(self.pair, self.values, strict=True)
        return [finite.to_dict() | {"at": self.point, "value": value} for finite, value in sides]

    @classmethod
    def from_dict(
        cls, model: Model, query: Formula, data: Sequence[Mapping[str, Any]]
    ) -> "Witness":
        """The witness in JSON data, unchecked. Malformed data raise a lookup or value error."""
        first, second = data
        symbols = {symbol_of(model, slot): slot for slot in symbols_of(model, query)}
        if first["at"] != second["at"] or set(first["at"]) != set(symbols):
            raise ValueError("'at' must give each symbol of the query one value in both models")
        at = {slot: first["at"][symbol] for symbol, slot in symbols.items()}
        return cls(model, query, (FiniteModel.from_dict(first), FiniteModel.from_dict(second)), at)

    def __repr__(self) -> str:
        return f"<Witness: {self.values[0]:.4g} or {self.values[1]:.4g}>"
