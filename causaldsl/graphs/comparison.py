"""Comparing a graph with the truth: structural Hamming distance, precision and recall."""

from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from causaldsl.display import Displayable
from causaldsl.errors import UsageError, first_few
from causaldsl.graphs.graph import PATTERN_KINDS, STRUCTURAL_KINDS, Edge, Graph, edges_by_pair
from causaldsl.graphs.legality import format_edge
from causaldsl.graphs.loops import ancestral_marks
from causaldsl.graphs.orientation import ENDS, EdgeMarks
from causaldsl.graphs.projection import CLASS_KINDS, PROJECTIONS, as_cpdag, as_mag

if TYPE_CHECKING:
    import pandas as pd

AS_DRAWN = "drawn"
_WITH_KNOWLEDGE = {"cpdag": "pdag", "pag": "pmg"}
_LISTED_NAMES = 20


class EdgeDifference(NamedTuple):
    """The edges that each graph has on one pair. Only an ADMG can have two."""

    found: tuple[Edge, ...]
    truth: tuple[Edge, ...]


class PrecisionRecall(NamedTuple):
    """Counts of adjacencies or arrowheads: in both graphs, in the found and in the true one."""

    correct: int
    found: int
    true: int

    @property
    def precision(self) -> float | None:
        """The share of those found that are true; None if none was found."""
        return self.correct / self.found if self.found else None

    @property
    def recall(self) -> float | None:
        """The share of the true ones that were found; None if none is true."""
        return self.correct / self.true if self.true else None

    def to_dict(self) -> dict[str, object]:
        """The counts and the shares as JSON data."""
        return self._asdict() | {"precision": self.precision, "recall": self.recall}


@dataclass(frozen=True)
class GraphComparison(Displayable):
    """Where two graphs differ, once both are of one kind.

    Attributes
    ----------
    compared
        In words, the forms of the found graph and of the truth that were compared.
    graphs
        The two graphs in those forms.
    differences
        For each pair whose edges differ, its edges in the `found` graph and in the `truth`.
    shd
        The structural Hamming distance: the number of such pairs.
    adjacencies, arrowheads
        Each has the counts `correct`, `found` and `true`, and `precision` and `recall`.
    """

    compared: tuple[str, str]
    differences: tuple[EdgeDifference, ...]
    adjacencies: PrecisionRecall
    arrowheads: PrecisionRecall
    graphs: tuple[Graph, Graph] = field(compare=False)

    @property
    def shd(self) -> int:
        """The structural Hamming distance: the number of pairs whose edges differ in any way."""
        return len(self.differences)

    def to_dict(self) -> dict[str, object]:
        """The comparison as JSON data."""
        return {
            "compared": dict(zip(EdgeDifference._fields, self.compared, strict=True)),
            "shd": self.shd,
            "adjacencies": self.adjacencies.to_dict(),
            "arrowheads": self.arrowheads.to_dict(),
            "differences": [
                {"found": list(map(list, found)), "truth": list(map(list, truth))}
                for found, truth in self.differences
            ],
        }

    def to_frame(self) -> "pd.DataFrame":
        """One row for each pair that differs: `a`, `b`, and its edges in `found` and `truth`."""
        import pandas as pd

        rows = [
            (
                *sorted((found + truth)[0][::2]),
                *(", ".join(map(format_edge, each)) for each in (found, truth)),
            )
            for found, truth in self.differences
        ]
        return pd.DataFrame(rows, columns=["a", "b", "found", "truth"])

    def __repr__(self) -> str:
        return f"<Comparison of {' with '.join(self.compared)}: SHD {self.shd}>"


def compare_graphs(found: Graph, truth: Graph, kind: str | None) -> GraphComparison:
    """Compare two legal graphs as `kind`: by default, the most detailed that both of them have."""
    if unshared := unshared_nodes(found, truth, ("the found graph", "the truth")):
        raise UsageError(unshared)
    if kind == AS_DRAWN and (strays := set(found.nodes) ^ set(truth.nodes)):
        raise UsageError(f"as drawn, only one of the graphs has {_listing(strays)}")
    level, keeps_knowledge = kind or _common_kind(found, truth), kind is None
    first, first_name = _comparable_form(found, truth, "found", level, keeps_knowledge)
    second, second_name = _comparable_form(truth, found, "true", level, keeps_knowledge)
    return GraphComparison(
        (first_name, second_name),
        differences(first, second),
        _score(edges_by_pair(first.edges).keys(), edges_by_pair(second.edges).keys()),
        _score(_arrowheads(first), _arrowheads(second)),
        (first, second),
    )


def differences(found: Graph, truth: Graph) -> tuple[EdgeDifference, ...]:
    """The pairs on which the edges differ, in order of their names."""
    mine, theirs = edges_by_pair(found.edges), edges_by_pair(truth.edges)
    both = (
        EdgeDifference(mine.get(pair, ()), theirs.get(pair, ())) for pair in sorted(mine | theirs)
    )
    return tuple(each for each in both if each.found != each.truth)


def unshared_nodes(first: Graph, second: Graph, titles: tuple[str, str]) -> str | None:
    """A sentence that names the observed nodes that only one of the graphs has, if any."""
    mine, theirs = set(first.observed), set(second.observed)
    sides = zip(titles, (mine - theirs, theirs - mine), strict=True)
    parts = [f"only {title} observes {_listing(own)}" for title, own in sides if own]
    return f"the graphs have different variables: {'; '.join(parts)}" if parts else None


def _listing(names: Set[str]) -> str:
    return first_few((f"'{name}'" for name in sorted(names)), _LISTED_NAMES)


def _common_kind(found: Graph, truth: Graph) -> str:
    """The most detailed kind of graph to which both can be projected."""
    if "cpag" in (found.kind, truth.kind):
        return "cpag"
    if {found.kind, truth.kind} <= {*STRUCTURAL_KINDS} and found.selection == truth.selection:
        return AS_DRAWN if found.latent == truth.latent else "admg"
    if found.kind not in CLASS_KINDS and truth.kind not in CLASS_KINDS:
        return "mag"
    if all(graph.is_diagram or graph.kind in PATTERN_KINDS for graph in (found, truth)):
        with suppress(UsageError):  # A diagram's latents can leave it without a CPDAG.
            as_cpdag(truth if truth.is_diagram else found)
            return "cpdag"
    return "pag"


def _comparable_form(
    graph: Graph, other: Graph, role: str, level: str, keeps_knowledge: bool
) -> tuple[Graph, str]:
    """The graph as it is to be compared, and a description of that."""
    name = f"the {role} {'cyclic graph' if graph.kind == 'cyclic' else graph.kind.upper()}"
    if (graph.kind == "cpag" and level not in ("cpag", AS_DRAWN)) or (
        level == "cpag" and graph.kind not in (*STRUCTURAL_KINDS, "cpag")
    ):
        raise UsageError("a CPAG is compared with a diagram, a cyclic graph or a CPAG, or as drawn")
    if level == "cpag" != graph.kind:
        true = ancestral_marks(graph)
        open_marks = Graph("cpag", true.nodes, ((a, "o-o", b) for a, _, b in true.edges))
        name = f"the ancestry in {name}, wherever the CPAG shows it"
        return _with_same_marks_decided(other, open_marks, true), name
    refined = _WITH_KNOWLEDGE.get(level) if keeps_knowledge else None
    if level == AS_DRAWN or (graph.kind in (level, refined) and not graph.latent):
        return graph, name
    try:
        projected, name = PROJECTIONS[level](graph), f"the {level.upper()} of {name}"
    except UsageError as error:
        raise UsageError(f"for the {role} graph, {error}") from None
    if other.kind == refined and graph.kind not in CLASS_KINDS:
        name += f", oriented wherever the {other.kind.upper()} is"
        return _with_same_marks_decided(other, projected, as_mag(graph)), name
    return projected, name


def _with_same_marks_decided(other: Graph, summary: Graph, member: Graph) -> Graph:
    """The class `summary`, with the member's mark for each circle that `other` has decided."""
    marks, true, decided = EdgeMarks.of(summary), EdgeMarks.of(member), EdgeMarks.of(other)
    for b in summary.nodes:
        for a in marks.circles[b] & (decided.heads[b] | decided.tails[b]):
            marks.put(a, b, true.mark(a, b))
    return marks.to_graph(other.kind)


def _arrowheads(graph: Graph) -> set[tuple[str, str]]:
    return {(a, b) for a in graph.nodes for link, b in graph.around[a] if ENDS[link][1] == "head"}


def _score(found: Set[tuple[str, str]], truth: Set[tuple[str, str]]) -> PrecisionRecall:
    return PrecisionRecall(len(found & truth), len(found), len(truth))
