"""Which arrows among the measured variables are linear, once hidden ones are written out."""

from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.latent_projection import Margin, latent_projection
from causaldsl.identification.equations.budget import NoFormulaError
from causaldsl.identification.equations.system import System


class LinearDiagram:
    """The latent projection onto `visible`, and what the equations say of its arrows."""

    def __init__(self, system: System, visible: Nodes) -> None:
        self._system, self._margin = system, Margin(system.model.graph, visible)
        whole = system.model.graph
        spread = sum(len(whole.around[node]) for node in self._margin.hidden)
        system.budget.spend((len(whole.edges) + spread**2) // 10)
        self.graph = latent_projection(whole, self._margin.hidden)
        self._bent: dict[str, Nodes] = {}

    def bent(self, node: str) -> Nodes:
        """The parents that do not act on the node by a constant coefficient."""
        if node not in self._bent:
            inside = self._margin.with_hidden_causes(frozenset([node]))
            tails = frozenset(tail for name in inside for tail in self._bent_in_equation(name))
            hidden = tails & self._margin.hidden
            behind = self._margin.with_hidden_causes(hidden)
            above = (p for name in behind for p in self._margin.graph.parents(name))
            self._bent[node] = tails.union(above) & self._margin.visible
        return self._bent[node]

    def equations(self, nodes: Nodes) -> Nodes:
        """The variables whose equations carry the arrows into the nodes."""
        inside = self._margin.with_hidden_causes(frozenset(filter(self.graph.parents, nodes)))
        carrying = (name for name in inside if self._margin.parents(frozenset([name])))
        return frozenset(carrying).intersection(self._system.mechanisms)

    def _bent_in_equation(self, name: str) -> list[str]:
        try:
            formula, parents = self._system.at_any_parents(name)
        except NoFormulaError:
            return self._margin.graph.parents(name)
        return [p for p, symbol in parents.items() if self._system.slope(formula, symbol) is None]
