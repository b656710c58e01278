"""A simulated table: whole, or as a run of frames that take constant memory."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from causaldsl.errors import LimitError, UsageError, unknown
from causaldsl.ir.arrays import Numbers
from causaldsl.ir.events import events_before
from causaldsl.ir.formulas import Draw, Value, branches_of
from causaldsl.ir.indices import in_time_order, series_of
from causaldsl.ir.mechanisms import Equation, reads_natural_value
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, print_name, shown
from causaldsl.limits import current_limits, limit_error
from causaldsl.simulation.network import WorldNetwork, WorldNode
from causaldsl.simulation.sampler import AncestralSampler

_SELECTED_TO_JUDGE = 20  # Selection is judged once it should have kept this many.


class Simulation:
    """The rows of one world, with columns in the order of their names.

    The world sets `values`, and applies the mechanisms of the `domain` and then the `policies`.
    With `selection`, units are drawn until enough are selected. `latents` adds the unobserved
    columns. A variable that `missing` names is blank where its indicator is 0.
    """

    def __init__(
        self,
        model: Model,
        values: Mapping[str, Value],
        policies: Sequence[str],
        *,
        seed: int,
        domain: str | None,
        selection: bool,
        latents: bool,
    ) -> None:
        graph, self._network = model.graph, WorldNetwork(model)
        names = (in_time_order if model.time else sorted)(
            graph.nodes if latents else graph.observed
        )
        if not names:
            raise UsageError("the model has no observed variable to simulate")
        selection_nodes = sorted(graph.selection) if selection else []
        actions = {name: self._network.fixed(name, value) for name, value in values.items()}
        world = self._network.world(
            [*names, *selection_nodes], actions, [*_domain_policy(model, domain), *policies]
        )
        self._columns, self._selection_nodes = (
            [world[n] for n in names],
            [world[n] for n in selection_nodes],
        )
        self._sampler = AncestralSampler(
            self._network, [*self._columns, *self._selection_nodes], seed
        )
        self._indicator_of = model.indicator_of
        self._waiting = {node: np.empty(0) for node in self._columns}
        self._tried = self._selected = 0

    def frames(self, rows: int) -> Iterator[pd.DataFrame]:
        """The next rows, a block at a time."""
        for start in range(0, rows, self._sampler.block_rows):
            yield self.frame(min(self._sampler.block_rows, rows - start))

    def frame(self, rows: int) -> pd.DataFrame:
        """The next rows."""
        try:
            cells = np.empty((len(self._columns), rows))
        except (MemoryError, ValueError):
            raise LimitError(
                f"{rows:,} rows do not fit in memory; the simulate command streams them to a file"
            ) from None
        start = 0
        while start < rows:
            block = cells[:, start : start + self._sampler.block_rows]
            into = dict(zip(self._columns, block, strict=True))
            start += self._fill(into, block.shape[1])
        model = self._network.model
        typed = {
            n.name: typed_column(model, n, c) for n, c in zip(self._columns, cells, strict=True)
        }
        frame = pd.DataFrame(typed, copy=False)
        for name, indicator in self._indicator_of.items():
            frame[name] = blanked(frame[name], frame[indicator])
        for name in typed if model.time else ():
            if (events := events_before(model, name)) and series_of(name) not in map(
                series_of, events
            ):
                frame[name] = blanked(frame[name], (frame[events] == 0).all(axis=1).astype(int))
        return frame

    def _fill(self, into: Mapping[WorldNode, Numbers], room: int) -> int:
        """Put up to `room` units at the start of the arrays, and say how many."""
        if not self._selection_nodes:
            self._sampler.block(room, into)
            return room
        while not (ready := len(self._waiting[self._columns[0]])):
            self._select()
        taken = min(room, ready)
        for node, values in self._waiting.items():
            into[node][:taken], self._waiting[node] = values[:taken], values[taken:]
        return taken

    def _select(self) -> None:
        """Draw one block, and keep its selected units waiting."""
        most = current_limits().selection_draws
        if self._tried >= _SELECTED_TO_JUDGE * most and self._selected * most < self._tried:
            raise limit_error(
                "selection_draws",
                f"selection by {listing([node.name for node in self._selection_nodes])} kept "
                f"{self._selected:,} of {self._tried:,} units; it must keep at least 1 in {most:,}",
            )
        size = self._sampler.block_rows
        known, kept = self._sampler.block(size), np.ones(size, bool)
        for node in self._selection_nodes:
            if node.has_labels or not np.isin(known[node], (0, 1)).all():
                raise UsageError(
                    f"the equation of the selection {shown(node.name)} must give 0 or 1"
                )
            kept &= known[node] == 1
        self._waiting = {node: np.broadcast_to(known[node], size)[kept] for node in self._columns}
        self._tried, self._selected = self._tried + size, self._selected + int(kept.sum())


def typed_column(model: Model, node: WorldNode, values: Numbers) -> Numbers:
    """A column for pandas: categorical for labels, integer for whole numbers, else float."""
    kind = model.kind_of.get(node.name)
    if node.has_labels:
        codes = values.astype(np.int64)
        ordered = kind is not None and kind.scale == "ordinal"
        return pd.Categorical.from_codes(codes, pd.Index(map(str, node.levels)), ordered)
    if kind is not None and kind.scale == "continuous":
        return values
    return values.astype(np.int64) if _is_whole(node) else values


def blanked(values: "pd.Series[Any]", indicator: "pd.Series[Any]") -> "pd.Series[Any]":
    """The column as it is recorded. Whole numbers stay whole, in pandas' type that has gaps."""
    if not indicator.isin((0, 1)).all():
        raise UsageError(
            f"the equation of the indicator {shown(str(indicator.name))} must give 0 or 1"
        )
    nullable = values.astype("Int64") if values.dtype == np.int64 else values
    return nullable.where(indicator == 1)


def _is_whole(node: WorldNode) -> bool:
    if node.levels:
        return all(isinstance(level, int) and abs(level) <= 2**53 for level in node.levels)
    return isinstance(node.mechanism, Equation) and all(
        isinstance(branch, Draw) and branch.distribution in ("Poisson", "Binomial")
        for branch in branches_of(node.mechanism.formula)
    )


def _domain_policy(model: Model, name: str | None) -> list[str]:
    """A domain's own mechanisms are those of the intervention with its name."""
    if name is None:
        return []
    domains = {each.name: each.differs for each in model.domains}
    if name not in domains:
        raise unknown("domain", str(name), domains)
    rules = [m for i in model.interventions if i.name == name for m in i.mechanisms]
    given = {rule.variable for rule in rules}
    if missing := sorted(domains[name] - given):
        raise UsageError(
            f"the domain {shown(name)} differs in {listing(missing)}, and the model does not say "
            f"how; write intervention {print_name(name)} {{ {print_name(missing[0])} := … }}"
        )
    if extra := sorted(given - domains[name]):
        raise UsageError(
            f"the intervention {shown(name)} sets {listing(extra)}, in which the domain of that "
            "name does not differ"
        )
    replaced = (rule.variable for rule in rules if not reads_natural_value(rule))
    if linked := sorted(each for each in replaced if model.graph.linked(each, "<->")):
        raise UsageError(
            f"the model does not say how the noise of {shown(linked[0])} is tied to others in the "
            f"domain {shown(name)}; replace its <-> or covariance by a latent cause"
        )
    return [name] if given else []
