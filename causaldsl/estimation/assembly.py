"""The parts of a result that do not depend on the estimator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from causaldsl.data.sample import Sample
from causaldsl.data.sources import describe
from causaldsl.estimation.inference.intervals import Intervals
from causaldsl.estimation.result import Estimate, EstimateRow, SourceUsage
from causaldsl.estimation.targets import by_symbol_name
from causaldsl.identification.queries.leaves import Cell
from causaldsl.identification.result import Identification


def without_answers(
    verdict: Identification, level: float, samples: Sequence[Sample] = ()
) -> Estimate:
    """A result that has only the verdict and the rows that were read."""
    return Estimate(verdict, verdict.text, level, sources=tuple(map(_usage, samples)))


def assembled(
    verdict: Identification,
    level: float,
    samples: Sequence[Sample],
    estimator: str,
    answers: Sequence[EstimateRow],
    assumptions: Sequence[str] = (),
) -> Estimate:
    """A result with its answers. `assumptions` follow those that every estimator makes."""
    return replace(
        without_answers(verdict, level, samples),
        answers=tuple(answers),
        estimator=estimator,
        assumptions=(*_common_assumptions(verdict, samples), *assumptions),
    )


def rows_of(cells: Sequence[Cell], found: Intervals) -> list[EstimateRow]:
    """One row for each cell."""
    numbers = zip(cells, *(each.tolist() for each in found), strict=True)
    return [
        EstimateRow(by_symbol_name(cell), value, error, (lower, upper))
        for cell, value, error, lower, upper in numbers
    ]


def _usage(sample: Sample) -> SourceUsage:
    everyone = sample.everyone
    return SourceUsage(
        describe(sample.model, sample.source),
        everyone.size,
        sample.rows_dropped,
        None if everyone.clusters is None else int(everyone.clusters.max()) + 1,
        everyone.is_weighted and everyone.multiplicity is None,
        sample.reading,
        everyone.size - sample.size,
    )


def _common_assumptions(verdict: Identification, samples: Sequence[Sample]) -> Iterator[str]:
    yield "the graph is right"
    for first, second in verdict.cross_world:
        yield f"the events of {first} and {second} are independent across worlds"
    model = samples[0].model if samples else verdict.model
    for name in sorted(
        {n for sample in samples for n in sample.table.names} & {*model.indicator_of}
    ):
        indicator = model.indicator_of[name]
        yield f"{name} is recorded where {indicator} = 1, which depends only on what the graph says"
    is_clustered = any(sample.clusters is not None for sample in samples)
    if model.time and not model.time.waves:
        yield "the process is stationary, and rows that are far apart are about independent"
    else:
        yield f"{'clusters' if is_clustered else 'rows'} are independent draws"
    yield from dict.fromkeys(sample.gaps.assumption for sample in samples if sample.gaps)
    # A row that is not selected, or has weight 0, was never part of the sample.
    if any(s.rows_dropped > sum(count for _, count in s.reading.zero_rows) for s in samples):
        yield "the complete rows stand for those that were dropped"
