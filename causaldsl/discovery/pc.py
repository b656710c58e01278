"""The PC algorithm."""

from causaldsl.discovery.options import significance_level, whole_number
from causaldsl.discovery.orient import orient
from causaldsl.discovery.registry import TESTS
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.skeleton import Search, find_skeleton
from causaldsl.discovery.triples import judge_triples
from causaldsl.discovery.workers import Workers
from causaldsl.errors import unknown
from causaldsl.graphs.cpdag import cpdag_of
from causaldsl.graphs.graph import Graph
from causaldsl.lazy import resolve
from causaldsl.tables.table import Table


def pc(
    table: Table,
    workers: Workers,
    *,
    test: str = "fisher-z",
    alpha: float = 0.01,
    depth: int | None = None,
) -> Discovery:
    """PC (Spirtes and Glymour 1991), with a stable skeleton and max-p colliders."""
    if str(test) not in TESTS:
        raise unknown("test", str(test), TESTS)
    alpha = significance_level(alpha)
    depth = None if depth is None else whole_number("depth", depth, 0)
    search = Search(resolve(TESTS[test].reference)(table, workers), alpha, depth)
    skeleton = find_skeleton(search)
    triples = judge_triples(search, skeleton)
    dag, conflicts = orient(search.test.names, skeleton.neighbours, triples)
    cpdag = cpdag_of(Graph("dag", table.names, dag))
    settings = ("test", test), ("alpha", alpha), ("depth", depth)
    return Discovery(cpdag, "pc", settings, table.rows, conflicts)
