"""Cross-fitting: each row is predicted by a model that did not see it (Chernozhukov et al. 2018).

A partition gives the number of each row's fold.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.stats.strata import number_strata


def assign_folds(
    rows: int,
    folds: int,
    seed: int | np.random.Generator,
    clusters: Indices | None = None,
    strata: Indices | None = None,
) -> Indices:
    """A random partition, in which a cluster stays whole and each stratum is spread evenly."""
    units = np.arange(rows) if clusters is None else number_strata([clusters], rows)
    count = int(units.max()) + 1
    order = np.random.default_rng(seed).permutation(count)
    if strata is not None:
        stratum = np.zeros(count, dtype=np.int64)
        stratum[units] = strata
        order = order[np.argsort(stratum[order], kind="stable")]
    fold = np.empty(count, dtype=np.int64)
    fold[order] = np.arange(count) % folds
    return fold[units]


def splits(partition: Indices) -> Iterator[tuple[Flags, Flags]]:
    """The training rows and the held-out rows of each fold. A single fold is both."""
    count = int(partition.max()) + 1
    for fold in range(count):
        held = partition == fold
        yield (~held if count > 1 else held), held


def cross_fit(partitions: Sequence[Indices], predict: Callable[[Flags, Flags], Floats]) -> Floats:
    """Each row's out-of-fold prediction, averaged over the partitions.

    `predict(train, held)` fits on the training rows, and returns (held rows, …) predictions.
    """
    return out_of_fold(partitions, [predict(*fold) for each in partitions for fold in splits(each)])


def out_of_fold(partitions: Sequence[Indices], predictions: Sequence[Floats]) -> Floats:
    """Each row's mean over the partitions, from (held rows, …) predictions for each split."""
    result = np.zeros((len(partitions[0]), *predictions[0].shape[1:]))
    folds = (np.flatnonzero(held) for each in partitions for _, held in splits(each))
    for held, values in zip(folds, predictions, strict=True):
        result[held] += values
    return result / len(partitions)


class HeldOut(NamedTuple):
    """(rows, …) out-of-fold predictions, and their (probes, …) variances in a few rows."""

    means: Floats
    probes: Indices
    variances: Floats

    def column(self, place: int) -> "HeldOut":
        """One of several predictions."""
        return HeldOut(self.means[:, place], self.probes, self.variances[:, place])


def jackknifed(
    partitions: Sequence[Indices], is_probe: Flags, predictions: Sequence[Floats]
) -> HeldOut:
    """As `out_of_fold`, from each split's predictions in its held rows and the probes together.

    The variance is that of the delete-a-group jackknife: K − 1 times that among K folds.
    """
    held = [held for each in partitions for _, held in splits(each)]
    both = [
        (np.flatnonzero(own | is_probe), own, values)
        for own, values in zip(held, predictions, strict=True)
    ]
    means = out_of_fold(partitions, [values[own[rows]] for rows, own, values in both])
    among_folds = np.var([values[is_probe[rows]] for rows, _, values in both], axis=0)
    return HeldOut(means, np.flatnonzero(is_probe), among_folds * int(partitions[0].max()))


def observed_floor(probabilities: Floats, events: Flags, weights: Floats) -> float:
    """The greatest c such that the rows with probabilities below c have events at a rate over c.

    A logistic curve runs on to 0 where the true probability levels off, and a few such rows would
    get huge weights. This is the lowest step of an isotonic calibration of out-of-fold predictions,
    with the rate of k events lessened by the factor (1 − 0.75 / √k)², about 1.5 standard errors. It
    is near 0 for probabilities that are calibrated already.
    """
    order = np.argsort(probabilities, kind="stable")
    events, weights = events[order], weights[order]
    caution = (1 - 0.75 / np.sqrt(np.maximum(events.cumsum(), 1))) ** 2
    rates = caution * (weights * events).cumsum() / weights.cumsum()
    return float(probabilities[order][rates >= probabilities[order]].max(initial=0))
