"""The distribution that a named intervention gives a discrete variable."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from causaldsl.ir.evaluation import distribution_at
from causaldsl.ir.formulas import Value
from causaldsl.ir.mechanisms import Mechanism
from causaldsl.ir.model import Model
from causaldsl.kernels.arrays import Floats


def rule_table(
    model: Model,
    mechanism: Mechanism,
    parents: Mapping[str, Sequence[Value]],
    levels: Sequence[Value],
) -> Floats:
    """The probability of each level, with a row for each setting of the parents."""
    settings = (dict(zip(parents, values, strict=True)) for values in product(*parents.values()))
    rows = (distribution_at(model, mechanism, setting) for setting in settings)
    return np.array([[row.get(level, 0.0) for level in levels] for row in rows], np.float64)
