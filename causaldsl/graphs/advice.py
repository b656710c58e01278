"""What the graph offers for estimating one effect: the results of `adjust`."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from causaldsl.display import Displayable
from causaldsl.graphs.adjustment import Failure
from causaldsl.graphs.graph import Nodes

Item = TypeVar("Item")


@dataclass(frozen=True)
class Listing(Generic[Item]):
    """The start of a list, and whether more was cut off."""

    items: tuple[Item, ...]
    cut: bool


@dataclass(frozen=True)
class DirectEffect:
    """What the sets for a direct effect give, besides the coefficients of a linear model."""

    held: tuple[Nodes | None, ...]
    """For each set, what its controlled direct effect holds fixed; None if it gives none."""
    through: Nodes
    """The outcomes by way of which x's arrows reach other outcomes."""


@dataclass(frozen=True)
class AdjustmentTest(Displayable):
    """Whether a proposed set is valid. It is true or false like a bool."""

    x: Nodes
    y: Nodes
    covariates: Nodes
    failure: Failure | None
    direct: DirectEffect | None = None

    def __bool__(self) -> bool:
        return self.failure is None

    def to_dict(self) -> dict[str, object]:
        """The result as JSON data."""
        sets = {"x": sorted(self.x), "y": sorted(self.y), "set": sorted(self.covariates)}
        verdict = {"valid": bool(self), "failure": _failure_data(self.failure)}
        return {**sets, **verdict, **_effect_data(self.direct)}


@dataclass(frozen=True)
class Advice(Displayable):
    """Adjustment sets, front-door sets and instruments. It is true if one can adjust."""

    x: Nodes
    y: Nodes
    include: Nodes
    has_effect: bool
    which: str
    sets: Listing[Nodes]
    failure: Failure | None
    optimal: Nodes | None
    backdoor: Nodes | None
    frontdoor: Listing[Nodes]
    instruments: Listing[tuple[str, Nodes]]
    direct: DirectEffect | None = None

    def __bool__(self) -> bool:
        return self.failure is None

    def to_dict(self) -> dict[str, object]:
        """The result as JSON data."""
        return {
            "x": sorted(self.x),
            "y": sorted(self.y),
            "include": sorted(self.include),
            "has_effect": self.has_effect,
            "which": self.which,
            "sets": [sorted(found) for found in self.sets.items],
            "failure": _failure_data(self.failure),
            "optimal": None if self.optimal is None else sorted(self.optimal),
            "backdoor": None if self.backdoor is None else sorted(self.backdoor),
            "frontdoor": [sorted(found) for found in self.frontdoor.items],
            "instruments": [[z, sorted(given)] for z, given in self.instruments.items],
            "cut": [key for key in ("sets", "frontdoor", "instruments") if getattr(self, key).cut],
            **_effect_data(self.direct),
        }


def _effect_data(direct: DirectEffect | None) -> dict[str, object]:
    if direct is None:
        return {"effect": "total"}
    held = [None if each is None else sorted(each) for each in direct.held]
    return {"effect": "direct", "held": held, "through": sorted(direct.through)}


def _failure_data(failure: Failure | None) -> dict[str, object] | None:
    if failure is None:
        return None
    return {"cause": failure.cause, "variable": failure.variable, "path": str(failure.path)}
