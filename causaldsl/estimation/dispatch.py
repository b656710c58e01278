"""From a verdict to a result: by the estimand, by declared equations, or by bounds."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from causaldsl.data.dataset import Dataset
from causaldsl.data.design import DesignColumns
from causaldsl.data.gaps import IncompleteRows
from causaldsl.data.mechanism import UnrecoverableError
from causaldsl.data.options import ReadOptions
from causaldsl.data.sample import Sample
from causaldsl.errors import CausalDslError, DataError, OverlapError
from causaldsl.estimation.assembly import without_answers
from causaldsl.estimation.estimators.counting.coding import uncountable
from causaldsl.estimation.estimators.moments import by_moments, needs_only_moments
from causaldsl.estimation.identified import answerable_rows, estimate_identified
from causaldsl.estimation.lowering.estimands import Estimand, data_terms
from causaldsl.estimation.result import Estimate, EstimateRow
from causaldsl.estimation.settings import RESAMPLING, Settings
from causaldsl.graphs.reach import topological_order
from causaldsl.identification.estimands.expressions import Ratio, walk
from causaldsl.identification.queries.leaves import variables_named
from causaldsl.identification.result import Identification, answer
from causaldsl.ir.formulas import Call, Conditional, Power, parts_of
from causaldsl.ir.model import Model, quantities_in
from causaldsl.ir.names import print_name
from causaldsl.ir.queries import ProbabilityOf
from causaldsl.lazy import resolve

_AT_RANDOM = "missing_at_random:weighted_for_gaps"
_NO_OPTIONS = (
    "; with no estimator or option of one chosen, the model's linear equations extrapolate"
)


def open_dataset(model: Model, data: Any, settings: Settings, options: ReadOptions) -> Dataset:
    """The user's tables, with the design and the treatment of gaps that the settings ask for."""

    def weigh_gaps(rows: IncompleteRows) -> Sample:
        weigh = "declared_gaps:weighted_by_propensities" if rows.propensities else _AT_RANDOM
        sample: Sample = resolve(f"estimation.{weigh}")(rows)
        return sample

    design = DesignColumns(settings.weights, settings.clusters, settings.frequencies)
    return Dataset(model, data, design, options, None if settings.missing == "drop" else weigh_gaps)


def estimate_query(verdict: Identification, dataset: Dataset, settings: Settings) -> Estimate:
    """All that the data say about a query."""
    model = verdict.model
    if model.time and model.time.waves and model.graph.is_diagram:
        over_waves: Estimate | None = resolve("estimation.waves.estimator:by_waves")(
            verdict, dataset, settings
        )
        if over_waves:
            return over_waves
    if not (model.graph.is_diagram and (model.mechanisms or model.monotone)):
        return _by_verdict(verdict, dataset, settings)
    typed = resolve("estimation.column_kinds:with_column_kinds")(verdict, dataset)

    def restored(result: Estimate) -> Estimate:
        assumed = (*result.assumptions, *typed.assumptions) if result.answers else ()
        return replace(
            result,
            identification=verdict,
            assumptions=tuple(dict.fromkeys(assumed)) or result.assumptions,
            with_assumptions=tuple(map(restored, result.with_assumptions)),
        )

    found = restored(_by_verdict(typed.verdict, dataset, settings))
    return replace(found, notes=(*found.notes, *typed.notes))


def _by_verdict(verdict: Identification, dataset: Dataset, settings: Settings) -> Estimate:
    if not verdict.identified:
        unidentified = resolve("estimation.unidentified:estimate_unidentified")
        result: Estimate = unidentified(verdict, dataset, settings)
        return result
    if _divides_by_recorded_terms(verdict):
        return _by_counting_or_weighting(verdict, dataset, settings)
    return _by_estimand(verdict, dataset, settings)


def _divides_by_recorded_terms(verdict: Identification) -> bool:
    """Whether the estimand has a ratio in which some indicator of gaps has a part."""
    model, estimand = verdict.model, verdict.estimand
    if not model.missing or estimand is None:
        return False
    ratios = [part for _, part in walk(estimand) if isinstance(part, Ratio)]
    return any(name in model.indicators for term in data_terms(ratios) for name, _ in term.slots)


def _by_counting_or_weighting(
    verdict: Identification, dataset: Dataset, settings: Settings
) -> Estimate:
    """The estimate of such an estimand.

    Only counting can evaluate it. The estimators that fit models read a ratio as a conditional
    distribution of its numerator, which a ratio such as P(y, r = 1) / P(r = 1 | y) is not.
    """
    assert verdict.estimand is not None
    samples = dataset.samples(data_terms([verdict.estimand]))
    is_countable = not uncountable([Estimand(verdict.estimand)], samples)
    if settings.estimator == "discrete":
        return _by_estimand(verdict, dataset, settings)
    if is_countable and not settings.estimator and settings.chosen <= RESAMPLING:
        with suppress(DataError):  # Thin strata are left to the models.
            return _by_estimand(verdict, dataset, replace(settings, estimator="discrete"))
    return _by_weighted_complete_rows(verdict, dataset, settings)


def _by_weighted_complete_rows(
    verdict: Identification, dataset: Dataset, settings: Settings
) -> Estimate:
    """The estimand for data without gaps, on complete rows that are weighted to stand for all."""
    complete = answer(replace(verdict.model, missing=()), verdict.asked)
    try:
        if not complete.identified:
            raise UnrecoverableError("no formula was found for data without gaps")
        found = _by_estimand(complete, dataset.by_any_mechanism(), settings)
    except UnrecoverableError as error:
        raise DataError(
            f"the formula is a ratio that only counting can evaluate, and weighting is no way "
            f"round: {error}. Group the continuous variables into a few levels, and ask for the "
            "estimator 'discrete'"
        ) from None
    note = f"The estimate is that of {complete.estimand} in the weighted complete rows."
    return replace(found, identification=verdict, notes=(*found.notes, note))


def _by_estimand(verdict: Identification, dataset: Dataset, settings: Settings) -> Estimate:
    try:
        try:
            return estimate_identified(verdict, dataset, settings)
        except OverlapError as error:
            return _by_extrapolation(verdict, dataset, settings, error)
    except DataError:
        if partial := answerable_rows(verdict, dataset, settings):
            return partial
        raise


def refused(verdict: Identification, settings: Settings, error: CausalDslError) -> Estimate:
    """The result for one of several queries, which the data cannot answer."""
    refusal = EstimateRow({}, refusal=str(error))
    return replace(without_answers(verdict, settings.level), answers=(refusal,))


def _by_extrapolation(
    verdict: Identification, dataset: Dataset, settings: Settings, fault: OverlapError
) -> Estimate:
    """Where the rows lack overlap, linear equations that the model declares still give a number."""
    usable = (f for f in verdict.with_assumptions if f.is_query and needs_only_moments(f))
    if (finding := next(usable, None)) is None:
        raise OverlapError(
            f"{fault}{_declaring(verdict) if _could_be_linear(verdict) else ''}"
        ) from None
    if settings.estimator or any(getattr(settings, o) != "linear" for o in settings.chosen):
        raise OverlapError(f"{fault}{_NO_OPTIONS}") from None
    cause = fault.__cause__ or fault  # Without the offer of other populations.
    note = f"The estimate extrapolates along the declared linear equations, because {cause}."
    return replace(by_moments(verdict, finding, dataset, settings), notes=(note,))


def _declaring(verdict: Identification) -> str:
    """The advice to declare linear equations, with that of the query's last variable."""
    graph, named = verdict.model.graph, variables_named(verdict.model, verdict.asked.formula)
    outcome = topological_order(graph, named)[-1]
    parents = ", ".join(map(print_name, sorted(graph.parents(outcome))))
    return (
        "; to extrapolate along straight lines, declare linear equations, as in "
        f"`{print_name(outcome)} := linear({parents})`"
    )


def _could_be_linear(verdict: Identification) -> bool:
    """Equations give means in the population that was observed, under rules that are linear."""
    model = verdict.model
    is_plain = not any(each.do or each.given or each.domain for each in model.data)
    quantities = [*quantities_in(model, verdict.asked.formula)]
    policies = {name for quantity in quantities for name in quantity.policies}
    rules = (
        part for each in model.interventions if each.name in policies for part in parts_of(each)
    )
    return (
        is_plain
        and not any(isinstance(quantity, ProbabilityOf) for quantity in quantities)
        and not any(isinstance(part, Call | Conditional | Power) for part in rules)
    )
