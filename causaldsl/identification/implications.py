"""What a model's graph says about the data, as far as a budget allows."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from causaldsl.display import Displayable
from causaldsl.errors import LimitError
from causaldsl.graphs.dormant import DormantSearch
from causaldsl.graphs.independences import Independence, pairwise_independences
from causaldsl.identification.json_form import JsonWriter
from causaldsl.identification.verma import Constraint, verma_constraint
from causaldsl.ir.model import Model

Item = TypeVar("Item")

# Visits to nodes and edges that each list may cost, and the searches that one formula counts as.
_EFFORT = 6_000_000
_SEARCHES_PER_FORMULA = 100


@dataclass(frozen=True)
class Implications(Displayable):
    """Independences and Verma constraints. `cut` names the lists that may lack some."""

    model: Model
    independences: tuple[Independence, ...]
    constraints: tuple[Constraint, ...]
    cut: tuple[str, ...]

    def to_dict(self) -> dict[str, object]:
        """Both lists as JSON data."""
        write = JsonWriter(self.model).expression
        return {
            "independences": [
                {"x": x, "y": y, "given": sorted(given)} for x, y, given in self.independences
            ],
            "constraints": [
                {"expression": write(formula), "variable": variable, "outcomes": sorted(outcomes)}
                for formula, variable, outcomes in self.constraints
            ],
            "selection": sorted(self.model.graph.selection),
            "cut": list(self.cut),
        }

    def __repr__(self) -> str:
        counts = f"{len(self.independences)} independences, {len(self.constraints)} constraints"
        return f"<Implications: {counts}{', cut short' * bool(self.cut)}>"


def find_implications(model: Model, limit: int | None) -> Implications:
    """At most `limit` of each sort or, without a limit, as many as the budget pays for."""
    graph = model.graph
    searches = _EFFORT // (50 + len(graph.nodes) + len(graph.edges))
    independences, all_independences = _take(pairwise_independences(graph), limit, searches, 0)
    dormant, all_dormant = _take(DormantSearch(graph), limit, searches, _SEARCHES_PER_FORMULA)
    constraints = []
    for each in dormant:
        with suppress(LimitError):  # One that is too long to write is counted as cut.
            constraints.append(verma_constraint(model, each))
    whole = {
        "independences": all_independences,
        "constraints": all_dormant and len(constraints) == len(dormant),
    }
    cut = tuple(name for name, is_whole in whole.items() if not is_whole)
    return Implications(model, tuple(independences), tuple(constraints), cut)


def _take(
    attempts: Iterable[Item | None], limit: int | None, searches: int, cost: int
) -> tuple[list[Item], bool]:
    """The successes, and whether those are all. A limit raises the budget to what it asks for."""
    found: list[Item] = []
    searches += (limit or 0) * (1 + cost)
    for item in attempts:
        if searches <= 0 or (item is not None and len(found) == limit):
            return found, False
        searches -= 1
        if item is not None:
            found.append(item)
            searches -= cost
    return found, True
