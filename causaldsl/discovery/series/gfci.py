"""FCI's rules under stationarity, after a search by score: SVAR-GFCI (Malinsky and Spirtes 2018).

A test that leaves out a series' own past has little power, and takes true edges for absent
(Gerhardus and Runge 2020). So each test here holds nearly all the earlier neighbours of its ends,
and a triple has a verdict only if its middle plainly makes the difference. There is no selection.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.constraint.search import ConstraintSearch, Question
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.dispatch import run_method
from causaldsl.discovery.knowledge.conflicts import EquivalenceClass
from causaldsl.discovery.knowledge.editing import without_variables
from causaldsl.discovery.registry import ScoreFunction
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.series.columns import LaggedColumns
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.orientation import EdgeMarks, End, Orientation, OrientationRules
from causaldsl.graphs.pag import ZHANG
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.ir.indices import lag_of, shifted

_LEFT_OUT = 2  # How many of a variable's neighbours a separating set may lack.
# Of z², twice a log likelihood ratio. Proxies of hidden causes often pass a smaller one.
_MARGIN = 40.0
_WITHOUT_SELECTION = OrientationRules(
    {name: rule for name, rule in ZHANG.local.items() if name not in ("R6", "R7")},
    {name: rule for name, rule in ZHANG.along_paths.items() if name != "R5"},
)


def svar_gfci(
    context: SearchContext,
    *,
    test: IndependenceTestLike | None,
    alpha: float,
    score: str | ScoreFunction | None,
    penalty: float | None,
    restarts: int,
) -> Discovery:
    """The edges into t, with the marks of a PAG. No edge has a tail at its later end."""
    table, columns = context.data, LaggedColumns.of(context)
    assert isinstance(table, Table)
    deep = [name for name in context.names if lag_of(name) > table.lags]
    options = {"score": score, "penalty": penalty, "restarts": restarts}
    known = without_variables(context.knowledge.model, deep)
    running = context.seed, context.workers, context.monitor
    scored = run_method("boss", table.without(deep), options, known, *running)
    context.options.update(
        {name: scored.options[name] for name in options if name in scored.options}
    )
    neighbours: dict[int, set[int]] = {b: set() for b in columns.now}
    for ends in context.knowledge.arrows_of(
        Graph("dag", scored.graph.nodes, [(a, "->", b) for a, _, b in scored.graph.edges])
    ):
        for a, b in (ends, ends[::-1]):
            neighbours.get(b, set()).add(a)
    tests = _Tests(ConstraintSearch.start(context, test, alpha, None), columns, neighbours)
    tests.thin(context.required | context.required.T)
    return context.result(
        _oriented(context, tests), {}, "it may have kept edges and left marks open"
    )


class _Tests:
    """The neighbours of each variable at t, and the tests that are made of them."""

    def __init__(
        self, search: ConstraintSearch, columns: LaggedColumns, neighbours: dict[int, set[int]]
    ) -> None:
        self.search, self.columns, self.neighbours = search, columns, neighbours
        self._separators: dict[tuple[int, int], set[int]] = {}

    def around(self, a: int) -> set[int]:
        """Its neighbours at its own time or before, as far as the table reaches."""
        own = self.neighbours[int(self.columns.number[self.columns.series[a], 0])]
        return {*self.columns.earlier(own, int(self.columns.lag[a]))}

    def thin(self, is_required: np.ndarray) -> None:
        """Remove the edges that the score needed only because it conditioned on a collider."""
        questions: list[Question] = [
            (b, a, given)
            for b, own in self.neighbours.items()
            for a in own
            if not is_required[a, b]
            for size in range(1, _LEFT_OUT + 1)
            for left_out in combinations(sorted(own - {a}), size)
            if self._may_collide(a, b, left_out)
            for given in [own - {a, *left_out}]
        ]
        self.search.monitor.begin("adjacencies", len(questions))
        scores = self.search.scores_of(questions)
        for k in np.argsort(-scores, kind="stable")[(scores > self.search.threshold).sum() :]:
            b, a, given = questions[k]
            self._separators[a, b] = {*given}
        for a, b in self._separators:
            self.neighbours[b].discard(a)
            self.neighbours.get(a, set()).discard(b)

    def _may_collide(self, a: int, b: int, left_out: tuple[int, ...]) -> bool:
        """Whether one of them is a's neighbour, and so may be the collider that joins a to b."""
        return any(a in self.around(each) or each in self.around(a) for each in left_out)

    def separates(self, triples: list[tuple[int, int, int]]) -> list[bool | None]:
        """For each a, b and c at t: whether separating a from c needs b, or must lack it."""
        questions: list[Question] = []
        for a, b, c in triples:
            earlier = self._earlier(c) - {a, b}
            own = self._separators.get((a, c), self.around(c)) - {a, b}
            for given in (
                earlier,
                own,
                earlier | self._earlier(a) - {b},
                own | self._earlier(a) - {b},
            ):
                questions += [(c, a, given), (c, a, given | {b})]
        self.search.monitor.begin("colliders", len(questions))
        without, with_b = self.search.scores_of(questions).reshape(-1, 4, 2).transpose(2, 0, 1)
        with np.errstate(invalid="ignore"):  # A search that is cut leaves infinite scores.
            gain = without**2 - with_b**2
        is_needed = ((with_b <= self.search.threshold) & (gain > _MARGIN)).any(axis=1)
        is_barred = ((without <= self.search.threshold) & (gain < -_MARGIN)).any(axis=1)
        return [*np.where(is_needed == is_barred, np.array(None), is_needed).tolist()]

    def _earlier(self, v: int) -> set[int]:
        """Its neighbours but for those at its own time, which may be its effects."""
        return {u for u in self.around(v) if self.columns.lag[u] > self.columns.lag[v]}


def _oriented(context: SearchContext, tests: _Tests) -> EquivalenceClass:
    """The rules run on the window with every edge repeated. Each mark is copied to all times."""
    names, number, lag = context.names, context.knowledge.number, tests.columns.lag
    depth = int(lag.max())
    edges: list[Edge] = [
        (names[a], "o->" if lag[a] else "o-o", names[b])
        for b, own in tests.neighbours.items()
        for a in own
        if lag[a] or a < b
    ]
    marks = EdgeMarks(
        names,
        (
            (shifted(a, -k), link, shifted(b, -k))
            for a, link, b in edges
            for k in range(depth - lag_of(a) + 1)
        ),
    )

    def at_t(a: str, b: str, c: str) -> tuple[int, int, int] | None:
        """The same triple with its later end at t, unless its middle is later than both ends."""
        a, c = sorted((a, c), key=lambda name: (-lag_of(name), name))
        if lag_of(b) < lag_of(c):
            return None
        return (
            number[shifted(a, lag_of(c))],
            number[shifted(b, lag_of(c))],
            number[shifted(c, lag_of(c))],
        )

    triples = {
        (a, b, c): own
        for b, near in marks.adjacent.items()
        for a, c in combinations(sorted(near), 2)
        if c not in marks.adjacent[a] and (own := at_t(a, b, c))
    }
    asked = sorted({*triples.values()})
    verdicts = dict(zip(asked, tests.separates(asked), strict=True))
    state = Orientation(
        marks,
        ambiguous=[triple for triple, own in triples.items() if not verdicts[own]],
        allows=lambda a, b, mark: mark != "tail" or lag_of(b) >= lag_of(a),
        separates=lambda *triple: (own := at_t(*triple)) and tests.separates([own])[0],
    )
    colliders = [triple for triple, own in triples.items() if verdicts[own] is False]
    ends = [
        *_known_marks(context, edges),
        *((e, b, "head") for a, b, c in colliders for e in (a, c)),
    ]
    while ends:
        for end in ends:
            for each in _repeated(end, depth):
                state.impose("stationarity", (each,))
        before = _settled(marks)
        state.close(_WITHOUT_SELECTION)
        ends = sorted(_settled(marks) - before)
    into_t = [
        edge for edge in marks.to_graph("pag").edges if not (lag_of(edge[0]) and lag_of(edge[2]))
    ]
    open_triples = (tuple(names[v] for v in own) for own in asked if verdicts[own] is None)
    ambiguous = [(a, b, c) for a, b, c in open_triples if {a, c} & marks.circles[b]]
    return EquivalenceClass(Graph("pag", context.nodes, into_t), (), tuple(sorted(ambiguous)))


def _known_marks(context: SearchContext, edges: list[Edge]) -> Iterator[End]:
    """A required arrow, and an arrowhead at whichever end the tiers put later."""
    knowledge, number = context.knowledge, context.knowledge.number
    for first, _, second in edges:
        for a, b in (first, second), (second, first):
            if context.required[number[a], number[b]]:
                yield b, a, "tail"
            pair = number[b], number[a]
            if knowledge.forbids(*pair) or pair in knowledge.forbidden:
                yield a, b, "head"


def _repeated(end: End, depth: int) -> Iterator[End]:
    a, b, mark = end
    lags = lag_of(a), lag_of(b)
    for steps in range(max(lags) - depth, min(lags) + 1):
        yield shifted(a, steps), shifted(b, steps), mark


def _settled(marks: EdgeMarks) -> set[End]:
    found: set[End] = {(a, b, "head") for b, own in marks.heads.items() for a in own}
    return found | {(a, b, "tail") for b, own in marks.tails.items() for a in own}
