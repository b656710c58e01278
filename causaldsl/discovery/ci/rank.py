"""Fisher's z on ranks."""

import numpy as np

from causaldsl.discovery.ci.distributions import normal_scores
from causaldsl.discovery.ci.fisher_z import FisherZ
from causaldsl.kernels.arrays import Floats


class Rank(FisherZ):
    """Fisher's z on normal scores: the nonparanormal (Liu, Lafferty and Wasserman 2009)."""

    name = "rank"
    effect_name = "partial correlation of normal scores"
    _untransformed = False

    def _transform(self, values: Floats) -> Floats:
        return np.column_stack([normal_scores(column) for column in values.T])
