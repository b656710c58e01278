"""Joint causal inference (Mooij, Magliacane and Claassen 2020): experiments as context variables.

Each context is 1 in its experiment's rows, comes before every variable, and points to those whose
mechanisms differ there. The class of that graph, without its contexts, is the interventional class
(Yang, Katcoff and Uhler 2018).
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldsl.data.codes import column_ranges
from causaldsl.data.summary import SetAside
from causaldsl.data.table import Column, Table
from causaldsl.discovery.default import MethodChoice, Requirements
from causaldsl.discovery.derived import as_legal_kind
from causaldsl.discovery.experiments.pooling import Experiment, Pooled
from causaldsl.discovery.knowledge.editing import with_first_tier, with_required
from causaldsl.discovery.plan import SearchPlan, plan_search
from causaldsl.discovery.preparation.survey import listed
from causaldsl.discovery.registry import METHODS
from causaldsl.discovery.result import Discovery
from causaldsl.errors import DataError, UsageError
from causaldsl.graphs.graph import Graph, GraphKind
from causaldsl.independence.embedding import FEWEST_SHARED_ROWS
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, print_name
from causaldsl.kernels.arrays import Flags
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.stats.incomplete import patterns_of

_CLASS_OF: Mapping[GraphKind, GraphKind] = {"pdag": "cpdag", "pmg": "pag"}
_PLAIN = 25.0  # z²


class JointSearch(NamedTuple):
    """The experiments, and the name of each one's context."""

    pooled: Pooled
    contexts: list[str]

    @classmethod
    def of(cls, pooled: Pooled) -> "JointSearch":
        """With names that no column has."""
        prefix = "in "
        while any(name.startswith(prefix) for name in pooled.table.names):
            prefix += " "
        return cls(pooled, [prefix + each.name for each in pooled.experiments])

    def plan(
        self,
        knowledge: Model | None,
        needed: Collection[str],
        required: Requirements,
        named: MethodChoice | None,
        monitor: ProgressMonitor,
    ) -> SearchPlan:
        """As `plan_search`, with the contexts added to the table and the knowledge."""
        experiments = self.pooled.experiments
        is_on = np.array([each.rows for each in experiments])
        settings, regime_of = patterns_of(is_on.T)
        regimes = [regime_of == k for k in range(len(settings))]
        is_set = settings @ [bool(each.sets) for each in experiments]
        ranks = sorted(range(len(regimes)), key=lambda k: (is_set[k], -regimes[k].sum()))
        needed = {*needed, *(v for each in experiments for v in each.sets | each.differs)}
        table, required = (
            self._checked(regimes, needed),
            required._replace(contexts=len(experiments)),
        )
        plan = plan_search(
            table, knowledge, needed, required, named, monitor, [regimes[k] for k in ranks]
        )
        entry = METHODS[plan.choice.method]
        if "full_dag" in entry.options and not (
            entry.cycles and plan.choice.options.get("full_dag")
        ):
            raise UsageError(
                f"{plan.choice.method} reads the noise, which pooling distorts; name no method, or "
                "search the rows of one environment"
            )
        assert isinstance(plan.source, Table)
        table = plan.source
        contexts = dict(zip(self.contexts, experiments, strict=True))
        is_scored = entry.uses_score and not entry.latents
        if entry.uses_test or not is_scored:  # A test has no answer if the others imply a context.
            contexts = {self.contexts[k]: experiments[k] for k in _independent(settings)}
        has_levels = entry.categorical and table.makeup != "continuous"
        added = (Column(c, "binary", (0, 1), True) if has_levels else Column(c) for c in contexts)
        table = replace(
            table,
            columns=(*table.columns, *added),
            values=np.column_stack([table.values, *(each.rows for each in contexts.values())]),
            contexts=tuple((c, each.sets) for c, each in contexts.items() if is_scored),
        )
        known = [(c, v) for c, each in contexts.items() for v in each.sets | each.differs]
        if entry.uses_test or not is_scored:  # An arrow that tests cannot see would mislead them.
            known = [arrow for arrow in known if _moves_the_mean(table, *arrow)]
        knowledge = with_first_tier(with_required(plan.knowledge, known), contexts, table.names)
        return plan._replace(source=table, knowledge=knowledge)

    def _checked(self, regimes: list[Flags], needed: Collection[str]) -> Table:
        """The table without the columns that only describe the experiments."""
        table, experiments = self.pooled.table, self.pooled.experiments
        for name in sorted({name for each in experiments for name in each.sets}):
            is_set = np.any([each.rows for each in experiments if name in each.sets], axis=0)
            if (~is_set).sum() < FEWEST_SHARED_ROWS:
                raise DataError(
                    f"{name!r} is set in nearly every row, so its causes cannot be learnt; add "
                    "rows in which it is not, or put it in a first tier and not among the targets"
                )
        varies = np.zeros(len(table.names), bool)
        ranges = np.array([column_ranges(table.values[rows]) for rows in regimes])
        is_empty = np.isnan(ranges[:, 0]).all(axis=0)
        for rows, (low, high) in zip(regimes, ranges, strict=True):
            is_seen = ~np.isnan(low) | is_empty
            if not is_seen.all():
                where = [each.name for each in experiments if each.rows[rows].all()]
                raise DataError(
                    f"{listing([*np.array(table.names)[~is_seen]])} has no value in the rows of "
                    f"{listing(where or [self.pooled.baseline or 'no experiment'])}; leave out "
                    "that column or those rows"
                )
            varies |= high > low
        gone = {name for name, own in zip(table.names, varies, strict=True) if not own} - {*needed}
        aside = (SetAside(name, "constant within each environment") for name in sorted(gone))
        return replace(table.without(gone), set_aside=(*table.set_aside, *aside))

    def result(self, found: Discovery) -> Discovery:
        """The result on the variables alone, with each experiment's targets."""
        joint, contexts = found.graph, frozenset(self.contexts)
        targets, notes, baselines = [], [*found.notes], [*filter(None, [self.pooled.baseline])]
        for context, each in zip(self.contexts, self.pooled.experiments, strict=True):
            unsure = {doubt.second for doubt in found.unsupported if doubt.first == context}
            near = {v for _, v in joint.around[context]} if context in joint else set[str]()
            own = (near | unsure | each.sets | each.differs) - contexts
            targets.append((each.name, tuple(sorted(own))))
            notes += _remarks(each, near - contexts, unsure - contexts)
            baselines += [each.name] * (context not in joint)
        if baselines:
            notes.append(f"the others are compared with {listed(baselines)}")
        nodes = [name for name in joint.nodes if name not in contexts]
        edges = [edge for edge in joint.edges if contexts.isdisjoint(edge[::2])]
        graph = as_legal_kind(
            Graph(_CLASS_OF.get(joint.kind, joint.kind), nodes, edges, joint.latent)
        )
        stability = found.stability
        if stability:
            stability = replace(stability, full=self.result(stability.full))
        kinds = tuple(each for each in found.data.kinds if each[0] not in contexts)
        inferred = tuple(each for each in found.reading.inferred if each[0] not in contexts)
        return replace(
            found,
            graph=graph,
            data=found.data._replace(
                kinds=kinds, reading=found.reading._replace(inferred=inferred)
            ),
            notes=tuple(notes),
            model=None,
            models=(),
            weights=tuple(each for each in found.weights if contexts.isdisjoint(each[:2])),
            unsupported=tuple(each for each in found.unsupported if contexts.isdisjoint(each[:2])),
            stability=stability,
            targets=tuple(sorted(each for each in targets if each[1] or each[0] not in baselines)),
        )


def _remarks(experiment: Experiment, found: set[str], unsure: set[str]) -> Iterator[str]:
    name = print_name(experiment.name)
    if unsure:
        yield f"{name} changes some of {listed(unsure)}, and the data do not say which"
    if experiment.sets and (more := found - experiment.sets - experiment.differs):
        yield (
            f"{name} also changes {listed(more)}; if it only pushes its target, which keeps its "
            "causes, give it none"
        )


def _moves_the_mean(table: Table, context: str, target: str) -> bool:
    pair = table.select([context, target]).complete_cases().values
    varies = np.ptp(pair, axis=0).all()
    return bool(varies and len(pair) * np.min(np.corrcoef(pair.T) ** 2) > _PLAIN)


def _independent(settings: Flags) -> list[int]:
    """The columns of (regimes, contexts) that are no linear function of those before."""
    kept = [0]
    design = np.column_stack([np.ones(len(settings)), settings])
    for k in range(1, design.shape[1]):
        kept += [k] * int(np.linalg.matrix_rank(design[:, [*kept, k]]) > len(kept))
    return [k - 1 for k in kept[1:]]
