"""Runs each method that the model's assumptions allow, within a budget of its own."""

from collections.abc import Callable, Iterator

from causaldsl.identification.algebra import NoFormulaError
from causaldsl.identification.equations.closed_form import closed_forms
from causaldsl.identification.equations.compliers import complier_effects
from causaldsl.identification.equations.covariances import in_covariances
from causaldsl.identification.equations.findings import Finding, Method
from causaldsl.identification.equations.monotonicity import probabilities_of_causation
from causaldsl.identification.equations.odds import odds_ratios
from causaldsl.ir.formulas import Formula
from causaldsl.ir.model import Model
from causaldsl.limits import BudgetSpentError


def findings(model: Model, query: Formula, *, identified: bool) -> tuple[Finding, ...]:
    """What follows for the query beyond its verdict: the query itself, then related quantities."""
    methods: dict[Method, Callable[[Model, Formula], Iterator[Finding]]] = {}
    if model.mechanisms:
        methods |= {"closed form": closed_forms, "covariances": in_covariances}
    if model.loops:  # A closed form would be in the coefficients of the loops' solutions.
        methods.pop("closed form", None)
    if not identified and model.monotone:
        methods |= {"monotonicity": probabilities_of_causation, "complier effect": complier_effects}
    if not identified and any(source.given for source in model.data):
        methods["odds ratio"] = odds_ratios
    found: list[Finding] = []
    for name, method in methods.items():
        try:
            found += dict.fromkeys(method(model, query))
        except NoFormulaError:
            continue
        except BudgetSpentError as spent:
            found.append(Finding(name, query, name != "complier effect", None, note=str(spent)))
    return tuple(sorted(found, key=lambda each: (each.formula is None, not each.is_query)))
