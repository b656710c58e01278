"""What each mean of a query may be, at any number of standard errors from its estimate.

An unbounded mean is normal. One with a least and a greatest value follows Wilson's score interval
(Wilson 1927), which stays between them and leans away from the nearer. A mean whose outcome never
varies in its rows has the exact binomial limits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causaldsl.data.sample import Sample, evaluate, print_stratum
from causaldsl.errors import DataError
from causaldsl.estimation.inference.sampling import effective_units
from causaldsl.estimation.targets import Target, print_outcome
from causaldsl.estimation.task import MeanEstimates, Task
from causaldsl.ir.arrays import Coded
from causaldsl.ir.formulas import is_event, variables_in
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.stats.least_squares import row_blocks

_ROUNDING = 1e-9
_FEW_EVENTS = 15


def possible_values(target: Target, samples: Sequence[Sample]) -> Floats:
    """The values of the target's outcome in order, if it is an event or has levels; else none."""
    if is_event(target.outcome):
        return np.array([0.0, 1.0])
    names = variables_in(target.outcome)
    holding = [
        sample for sample in samples if len(names) == 1 and {*names} <= {*sample.table.names}
    ]
    if not holding or not (levels := holding[0].levels(*names)):
        return np.empty(0)
    try:
        every = dict.fromkeys(names, Coded(np.arange(len(levels)), levels))
        values = np.unique(evaluate(holding[0].model, target.outcome, every))
    except DataError:  # It is undefined at a level that no row has.
        return np.empty(0)
    return values if len(values) > 1 else np.empty(0)


class Marginals:
    """The marginal confidence distributions of a task's targets.

    Attributes:
        values: (targets,) the estimates, within what each mean can be.
        low, high: (targets,) the least and greatest possible means, which may be infinite.
        is_binary: Whether each outcome has two values.
        is_skewed: Whether each mean is so near an end that a symmetric interval would not do.
        notes: One for each arm whose outcome never varies.
    """

    def __init__(
        self, task: Task, estimates: MeanEstimates, errors: Floats, samples: Sequence[Sample]
    ) -> None:
        level = task.settings.level
        by_outcome = {t.outcome: t for t in task.targets}
        by_outcome_values = {y: possible_values(t, samples) for y, t in by_outcome.items()}
        possible = [by_outcome_values[target.outcome] for target in task.targets]
        self.low = np.array([each[0] if len(each) else -np.inf for each in possible])
        self.high = np.array([each[-1] if len(each) else np.inf for each in possible])
        self.is_binary = np.array([len(each) == 2 for each in possible])
        self.values: Floats = estimates.values.clip(self.low, self.high)
        self._slopes = np.array([errors, errors])  # Below the estimate, and above it.
        self._sizes = np.full(len(errors), np.nan)  # Wilson's n, where it applies.
        self.is_skewed, notes = np.zeros(len(errors), np.bool_), []
        for place, target in enumerate(task.targets):
            if _has_no_error(estimates, place):
                arms = (_limits_of_arm(target, sample, level) for sample in samples)
                if arm := next(filter(None, arms), None):
                    reach = abs(arm.limits - self.values[place])
                    self._slopes[:, place] = reach / ndtri((1 + level) / 2)
                    self.is_skewed[place] = True
                    notes.append(arm.note)
            elif len(possible[place]):
                self._keep_inside(place, estimates.values[place], errors[place])
                self._set_size(place, errors[place], estimates)
        self.notes = tuple(dict.fromkeys(notes))

    def _keep_inside(self, place: int, value: float, error: float) -> None:
        """Keep off the ends a mean whose outcome varies, though a correction has carried it there.

        A distance d from an end that is under s, half a standard error, becomes s² / (2s − d).
        That is smooth and positive, and leaves all other estimates as they are.
        """
        low, high = self.low[place], self.high[place]
        margin = min(error / 2, (high - low) / 4)
        for end, inward in ((low, 1), (high, -1)):
            if (distance := inward * (value - end)) < margin:
                self.values[place] = end + inward * margin**2 / (2 * margin - distance)

    def _set_size(self, place: int, error: float, estimates: MeanEstimates) -> None:
        """The number of plain rows that would give a share this standard error, p (1 − p) / se².

        With few events the standard error is itself a poor guess, and too small exactly when the
        estimate is. The size is then at most Kish's count of the estimator's weights.
        """
        width = self.high[place] - self.low[place]
        share, error = (self.values[place] - self.low[place]) / width, error / width
        rarer = max(min(share, 1 - share), min(error, 0.5))
        size = rarer * (1 - rarer) / error**2
        if self.is_binary[place] and estimates.representers and estimates.representers[place]:
            kish = 1 / sum(r.coordinates @ r.coordinates for r in estimates.representers[place])
            if kish * min(share, 1 - share) < _FEW_EVENTS:
                size = min(size, kish)
        self._sizes[place], self.is_skewed[place] = size, size * rarer < _FEW_EVENTS

    @property
    def errors(self) -> Floats:
        """(targets,) standard errors; for a constant arm, what its wider side amounts to."""
        return np.asarray(self._slopes.max(axis=0))

    def at(self, scores: Floats, places: Indices) -> Floats:
        """The means of the targets `places` at these (…, cells, leaves) standard scores."""
        values, sizes, low = self.values[places], self._sizes[places], self.low[places]
        normal = values + scores * np.where(scores < 0, *self._slopes[:, places])
        if np.isnan(sizes).all():
            return np.asarray(normal.clip(low, self.high[places]))
        with np.errstate(invalid="ignore"):
            width = self.high[places] - low
            skewed = low + width * wilson((values - low) / width, sizes, scores)
        return np.asarray(np.where(np.isnan(sizes), normal, skewed).clip(low, self.high[places]))


def wilson(shares: Floats, sizes: Floats, scores: Floats) -> Floats:
    """The probabilities at these standard scores from shares that so many rows gave."""
    pull = scores**2 / sizes
    spread = np.sqrt(shares * (1 - shares) / sizes + pull / sizes / 4)
    return np.asarray((shares + pull / 2 + scores * spread) / (1 + pull))


class ConstantArm(NamedTuple):
    """The least and the greatest mean that an arm with one outcome allows, and that in words."""

    limits: Floats
    note: str


def _has_no_error(estimates: MeanEstimates, place: int) -> bool:
    tolerance = _ROUNDING * max(1, abs(estimates.values[place]))
    if estimates.replicates is not None:
        return bool(np.ptp(estimates.replicates[:, place]) <= tolerance)
    columns = [each[:, place] for each in (estimates.influence or {}).values()]
    blocks = (column[rows] for column in columns for rows in row_blocks(len(column)))
    return all(abs(block).max() <= tolerance for block in blocks)


def _limits_of_arm(target: Target, sample: Sample, level: float) -> ConstantArm | None:
    """If the outcome has one value in the target's rows, the means that they allow.

    Other values may have any share up to the exact binomial bound for none seen in n rows,
    1 − (α/2)^(1/n) (Clopper and Pearson 1934).
    """
    names, read, arm = set(sample.table.names), set(variables_in(target.outcome)), target.arm
    if not read <= names or read <= arm.keys():
        return None
    arm = {name: value for name, value in arm.items() if name in names and sample.levels(name)}
    rows = sample.matching(arm)
    if target.single_world:
        for condition in target.conditions:
            if names.issuperset(variables_in(condition)):
                rows &= sample.evaluate(condition) != 0
    y = sample.evaluate(target.outcome)
    if not rows.any() or np.ptp(y[rows]):
        return None
    value, where = y[rows][0], f" with {print_stratum(arm)}" if arm else ""
    fact = f"{print_outcome(target.outcome)} is {value:g} in every row{where}"
    possible = possible_values(target, [sample])
    values = possible if len(possible) else y  # Without levels, those in any arm.
    low, high = extremes = np.array([values.min(), values.max()])
    if low == high:
        raise DataError(
            f"{fact}, so the data give no interval; declare the values that it can take"
        )
    share = 1 - ((1 - level) / 2) ** (1 / effective_units(sample, rows))
    note = (
        f"The outcome {fact}; the interval allows for {share:.2%} of other values, up to "
        f"{low:g} or {high:g}."
    )
    return ConstantArm(value + share * (extremes - value), note)
