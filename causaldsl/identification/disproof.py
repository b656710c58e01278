"""Obstacles that theory knows, which spare the search for a derivation of a term."""

from causaldsl.graphs.graph import Graph, Nodes
from causaldsl.graphs.latent_projection import Margin, hidden_path
from causaldsl.identification.data import Data
from causaldsl.identification.districts import Obstacle, towers
from causaldsl.identification.fusion import missing_districts
from causaldsl.identification.hedge_search import small_hedge
from causaldsl.identification.outcomes import Refusal
from causaldsl.identification.terms import Goal
from causaldsl.language.printer import print_names


def disprove(data: Data, goal: Goal) -> Refusal | None:
    """Why the goal is not identifiable, where a theorem says so."""
    calculus, core = data.calculus, data.calculus.core(goal)
    if core.given & calculus.graph.selection:
        return None
    if unseen := core.variables - data.mentioned:
        return Refusal(f"it depends on {print_names(unseen)}, and no source of data has that")
    margin = Margin(calculus.graph, data.mentioned)
    whole = [
        Goal(margin.visible - source.do, do=source.do, domain=source.domain)
        for source in data.sources
    ]
    missing = missing_districts(calculus, list(dict.fromkeys(whole)), margin, core)
    if not missing:
        return _lost_to_selection(data, margin, goal)
    obstacle = next(towers(margin, missing[0]))
    if not isinstance(obstacle, Obstacle):
        return Refusal(_no_source(missing[0]))
    observational = all(not (source.do or source.domain) for source in data.sources)
    reason = None if observational else _no_source(missing[0])
    return Refusal(reason, small_hedge(margin, core, obstacle))


def _no_source(district: Nodes) -> str:
    return (
        f"no source shows the mechanism of {print_names(district)} in the target population: "
        "in each, it is confounded, differs, or is set by the experiment"
    )


def _lost_to_selection(data: Data, margin: Margin, goal: Goal) -> Refusal | None:
    """For selected data alone (Bareinboim et al. 2014; Correa, Tian and Bareinboim 2019)."""
    calculus, graph, core = data.calculus, data.calculus.graph, data.calculus.core(goal)
    if len(graph.selection) != 1 or any(s.do or s.domain for s in data.sources):
        return None
    [node] = graph.selection
    if graph.children(node) or any(node not in source.given for source in data.sources):
        return None
    if goal.do:
        measured = all(link == "<-" and v in margin.visible for link, v in graph.around[node])
        source = Goal(margin.visible, graph.selection)
        lost = not core.given and (
            _tied_to_an_outcome(graph, node, core)
            or (measured and bool(missing_districts(calculus, [source], margin, core)))
        )
    else:
        lost = not calculus.equal(goal, goal._replace(given=goal.given | graph.selection))
    if not lost:
        return None
    causes = print_names(other for _, other in graph.around[node])
    return Refusal(f"selection is tied to {causes}, and no unbiased data undo that")


def _tied_to_an_outcome(graph: Graph, selection: str, core: Goal) -> bool:
    """With a shared hidden cause, selection can reweight the outcome in any way."""
    return any(hidden_path(graph, (y, "<->", selection), graph.latent) for y in core.outcomes)
