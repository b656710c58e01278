"""What `discover` returns: a graph with how it was found and, after a bootstrap, its stability."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from causaldsl.data.summary import ReadSummary
from causaldsl.discovery.knowledge.conflicts import Overruled
from causaldsl.display import Displayable
from causaldsl.errors import UsageError, unknown
from causaldsl.graphs.experiments import NextExperiment, best_experiment
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.ir.formulas import Value
from causaldsl.ir.model import Model, Time
from causaldsl.ir.sources import Domain
from causaldsl.runtime.progress import Cut

if TYPE_CHECKING:
    import pandas as pd

Setting: TypeAlias = tuple[tuple[str, Value], ...]
"""Values of a query's free variables."""
FailureCounts: TypeAlias = tuple[tuple[str, int], ...]
"""Each message of failure with how often it came, the commonest first."""
PERCENTILES = (2.5, 25, 50, 75, 97.5)


class DataUsed(NamedTuple):
    """How the data were read.

    Attributes
    ----------
    rows
        The rows that were used, or None for a model as an oracle.
    rows_dropped
        The rows that were left out for missing values.
    rows_incomplete
        Of the rows used, those that lack a value.
    kinds
        Each column's name and kind.
    reading
        The kinds that were inferred, and where values are missing.
    """

    rows: int | None = None
    rows_dropped: int = 0
    rows_incomplete: int = 0
    kinds: tuple[tuple[str, str], ...] = ()
    reading: ReadSummary = ReadSummary()


class Doubt(NamedTuple):
    """A pair, `first` and `second`, whose direction the data do not support, and the `reason`."""

    first: str
    second: str
    reason: str


class Evidence(NamedTuple):
    """A pair's test with the largest p-value, which for an absent edge is the one that removed it.

    Attributes
    ----------
    first, second
        The two variables.
    adjacent
        Whether the graph joins them.
    given
        The test's conditioning set.
    p_value
        The test's p-value.
    known
        Whether knowledge settled the pair, whatever the test shows.
    """

    first: str
    second: str
    adjacent: bool
    given: tuple[str, ...]
    p_value: float
    known: bool

    def to_dict(self) -> dict[str, object]:
        """The evidence as JSON data."""
        facts = {"adjacent": self.adjacent, "given": list(self.given), "p_value": self.p_value}
        return {"pair": [self.first, self.second], **facts, "known": self.known}


@dataclass(frozen=True, repr=False)
class Discovery(Displayable):
    """A graph found in data, with every option that it was found under.

    Attributes
    ----------
    graph
        The graph or class of graphs. After a bootstrap it is the consensus.
    method
        The name of the search.
    options
        Every option by name, defaults included.
    data
        How many rows were used, and the columns' kinds.
    conflicts
        The verdicts of tests, and the edges, that were overruled to make the graph legal.
    ambiguous
        End, middle and end of each triple or discriminating path that the tests leave open.
    cut
        `"time_limit"` or `"interrupt"` if the search was cut short, and otherwise None.
    notes
        Where the search did less than all that its method describes.
    explanations
        The `Evidence` that `explained` asked for.
    figures
        What the method measured, such as its score, by name.
    model
        The graph with its fitted equations, where the method gives them.
    models
        From `lv-lingam`, all the models with latents that the data cannot tell apart.
    weights
        Each cause, effect and coefficient in the data's units, where the method fits them.
    unsupported
        The pairs whose direction the data do not support.
    leanings
        The likelier cause, the effect and the lead in nats of each edge that the noise judged.
    stability
        What a bootstrap found, or None.
    reason
        Why the method was chosen, or None if it was named.
    observations
        What a look at the data showed, such as skew or rows that depend on their neighbours.
    derived
        Each column that follows exactly from others, with those. It is their child in the graph.
    untested
        The pairs that too few rows have, or vary in. No edge joins them, though one may exist.
    targets
        Each experiment or environment, with the variables whose mechanisms differ there.
    """

    graph: Graph
    method: str
    options: Mapping[str, object] = field(hash=False)
    data: DataUsed = field(compare=False)
    conflicts: tuple[Overruled, ...] = ()
    ambiguous: tuple[tuple[str, str, str], ...] = ()
    cut: Cut | None = None
    notes: tuple[str, ...] = ()
    explanations: tuple[Evidence, ...] = ()
    figures: Mapping[str, object] = field(default_factory=dict, hash=False)
    model: Model | None = None
    models: tuple[Model, ...] = ()
    weights: tuple[tuple[str, str, float], ...] = ()
    unsupported: tuple[Doubt, ...] = ()
    leanings: tuple[tuple[str, str, float], ...] = ()
    stability: "Stability | None" = None
    reason: str | None = field(default=None, compare=False)
    observations: tuple[str, ...] = ()
    derived: tuple[tuple[str, tuple[str, ...]], ...] = ()
    untested: tuple[tuple[str, str], ...] = ()
    targets: tuple[tuple[str, tuple[str, ...]], ...] = ()
    _find_evidence: Callable[[Iterable[tuple[str, str]]], tuple[Evidence, ...]] | None = field(
        default=None, compare=False
    )

    @property
    def reading(self) -> ReadSummary:
        """The kinds that were inferred, and where values are missing."""
        return self.data.reading

    @property
    def set_aside(self) -> dict[str, str]:
        """Each column that could not take part, and why. The graph lacks these."""
        return dict(self.reading.set_aside)

    @cached_property
    def next_experiment(self) -> NextExperiment | None:
        """The variable to randomise that would settle the most edges, whatever the outcome."""
        return None if "lags" in self.options else best_experiment(self.graph)

    def evidence(self, a: str, b: str) -> Evidence:
        """The pair's test with the largest p-value: if they are not adjacent, a separating set."""
        self._check_names(a, b)
        if a == b:
            raise UsageError(f"evidence is about two variables, and both are '{a}'")
        return self._evidence_on([(a, b)])[0]

    def explained(self, *names: str) -> "Discovery":
        """The result with `explanations`, which it prints.

        They are on each pair among the names, on one name and every other variable, or with no
        names on each edge.
        """
        self._check_names(*names)
        chosen = set(names)
        if len(chosen) == 1:
            pairs = [(names[0], other) for other in self.graph.nodes if other != names[0]]
        else:
            pairs = list(combinations(chosen, 2)) or [(a, b) for a, _, b in self.graph.edges]
        return replace(self, explanations=self._evidence_on(pairs))

    def _check_names(self, *names: str) -> None:
        for name in names:
            if not isinstance(name, str) or name not in self.graph:
                raise unknown("variable", str(name), self.graph.nodes)

    def _evidence_on(self, pairs: Iterable[tuple[str, str]]) -> tuple[Evidence, ...]:
        if self.stability:
            raise UsageError("tests explain one search, not a consensus; ask `.stability.full`")
        if self._find_evidence is None:
            raise UsageError(
                f"{self.method} makes no tests of independence to show; evidence=True, with no "
                "method named, chooses one that does"
            )
        return self._find_evidence(pairs)

    def to_frame(self) -> "pd.DataFrame":
        """The edges as a pandas frame, one to a row.

        The columns are `first`, `link` and `second`; the arrow's `weight`, where the method fits
        one; its `stability`, the share of a bootstrap's graphs that have it; and `unsupported`, the
        reason why the data do not support its direction. What does not apply is missing.
        """
        import pandas as pd

        weights = {(a, "->", b): weight for a, b, weight in self.weights}
        shares = self.stability.of_edges(self.graph) if self.stability else {}
        doubts = {frozenset(doubt[:2]): doubt.reason for doubt in self.unsupported}
        rows = [
            (*edge, weights.get(edge), shares.get(edge), doubts.get(frozenset(edge[::2])))
            for edge in self.graph.edges
        ]
        columns = ["first", "link", "second", "weight", "stability", "unsupported"]
        return pd.DataFrame(rows, columns=columns).astype({"weight": float, "stability": float})

    def to_dict(self) -> dict[str, object]:
        """The result as JSON data."""
        return {
            "graph": self.graph.to_dict(),
            "method": self.method,
            "reason": self.reason,
            "options": dict(self.options),
            **self.data._asdict(),
            "kinds": dict(self.data.kinds),
            "reading": self.reading.to_dict(),
            "figures": {k: list(v) if isinstance(v, tuple) else v for k, v in self.figures.items()},
            "weights": [list(weight) for weight in self.weights],
            "models": [model.to_dict() for model in self.models],
            "unsupported": [{"pair": list(d[:2]), "reason": d.reason} for d in self.unsupported],
            "leanings": [list(leaning) for leaning in self.leanings],
            "conflicts": [conflict.to_dict() for conflict in self.conflicts],
            "ambiguous": [list(triple) for triple in self.ambiguous],
            "observations": list(self.observations),
            "derived": {column: list(sources) for column, sources in self.derived},
            "untested": [list(pair) for pair in self.untested],
            "targets": {name: list(own) for name, own in self.targets},
            "next_experiment": self.next_experiment and self.next_experiment._asdict(),
            "cut": self.cut,
            "notes": list(self.notes),
            "evidence": [evidence.to_dict() for evidence in self.explanations],
            "bootstrap": self.stability and self.stability.to_dict(),
        }

    def to_model(self) -> Model:
        """The graph, with its equations where the method fits them. With lags it is a process.

        Each experiment that has targets is a domain, which differs in those.
        """
        domains = tuple(Domain(name, frozenset(own)) for name, own in self.targets if own)
        model = self.model or Model(self.graph, domains=domains)
        return replace(model, time=Time()) if "lags" in self.options else model

    def to_scm(self) -> str:
        """The graph and any equations as .scm text, with how it was found in comments."""
        return self.render("scm")

    def __repr__(self) -> str:
        cut = ", cut short" if self.cut else ""
        return f"<Discovery by {self.method}: {self.graph!r}, {len(self.conflicts)} conflicts{cut}>"


class PairFrequencies(NamedTuple):
    """How often a bootstrap's graphs join a pair.

    Attributes
    ----------
    pair
        The two variables, in order of name.
    adjacent
        The share of the graphs that join them.
    edges
        Each edge on the pair with its share, the commonest first.
    """

    pair: tuple[str, str]
    adjacent: float
    edges: tuple[tuple[Edge, float], ...]

    def to_dict(self) -> dict[str, object]:
        """The frequencies as JSON data."""
        edges = [[*edge, share] for edge, share in self.edges]
        return {"pair": list(self.pair), "adjacent": self.adjacent, "edges": edges}


class Departure(NamedTuple):
    """The edges that were `voted` for on a pair, and those that a legal consensus `kept`."""

    voted: tuple[Edge, ...]
    kept: tuple[Edge, ...]


class GraphEffect(NamedTuple):
    """A query's estimate in one graph.

    Attributes
    ----------
    identified
        Whether the graph identifies the query.
    values
        Each setting of the free variables, with the estimate there.
    failure
        Why there is no estimate, if an error prevented one.
    """

    identified: bool
    values: tuple[tuple[Setting, float], ...] = ()
    failure: str | None = None

    def to_dict(self) -> dict[str, object]:
        """The effect as JSON data."""
        return self._asdict() | {"values": [[dict(at), value] for at, value in self.values]}


class EffectDistribution(NamedTuple):
    """The replicates' estimates of a query at one setting.

    Attributes
    ----------
    at
        The values of the query's free variables.
    values
        The estimates, in the replicates' order.
    percentiles
        Their 2.5th, 25th, 50th, 75th and 97.5th percentiles.
    """

    at: Setting
    values: tuple[float, ...]
    percentiles: tuple[float, ...]

    def to_dict(self) -> dict[str, object]:
        """The distribution as JSON data."""
        percentiles = dict(zip(map(str, PERCENTILES), self.percentiles, strict=True))
        return {"at": dict(self.at), "percentiles": percentiles, "values": list(self.values)}


class Effects(NamedTuple):
    """A query over the replicates' graphs.

    Attributes
    ----------
    query
        The query, as text.
    estimated, not_identified
        How many replicates gave an estimate, and how many a graph that does not identify it.
    failures
        Each message with which an estimate failed, and how often.
    spreads
        The distribution of the estimates at each setting of the free variables.
    full
        The estimate from all rows, in their graph.
    """

    query: str
    estimated: int
    not_identified: int
    failures: FailureCounts
    spreads: tuple[EffectDistribution, ...]
    full: GraphEffect

    def to_dict(self) -> dict[str, object]:
        """The effects as JSON data."""
        return {
            **self._asdict(),
            "failures": dict(self.failures),
            "spreads": [spread.to_dict() for spread in self.spreads],
            "full": self.full.to_dict(),
        }


@dataclass(frozen=True)
class Stability:
    """How a search fared on resamples. Every share is of `graphs`, and so leaves out `failures`.

    Attributes
    ----------
    full
        The result on all of the data, with any equations and weights.
    requested
        The number of replicates that were asked for.
    resampling
        `"half"` or `"replacement"`.
    rows
        The rows in each resample.
    seed
        The seed that the resamples were drawn from.
    graphs
        The graph of each replicate that gave one, in order.
    failures
        Each message with which a replicate failed, and how often.
    frequencies
        The shares for each pair that any graph joins.
    overruled
        Each pair on which the consensus differs from the vote.
    effects
        The distribution of the query's estimates, if a query was given.
    """

    full: Discovery
    requested: int
    resampling: str
    rows: int
    seed: int
    graphs: tuple[Graph, ...]
    failures: FailureCounts
    frequencies: tuple[PairFrequencies, ...]
    overruled: tuple[Departure, ...]
    effects: Effects | None

    @cached_property
    def shares(self) -> Mapping[Edge, float]:
        """The share of the graphs that have each edge that any has."""
        return {edge: share for each in self.frequencies for edge, share in each.edges}

    def of_edges(self, graph: Graph) -> dict[Edge, float]:
        """The share for each of a graph's edges; nothing, if no replicate gave a graph."""
        return {edge: self.shares.get(edge, 0.0) for edge in graph.edges if self.graphs}

    def to_frame(self) -> "pd.DataFrame":
        """Each edge that any replicate has, as a pandas frame.

        The columns are `first`, `link` and `second`; the `share` of the graphs that have that very
        edge; and `adjacent`, the share that join its ends by any edge.
        """
        import pandas as pd

        rows = [
            (*edge, share, each.adjacent) for each in self.frequencies for edge, share in each.edges
        ]
        frame = pd.DataFrame(rows, columns=["first", "link", "second", "share", "adjacent"])
        return frame.astype({"share": float, "adjacent": float})

    def to_dict(self) -> dict[str, object]:
        """The stability as JSON data."""
        return {
            "requested": self.requested,
            "resampling": self.resampling,
            "rows": self.rows,
            "seed": self.seed,
            "graphs": len(self.graphs),
            "failures": dict(self.failures),
            "frequencies": [each.to_dict() for each in self.frequencies],
            "overruled": [
                {side: [list(edge) for edge in edges] for side, edges in each._asdict().items()}
                for each in self.overruled
            ],
            "effects": self.effects and self.effects.to_dict(),
            "full": self.full.to_dict(),
        }
