"""Whether a failed test puts the answer to a query in doubt."""

from dataclasses import replace

from causaldsl.errors import CausalDslError
from causaldsl.falsification.result import Check
from causaldsl.graphs.adjustment import Adjustment
from causaldsl.graphs.graph import Edge, Graph, Nodes, canonical
from causaldsl.graphs.legality import find_flaw
from causaldsl.graphs.possibilities import CausalEffect, PossibleDiagrams
from causaldsl.identification.checkers.proof import check_proof
from causaldsl.identification.queries.leaves import variables_named
from causaldsl.identification.result import Identification, answer
from causaldsl.ir.groups import arranged_for
from causaldsl.ir.model import Model, roles_in


def bears_on(check: Check, verdict: Identification, adjusted: Nodes | None = None) -> bool:
    """Whether the answer could fail in a diagram that has the edge which the test asks for.

    Each kind of edge between the test's variables is tried in turn. `adjusted` are the covariates
    of an estimate, which may be another valid set than the estimand's. Any doubt counts as True.
    """
    model = verdict.model
    if model.loops or not model.graph.is_diagram:
        return True
    for other in (check.y, *check.jointly):
        edges: list[Edge] = [(check.x, "->", other), (other, "->", check.x)]
        for edge in (*edges, canonical(check.x, "<->", other)):
            graph = model.graph
            wider = Graph.diagram(graph.nodes, {*graph.edges, edge}, graph.latent, graph.selection)
            if find_flaw(wider):
                continue
            try:
                changed = arranged_for(replace(model, graph=wider), verdict.asked.formula)
                if not _still_holds(verdict, changed, edge, adjusted):
                    return True
            except CausalDslError:
                return True
    return False


def _still_holds(verdict: Identification, model: Model, edge: Edge, adjusted: Nodes | None) -> bool:
    """A derivation that no longer holds raises a ProofError."""
    if verdict.proof:
        if adjusted is None or verdict.method != "adjustment":
            check_proof(model, verdict.proof)
            return True
        x, y = roles_in(model, verdict.asked.formula)
        given = adjusted | variables_named(model, verdict.asked.formula) - x - y
        effect = CausalEffect(PossibleDiagrams(model.graph), x, y - x, given)
        return Adjustment(effect).failure(given) is None
    if edge[1] == "->" and any(each.variable == edge[2] for each in model.mechanisms):
        return False  # The equation says that there is no such arrow.
    before, after = (
        [each.written_out for each in result.with_assumptions if each.formula is not None]
        for result in (verdict, answer(model, verdict.asked))
    )
    return bool(before) and before == after
