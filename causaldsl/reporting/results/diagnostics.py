"""An estimate's diagnostics, and its sensitivity to a hidden confounder, as blocks."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from causaldsl.estimation.diagnostics import (
    AdjustedEffect,
    AdjustmentDiagnostics,
    ArmComparison,
    FixedEffectsDiagnostics,
    InstrumentDiagnostics,
    RegimeDiagnostics,
    RegimeFollowing,
    Sensitivity,
    adjusted_effects,
)
from causaldsl.estimation.result import Estimate
from causaldsl.identification.queries.leaves import variables_named
from causaldsl.identification.result import Identification
from causaldsl.ir.indices import with_bare_indices
from causaldsl.reporting.document import Block, BlockGroup, Grid, Items, facts, paragraph, titled
from causaldsl.reporting.numbers import plain, told_apart

_COMPARISONS_SHOWN = 4
_WEAK_F = 10  # The customary rule of thumb for a first-stage F statistic.
_OF_MEANS = (
    "To remove a difference, a hidden confounder of the outcome must explain this share "
    "of what is left of the outcome, and of the weights on it:"
)
_OF_INSTRUMENTS = (
    "To remove the effect, a hidden confounder must explain this share of what is left of the "
    "instrument, and of the outcome or the treatment:"
)


def describe_diagnostics(result: Estimate) -> Iterator[Block]:
    """Overlap, balance and instrument strength, and then the robustness values."""
    heading = _OF_MEANS
    match result.details:
        case AdjustmentDiagnostics():
            yield from _adjustment(result.details, result.identification)
        case FixedEffectsDiagnostics():
            yield facts(_fixed_effects(result.details))
        case RegimeDiagnostics():
            for regime in result.details.regimes:
                yield from _regime(regime, result.level)
        case InstrumentDiagnostics():
            yield facts(_instruments(result.details))
            heading = _OF_INSTRUMENTS
    if result.sensitivity:
        has_figures = bool(result.sensitivity.values or adjusted_effects(result.details))
        yield from _sensitivity(result.sensitivity, heading, has_figures)


def adjusts_otherwise(verdict: Identification, covariates: Iterable[str]) -> bool:
    """Whether an estimate's covariates differ from the estimand's, the query's own aside."""
    differing = verdict.through.symmetric_difference(covariates)
    return not differing <= variables_named(verdict.model, verdict.asked.formula)


def _adjustment(details: AdjustmentDiagnostics, verdict: Identification) -> Iterator[Block]:
    roles = [f"Mediated by {', '.join(details.mediators)}."] if details.mediators else []
    if details.covariates or not details.mediators:
        is_other = verdict.method == "adjustment" and adjusts_otherwise(verdict, details.covariates)
        why = ", which is as valid as the estimand's set" if is_other else ""
        roles.append(f"Adjusted for {', '.join(details.covariates) or 'nothing'}{why}.")
    yield facts(roles)
    for comparison in details.comparisons[:_COMPARISONS_SHOWN]:
        against = f", against {comparison.against}" if comparison.effects else ""
        yield titled(f"{comparison.treatment}{against}:", _overlap_and_balance(comparison))
        yield BlockGroup([*map(_effect, comparison.effects)], indent=2)
    if (more := len(details.comparisons) - _COMPARISONS_SHOWN) > 0:
        yield paragraph(f"The JSON result has {more} more comparisons.")


def _overlap_and_balance(comparison: ArmComparison) -> Iterator[str]:
    for arm in comparison.overlap.arms:
        low, high = told_apart(arm.range)
        # The rows of a whole table have "a place" in it, and no level.
        where = arm.arm.replace("a place in", "all rows of", 1)
        yield (
            f"Overlap at {where}: {arm.rows:,} rows, worth {arm.effective_rows:,.0f} "
            f"once weighted; {comparison.overlap.score} from {low} to {high}."
        )
    if comparison.balance:
        raw = max(comparison.balance, key=lambda row: abs(row.before))
        weighted = max(comparison.balance, key=lambda row: abs(row.after))
        yield (
            f"Balance: the largest standardised difference is {abs(raw.before):.2f} "
            f"({raw.covariate}) before weighting, {abs(weighted.after):.2f} "
            f"({weighted.covariate}) after."
        )


def _effect(effect: AdjustedEffect) -> Block:
    raw = "" if effect.unadjusted is None else f" (unadjusted {plain(effect.unadjusted)})"
    lines = [
        f"To remove it, a hidden confounder must explain {effect.robustness_value:.1%} of "
        "what is left of both treatment and outcome "
        f"({effect.robustness_value_of_interval:.1%} for the interval to reach 0)."
    ]
    if effect.e_value is not None:
        lines.append(
            f"Risk ratio {effect.risk_ratio:.3g}, with E-value {effect.e_value:.3g} "
            f"({effect.e_value_of_interval:.3g} for the interval to reach 1)."
        )
    difference = (
        f"Difference in {with_bare_indices(effect.outcome)}: {plain(effect.adjusted)}{raw}."
    )
    return BlockGroup([paragraph(difference), Items(lines)])


def _regime(regime: RegimeFollowing, level: float) -> Iterator[Block]:
    last = regime.followers[-1]
    yield paragraph(
        f"Under {regime.regime}: {last.units:,} units follow it to the end, worth "
        f"{last.effective:,.0f} once weighted."
    )
    if regime.risks:
        heads = ["wave", f"risk of {regime.event}", f"{100 * level:g}% interval", "band"]
        rows = [
            [
                str(e.wave),
                f"{e.risk:.3f}",
                *(f"{a:.3f} to {b:.3f}" for a, b in (e.interval, e.band)),
            ]
            for e in regime.risks
        ]
        yield BlockGroup([Grid(heads, rows, labels=0)], indent=2)


def _fixed_effects(details: FixedEffectsDiagnostics) -> Iterator[str]:
    if absorbed := [f"{name} ({levels:,} levels)" for name, levels in details.absorbed.items()]:
        yield f"Fixed effects of {', '.join(absorbed)}."
    if others := [name for name in details.covariates if name not in details.absorbed]:
        yield f"Adjusted for {', '.join(others)}."
    if details.covariates:
        yield f"The slope rests on {details.within_share:.1%} of the treatment's variance."
    if details.singletons:
        yield f"Rows that are alone in a level, and say nothing of it: {details.singletons:,}."


def _instruments(details: InstrumentDiagnostics) -> Iterator[str]:
    given = f", given {', '.join(details.covariates)}" if details.covariates else ""
    yield f"Instrument: {', '.join(details.instruments)}{given}."
    weak = ", which is weak" if details.first_stage_f < _WEAK_F else ""
    yield f"First-stage F: {plain(details.first_stage_f, 4)}{weak}."
    if details.first_stage_slope is not None:
        yield f"First-stage slope: {plain(details.first_stage_slope)}."
    if details.least_squares_slope is not None:
        yield f"Slope by ordinary least squares: {plain(details.least_squares_slope)}."
    if details.compliers is not None:
        yield f"Compliers are {details.compliers:.0%} of the population."
    if pieces := details.confidence_set:
        yield "The interval is Anderson and Rubin's, which holds even if the instrument is weak."
        if gaps := [
            f"{plain(end, 4)} to {plain(start, 4)}" for (_, end), (start, _) in pairwise(pieces)
        ]:
            yield f"Within it, the data rule out {' and '.join(gaps)}."


def _sensitivity(sensitivity: Sensitivity, heading: str, has_figures: bool) -> Iterator[Block]:
    lines = (
        f"{each.contrast}: {each.robustness_value:.1%} "
        f"({each.robustness_value_of_interval:.1%} for the interval to reach 0)."
        for each in sensitivity.values[:_COMPARISONS_SHOWN]
    )
    yield titled(heading, lines)
    if (more := len(sensitivity.values) - _COMPARISONS_SHOWN) > 0:
        yield paragraph(f"The JSON result has {more} more differences.")
    for each in sensitivity.benchmarks:
        low, high, lower, upper = map(plain, (*each.bounds, *each.interval))
        yield paragraph(
            f"A hidden confounder as strong as {each.covariate} would explain "
            f"{each.outcome_share:.1%} of what is left of the outcome and "
            f"{each.treatment_share:.1%} of the treatment. {each.contrast} could then be "
            f"{low} to {high} (interval {lower} to {upper})."
        )
    if reason := sensitivity.reason:
        opening = "No figure for a hidden confounder applies to this query"
        if has_figures:
            opening = "Those figures compare the arms, and are not for the query itself"
        yield paragraph(f"{opening}: {reason}.")
