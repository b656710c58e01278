"""What an estimator is given, and what it gives back.

An estimator fits its nuisance functions and returns `MeanEstimates`. Intervals and robustness
values are computed from those by `inference` and `sensitivity`, in one way for all estimators.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from causaldsl.data.dataset import Dataset
from causaldsl.data.sample import Sample, sample_for
from causaldsl.estimation.diagnostics import Diagnostics, Sensitivity
from causaldsl.estimation.settings import Settings
from causaldsl.estimation.targets import Combination, Target
from causaldsl.identification.estimands.terms import Term
from causaldsl.identification.result import Identification
from causaldsl.ir.model import Model
from causaldsl.kernels.arrays import Floats


@dataclass(frozen=True)
class Task:
    """One query to estimate.

    Attributes:
        identification: The verdict on the whole query.
        targets: The means that the query combines.
        combine: From values of the targets to those of the query's cells.
        samples: The columns that the estimands name, for each source that they read.
        dataset: Gives other columns, such as those of an adjustment set.
    """

    identification: Identification
    targets: tuple[Target, ...]
    combine: Combination
    samples: tuple[Sample, ...]
    dataset: Dataset
    settings: Settings

    @property
    def model(self) -> Model:
        """The model that the query is asked of."""
        return self.identification.model

    @property
    def continuous(self) -> set[str]:
        """The continuous variables that the estimands read."""
        return continuous_columns(self.samples)

    def sample_for(self, term: Term) -> Sample:
        """The rows that a term of an estimand is read from."""
        return sample_for(term, self.samples)


def continuous_columns(samples: Sequence[Sample]) -> set[str]:
    """The names of the columns that have no levels."""
    return {c.name for sample in samples for c in sample.table.columns if not c.levels}


class RieszRepresenter(NamedTuple):
    """How a target rests on one regression g of its outcome: θ̂ = Σᵢ wᵢ αᵢ g(xᵢ) / n.

    Attributes:
        regression: Equal in all targets that use the same regression.
        coordinates: α in orthonormal coordinates, such as αᵢ √wᵢ / n for each row i. Only their
            inner products matter.
        residual_squares: Σᵢ wᵢ (yᵢ − g(xᵢ))², over the regression's rows.
    """

    regression: Hashable
    coordinates: Floats
    residual_squares: float


class ComparedTargets(NamedTuple):
    """Two targets that average one outcome in the two arms of an `ArmComparison`.

    Attributes:
        comparison: The place of that comparison among the diagnostics.
        baseline, treated: The places of the two among the targets.
        unadjusted: The raw difference of the outcome's means, if the treatment is discrete.
        is_risk: Whether the outcome is 0 or 1.
    """

    comparison: int
    baseline: int
    treated: int
    unadjusted: float | None
    is_risk: bool


@dataclass(frozen=True, kw_only=True)
class MeanEstimates:
    """One value for each target, with their joint sampling error in one of two forms.

    Attributes:
        engine: The estimator's name.
        form: The form of the estimand, such as "front-door", if the result is named after it.
        values: (targets,).
        influence: For each sample, (rows, targets) influence values φ, such that the error of
            `values` is about the sum over the samples of Σᵢ wᵢ φᵢ / n. So they are not yet
            multiplied by the weights, nor summed within clusters.
        replicates: (draws, targets) bootstrap values, in place of `influence`.
        smoothed: The same draws with pseudo-counts for unseen outcomes.
        extrapolation: (targets,) further standard errors, independent of each other, for the rows
            that have none like them in a target's arm.
        misfit: The same, for confounding that the learners have not wholly found.
        representers: For each target, one for each regression of its outcome. None if the
            estimate is not linear in those.
        compared: The pairs whose sensitivity belongs in the comparisons of `diagnostics`.
        benchmarks: For each covariate named as a benchmark, the representers without it.
        quantity: What the query comes to, if the estimator answers it in another population.
        sensitivity: Robustness values, where the estimator has a formula of its own.
    """

    engine: str
    form: str | None = None
    values: Floats
    influence: Mapping[Sample, Floats] | None = None
    replicates: Floats | None = None
    smoothed: Floats | None = None
    extrapolation: Floats | None = None
    misfit: Floats | None = None
    representers: Sequence[Sequence[RieszRepresenter]] | None = None
    compared: Sequence[ComparedTargets] = ()
    benchmarks: Mapping[str, Sequence[Sequence[RieszRepresenter]]] = field(default_factory=dict)
    quantity: str | None = None
    assumptions: tuple[str, ...] = ()
    diagnostics: Diagnostics | None = None
    sensitivity: Sensitivity | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class IntervalEstimate:
    """One number with an interval that inverts a test, and whose ends may be infinite.

    `quantity` says what the number is, in the language of queries, if it is not the query.
    """

    engine: str
    value: float
    standard_error: float
    interval: tuple[float, float]
    sample: Sample
    quantity: str | None = None
    assumptions: tuple[str, ...]
    diagnostics: Diagnostics
    sensitivity: Sensitivity
    notes: tuple[str, ...] = ()


Estimator: TypeAlias = Callable[[Task], MeanEstimates | IntervalEstimate | None]
"""None means that the task is not of the estimator's kind."""
