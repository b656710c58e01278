"""The methods: each query's estimand, and a paragraph on how it was estimated."""

from collections.abc import Iterator
from importlib.metadata import version

from causaldsl.estimation.diagnostics import (
    AdjustmentDiagnostics,
    InstrumentDiagnostics,
    RegimeDiagnostics,
)
from causaldsl.estimation.registry import OPTIONS_WHEN_UNIDENTIFIED
from causaldsl.estimation.result import Estimate
from causaldsl.estimation.settings import DEFAULT_DRAWS, LearnerLike, Settings
from causaldsl.identification.result import Identification
from causaldsl.reporting.document import Block, Figure, Heading, Paragraph, paragraph
from causaldsl.reporting.notation.text import TextPrinter
from causaldsl.reporting.numbers import counted
from causaldsl.reporting.prose.findings import finding_passages
from causaldsl.reporting.prose.identification import estimand_text, verdict_passages
from causaldsl.reporting.prose.narration import narrate
from causaldsl.reporting.report import QueryReport, Report
from causaldsl.reporting.results.diagnostics import adjusts_otherwise
from causaldsl.reporting.results.identification import describe_identification
from causaldsl.reporting.results.reading import reading_lines

_LONGEST_ESTIMAND = 400
_ENGINES = {
    "aipw": "the doubly robust (augmented inverse probability weighted) estimator",
    "regression": "standardisation over a regression of the outcome",
    "weighting": "inverse probability weighting",
    "fixed-effects": "least squares with fixed effects",
    "2sls": "two-stage least squares",
    "jackknife": "the jackknife instrumental variable estimator",
    "plug-in": "iterated series regressions",
    "simulation": "simulation from fitted conditional distributions",
    "discrete": "the estimand on the observed frequencies",
    "complier effect": "the ratio of the instrument's two doubly robust effects",
    "moments": "a formula in the moments of the data",
}
POPULATIONS = {
    "treated": "the treated",
    "untreated": "the untreated",
    "overlap": "the overlap population (each unit weighted by its chance of the other arm)",
    "trimmed": "the units that are left once those without overlap are trimmed",
}
_LEARNERS = {
    "splines": "adaptive regression splines",
    "linear": "a linear or logistic regression",
    "forest": "a random forest",
    "boosting": "gradient boosting",
}


def method_section(report: Report, style: str) -> Iterator[Block]:
    """One subsection for each query, unless there is only one."""
    for number, (label, answer) in enumerate(report.labelled, 1):
        verdict = answer.identification
        if isinstance(verdict, str):
            continue
        if len(report.answers) > 1:
            yield Heading(2, label)
        yield from _identification(verdict, answer, number, style)
        for each in answer.estimates:
            if each.estimator and answer.settings:
                yield Paragraph([*_estimation(each, answer, answer.settings)])
    if report.answers or report.discovery:
        has_proof = any(getattr(each.identification, "proof", None) for each in report.answers)
        yield paragraph(
            f"The analysis was done with causaldsl {version('causaldsl')}.",
            "Each step of each derivation was replayed by its proof checker." if has_proof else "",
        )


def is_in_appendix(verdict: Identification) -> bool:
    """Whether the verdict's formulas would take over the page, or only explain what is not used."""
    if verdict.identified:
        return len(estimand_text(verdict, TextPrinter())) > _LONGEST_ESTIMAND
    return any(each.formula is not None for each in verdict.with_assumptions)


def verdict_blocks(
    verdict: Identification, answer: QueryReport, number: int, style: str
) -> Iterator[Block]:
    """The verdict with its estimand or, for a refusal, with its hedge, bounds and remedies."""
    if verdict.identified:
        yield from narrate(verdict.model, style, lambda each: verdict_passages(verdict, each))
        return
    yield from describe_identification(verdict, style, "result")
    if answer.estimates and verdict.two_models:
        yield paragraph("Those two models are made up to prove this, and not fitted to the table.")
    if answer.diagram:
        caption = "The hedge that stands in the way of identification."
        yield Figure(f"query{number}-hedge", answer.diagram, caption)


def _identification(
    verdict: Identification, answer: QueryReport, number: int, style: str
) -> Iterator[Block]:
    if not is_in_appendix(verdict):
        yield from verdict_blocks(verdict, answer, number, style)
    elif verdict.identified:
        yield paragraph("The estimand is long, and stands with its derivation in the appendix.")
    else:
        last = [each for each in verdict.with_assumptions if each.formula is not None][-1:]
        yield from narrate(verdict.model, style, lambda each: finding_passages(last, each))
        yield paragraph("The appendix shows why the graph alone gives no estimand.")


def _estimation(found: Estimate, answer: QueryReport, settings: Settings) -> Iterator[str]:
    engine = str(found.engine)
    yield f"The estimator is {_ENGINES.get(engine, engine)}."
    verdict = found.identification
    if answer.adjusted is not None and adjusts_otherwise(verdict, answer.adjusted):
        names = ", ".join(sorted(answer.adjusted)) or "nothing"
        why = "as was asked" if settings.adjust is not None else "chosen for its smaller variance"
        other = f": another valid set, {why}" if verdict.method == "adjustment" else ""
        yield f"It adjusts for {names}{other}."
    if isinstance(details := found.details, AdjustmentDiagnostics) and details.mediators:
        covariates = ", ".join(details.covariates) or "none"
        yield f"The mediators are {', '.join(details.mediators)}, and the covariates {covariates}."
    if isinstance(details, InstrumentDiagnostics):
        yield "The first-stage F and the interval are robust to heteroskedasticity."
    elif engine == "aipw":
        yield "Its standard error comes from the influence function."
    yield from _fitting(engine, settings)
    if settings.terms:
        yield f"The models have the further terms {settings.terms}."
    if not found.is_query and settings.population:
        among = POPULATIONS[settings.population]
        yield f"It takes the estimand's outer mean over {among}, and not over everybody."
    yield from _design(found, settings)


def _fitting(engine: str, settings: Settings) -> Iterator[str]:
    """The learners, folds, draws and seed, as far as the estimator has them."""
    if engine == "aipw" or "folds" in OPTIONS_WHEN_UNIDENTIFIED.get(engine, ()):
        outcome, treatment = map(_learner, settings.learners)
        yield (
            f"The outcome is modelled by {outcome} and the treatment by "
            f"{'the same' if outcome == treatment else treatment}, "
            f"cross-fitted in {settings.fold_count} folds with seed {settings.seed}."
        )
    else:
        if settings.learner is not None:
            yield f"The learner is {_learner(settings.learner)}."
        if engine in ("discrete", "simulation", "bounds"):
            draws = settings.bootstrap or DEFAULT_DRAWS
            yield f"Any resampling has up to {draws:,} draws."
        yield f"The seed of any random draws is {settings.seed}."


def _learner(learner: LearnerLike) -> str:
    return _LEARNERS[learner] if isinstance(learner, str) else " ".join(repr(learner).split())


def _design(found: Estimate, settings: Settings) -> Iterator[str]:
    for usage in found.sources:
        used = counted(usage.rows, "row") + (f" of {usage.source}" if found.sources[1:] else "")
        gaps = f", {usage.rows_with_gaps:,} of them with gaps" if usage.rows_with_gaps else ""
        dropped = f"; {usage.rows_dropped:,} are left out" if usage.rows_dropped else ""
        yield f"It uses {used}{gaps}{dropped}."
        yield from (f"{line}." for line in reading_lines(usage.reading._replace(inferred=())))
        if usage.rows_with_gaps and isinstance(found.details, RegimeDiagnostics):
            yield (
                "A unit counts until its first gap. At each stage, those that stay are weighted by "
                "the inverse of their chance of staying, given their past."
            )
        elif usage.rows_with_gaps and not found.identification.model.missing:
            yield (
                "Complete rows are weighted by the inverse of their chance of being complete, "
                "which must be positive and is fitted by adaptive regression splines. The interval "
                "allows for that fit. The diagnostics, and any unadjusted difference, have those "
                "weights too."
            )
        if usage.clusters and not settings.clusters:
            yield f"The interval takes {usage.clusters:,} blocks of adjacent rows as independent."
        elif usage.clusters:
            yield f"The interval allows for {usage.clusters:,} clusters by {settings.clusters}."
    if settings.weights:
        yield f"The sampling weights are {settings.weights}."
    if settings.frequencies:
        yield f"Each row stands for as many units as {settings.frequencies} says."
