"""The solutions of a non-recursive model, of which several may fit equally well.

Even a ring with no more weights than moments has two (Drton, Fox and Wang 2019). An equilibrium
is reached only if the loops are stable, and that usually picks one.
"""

import numpy as np

from causaldsl.errors import DataError
from causaldsl.fitting.information import InformationSpectrum
from causaldsl.fitting.likelihood import NormalLikelihood
from causaldsl.fitting.optimisation import LocalOptimum, fisher_scoring
from causaldsl.fitting.ram import Ram
from causaldsl.ir.names import listing
from causaldsl.kernels.arrays import Floats

_STARTS, _SAME_FIT, _OTHER_SLOPE = 12, 1e-6, 1e-2


def among_solutions(model: NormalLikelihood, first: LocalOptimum) -> tuple[LocalOptimum, list[str]]:
    """The best maximum from starts with other gains, and a remark if an unstable one is as good.

    Refuses a model that has two equally good solutions which stability does not tell apart.
    """
    ram, random, ends = model.ram, np.random.default_rng(0), [first]
    in_loop = ram.is_slope & ram.ancestry[ram.right, ram.left]
    unit = 1 / ram.standardisers(ram.implied(first.theta))
    for _ in range(_STARTS):
        slopes = random.choice([-1, 1], len(unit)) * np.exp(random.uniform(-2, 1.5, len(unit)))
        change = np.where(in_loop, unit * slopes - ram.weights(first.theta), 0)
        if np.isfinite(model.discrepancy(start := ram.moved(first.theta, change))):
            ends.append(fisher_scoring(model, start))
    ends = [end for end in ends if end.converged and _is_isolated(model, end.theta)]
    if not ends or min(end.discrepancy for end in ends) > first.discrepancy + _SAME_FIT:
        return first, []
    least = min(end.discrepancy for end in ends)
    best, *others = sorted(
        (end for end in ends if end.discrepancy < least + _SAME_FIT),
        key=lambda end: _gain(ram, end.theta),
    )
    own = ram.standardised(best.theta)[in_loop]
    others = [
        e for e in others if abs(ram.standardised(e.theta)[in_loop] - own).max() > _OTHER_SLOPE
    ]
    if not others:
        return best, []
    names = listing(sorted({ram.nodes[j] for j in ram.left[in_loop]}))
    if _gain(ram, best.theta) < 1 < _gain(ram, others[0].theta):
        return best, [
            f"other slopes among {names} fit as well, but their feedback would never settle; "
            "these are the stable ones"
        ]
    raise DataError(
        f"two sets of slopes among {names} fit equally well, so the data do not settle them; add "
        "a cause of just one variable of the loop, or fix one of its slopes"
    )


def _gain(ram: Ram, theta: Floats) -> float:
    """The spectral radius of the slopes, which is below 1 where iterating the equations settles."""
    return float(abs(np.linalg.eigvals(ram.slopes(theta))).max())


def _is_isolated(model: NormalLikelihood, theta: Floats) -> bool:
    """A ridge of maxima is reported as weights that are not identified."""
    information = model.expected_information(model.derivatives(theta))
    return len(InformationSpectrum.of(information).eigenvalues) == len(theta)
