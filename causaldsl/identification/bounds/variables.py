"""How a query uses its variables, which decides whether data can bound it without a formula."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from causaldsl.graphs.graph import Nodes
from causaldsl.ir.formulas import Action, Comparison, Constant, Formula, Variable, parts_of
from causaldsl.ir.model import Model, quantities_in
from causaldsl.ir.scales import continuous_variables


class Roles(NamedTuple):
    """The variables of a query and of its policies.

    `compared_only` has the comparisons of each that is only ever compared with constants.
    """

    named: Nodes
    treatments: Nodes
    actions: tuple[Action, ...]
    compared_only: Mapping[str, list[Comparison]]


def roles_in(model: Model, query: Formula) -> Roles:
    """What the query sets, reads and compares."""
    quantities = list(quantities_in(model, query))
    parts = [part for quantity in quantities for part in parts_of(quantity)]
    policies = {name for quantity in quantities for name in quantity.policies}
    rules = [rule for p in model.interventions if p.name in policies for rule in p.mechanisms]
    actions = tuple(part for part in parts if isinstance(part, Action))
    treatments = frozenset(each.variable for each in (*actions, *rules))
    in_full = treatments.union(*(rule.parents for rule in rules))
    uses = Counter(part.name for part in parts if isinstance(part, Variable))
    comparisons = defaultdict[str, list[Comparison]](list)
    for part in parts:
        match part:
            case Comparison(Variable(name), _, Constant()) | Comparison(
                Constant(), _, Variable(name)
            ):
                comparisons[name].append(part)
    compared_only = {
        name: found
        for name, found in comparisons.items()
        if len(found) == uses[name] and name not in in_full
    }
    return Roles(in_full.union(uses), treatments, actions, compared_only)


def may_be_programmed(model: Model, query: Formula) -> bool:
    """Whether nothing in the model stops `estimate` from bounding the query by programming."""
    roles = roles_in(model, query)
    needs_levels = roles.named.difference(roles.compared_only)
    return model.graph.is_diagram and needs_levels.isdisjoint(continuous_variables(model))
