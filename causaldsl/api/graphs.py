"""What a graph alone can tell: projections, legality, comparison, separation and implications."""

from typing import TYPE_CHECKING, Literal, TypeAlias

from causaldsl.api.arguments import Names, as_set, check_disjoint, in_window, variables
from causaldsl.api.models import HasModel, ModelLike, as_causal_model, as_legal_model, as_model
from causaldsl.errors import UsageError
from causaldsl.graphs import properties
from causaldsl.graphs.comparison import AS_DRAWN, GraphComparison, compare_graphs
from causaldsl.graphs.graph import LOOP_KINDS, Graph, GraphKind
from causaldsl.graphs.independences import SeparationTest, open_path
from causaldsl.graphs.projection import PROJECTIONS, Projection
from causaldsl.graphs.properties import Verdict
from causaldsl.ir.groups import refuse_groups
from causaldsl.ir.indices import lag_of
from causaldsl.ir.loops import separating_graph
from causaldsl.ir.model import Model
from causaldsl.ir.windows import longest_lag
from causaldsl.options import whole_number

if TYPE_CHECKING:
    from causaldsl.identification.implications import Implications

ProjectionKind: TypeAlias = Literal["admg", "mag", "cpdag", "pag"]


def project(model: ModelLike, to: ProjectionKind) -> Projection:
    """Project a graph onto its observed variables, or find its Markov equivalence class.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    to
        "admg" for the latent projection, "mag" for the maximal ancestral graph, or "cpdag" or
        "pag" for the equivalence class.

    Returns
    -------
    Projection
        A `Graph`, whose `paths` show what put each new edge there. Of the rest of the model, only
        an ADMG's `missing` statements are kept.

    Examples
    --------
    >>> import causaldsl
    >>> causaldsl.project(causaldsl.parse("latent u; u -> x, y"), "admg").edges
    (('x', '<->', 'y'),)
    """
    kind, checked = _choice(to, list(PROJECTIONS)), _last_steps(as_legal_model(model))
    refuse_groups(checked, "a projection")
    return Projection(PROJECTIONS[kind](checked.graph), checked.graph, checked.indicator_of)


def is_legal(model: ModelLike, kind: GraphKind | None = None) -> Verdict:
    """Test whether a graph, as drawn, is a legal graph of a kind.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    kind
        By default the graph's own.

    Returns
    -------
    Verdict
        True or false as a bool, with the `reason` if it is false.

    Examples
    --------
    >>> import causaldsl
    >>> bool(causaldsl.is_legal(causaldsl.parse("x -> y"), "cpdag"))
    False
    """
    graph = _drawn(model)
    return properties.legality(graph, graph.kind if kind is None else str(kind).lower())


def is_ancestral(model: ModelLike) -> Verdict:
    """Test whether a graph, as drawn, is ancestral (Richardson and Spirtes 2002).

    No arrowhead may point at an ancestor of the edge's other end, nor at a node with an undirected
    edge.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.

    Returns
    -------
    Verdict
        True or false as a bool, with the `reason` if it is false.

    Examples
    --------
    >>> import causaldsl
    >>> bool(causaldsl.is_ancestral(causaldsl.parse("x -> m -> y; x <-> y")))
    False
    """
    return properties.ancestrality(_drawn(model))


def is_maximal(model: ModelLike) -> Verdict:
    """Test whether, in a graph as drawn, some set m-separates each pair that is not adjacent.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.

    Returns
    -------
    Verdict
        True or false as a bool, with the `reason` if it is false.

    Examples
    --------
    >>> import causaldsl
    >>> bool(causaldsl.is_maximal(causaldsl.parse("z -> x -> y; x <-> y")))
    False
    """
    return properties.maximality(_drawn(model))


def markov_equivalent(first: ModelLike, second: ModelLike) -> Verdict:
    """Test whether two graphs have the same m-separations among their observed variables.

    Parameters
    ----------
    first, second
        Models, graphs, discoveries or paths, whose graphs may be of any kinds.

    Returns
    -------
    Verdict
        True or false as a bool, with the `reason` if it is false.

    Examples
    --------
    >>> import causaldsl
    >>> chain, fork = causaldsl.parse("a -> b -> c"), causaldsl.parse("b -> a, c")
    >>> bool(causaldsl.markov_equivalent(chain, fork))
    True
    """
    both = as_legal_model(first), as_legal_model(second)
    further = 2 * max(map(longest_lag, both))
    one, other = (in_window(each, further=further).graph for each in both)
    return properties.equivalence(one, other)


def compare(
    found: ModelLike, truth: ModelLike, kind: ProjectionKind | Literal["drawn"] | None = None
) -> GraphComparison:
    """Score a graph against the true one.

    Parameters
    ----------
    found, truth
        Models, graphs, discoveries or paths.
    kind
        What both are projected to first, or "drawn" for no change. By default a CPDAG or PAG is
        compared with the other graph's CPDAG or PAG.

    Returns
    -------
    `GraphComparison`
        The edges that differ, the structural Hamming distance, and precision and recall for
        adjacencies and arrowheads.

    Examples
    --------
    >>> import causaldsl
    >>> causaldsl.compare(causaldsl.parse("a -> b; c -> b"), causaldsl.parse("a -> b -> c")).shd
    1
    """
    level = None if kind is None else _choice(kind, [*PROJECTIONS, AS_DRAWN])
    both = _to_compare(found), _to_compare(truth)
    if not any(each.is_process for each in both):
        return compare_graphs(both[0].graph, both[1].graph, level)
    if level not in (None, AS_DRAWN):
        raise UsageError("processes are compared as drawn, with each repeated edge once")
    # One may name a lag that the other does not, and no edge of it is the same as no node.
    lags = [name for each in both for name in each.graph.nodes if lag_of(name)]
    one, other = (
        Graph(g.kind, dict.fromkeys([*g.nodes, *lags]), g.edges, g.latent)
        for g in (m.graph for m in both)
    )
    return compare_graphs(one, other, AS_DRAWN)


def separated(model: ModelLike, x: Names, y: Names, given: Names = ()) -> SeparationTest:
    """Test whether `given` m-separates `x` from `y`.

    With loops it is σ-separation, unless all their equations are linear.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    x, y, given
        Each a name or a collection of names. Selection nodes are always conditioned on, as they
        are in the data.

    Returns
    -------
    SeparationTest
        True or false as a bool, with an open `path` if it is false.

    Examples
    --------
    >>> import causaldsl
    >>> collider = causaldsl.parse("a, b -> c")
    >>> bool(causaldsl.separated(collider, "a", "b"))
    True
    >>> causaldsl.separated(collider, "a", "b", given="c").path.nodes
    ('a', 'c', 'b')
    """
    x, y, given = (as_set(each, role) for each, role in ((x, "x"), (y, "y"), (given, "given")))
    checked = in_window(as_legal_model(model), x, y, given)
    graph = separating_graph(checked)
    left, right = variables(checked, x, "x", latent=True), variables(checked, y, "y", latent=True)
    known = variables(checked, given, "given", empty=True, latent=True, selection=True)
    check_disjoint(x=left, y=right, given=known)
    path = open_path(graph, left, right, known | graph.selection)
    return SeparationTest(left, right, known - graph.selection, graph.selection, path)


def implications(model: ModelLike, *, limit: int | None = None) -> "Implications":
    """List the constraints that a graph puts on the observed distribution.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    limit
        The most entries in each list. By default a list ends when its budget is spent.

    Returns
    -------
    Implications
        One minimal separation for each missing edge that has one, and the Verma constraints.
        `cut` names the lists that are incomplete.

    Examples
    --------
    >>> import causaldsl
    >>> print(causaldsl.implications(causaldsl.parse("a -> b -> c")))
    Independences:
      a ⊥ c | b
    """
    from causaldsl.identification.implications import find_implications  # It loads sympy.

    limit = None if limit is None else whole_number("limit", limit, 1)
    return find_implications(as_legal_model(model), limit)


def _to_compare(model: ModelLike) -> Model:
    """A CPAG is no model to reason from, but its marks can be scored."""
    if not isinstance(model, Graph | HasModel):
        model = as_model(model)
    graph = model if isinstance(model, Graph) else model.graph
    return Model(graph) if graph.kind in LOOP_KINDS else as_legal_model(model)


def _last_steps(model: Model) -> Model:
    """For a process, the window that its longest edge spans."""
    return in_window(model, further=longest_lag(model))


def _choice(kind: str, known: list[str]) -> str:
    if str(kind).lower() not in known:
        raise UsageError(f"'{kind}' is no kind to project to; choose from {', '.join(known)}")
    return kind.lower()


def _drawn(model: ModelLike) -> Graph:
    own = model if isinstance(model, HasModel) else as_model(model)
    if isinstance(own, Model) and own.graph.kind not in LOOP_KINDS:
        own = _last_steps(as_causal_model(own))
    graph = own.graph
    properties.check_well_formed(graph)
    return graph
