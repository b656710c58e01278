"""The entropy of an equation's noise and its gradient, by a binned kernel density (Pham 2004).

The standardised noise u is spread over bins of width h by the quadratic B-spline K, which gives
their masses p. Then H = −Σ p log p + log h is smooth in u, and its derivative in one row is the
score ψ(u) = −Σ_b log p_b K′(u/h − b) / h, over the number of rows.
"""

import math

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.linear_algebra import add_multiple, copy, dot, fill

ENTROPY, SD, INFORMATION = range(3)


@kernel
def noise_entropies(
    columns: Floats,
    effects: Indices,
    starts: Indices,
    causes: Indices,
    weights: Floats,
    width: float,
    scratch: Floats,
    figures: Floats,
    gradient: Floats,
) -> None:
    """For each of the `effects`, the noise e = x − Σ weight·cause of the centred `columns` (p, n).

    The arrows into x are those from `starts[x]` to `starts[x + 1]`. `figures[x]` gets the ENTROPY
    of e, its SD, and the Fisher INFORMATION E ψ² of u. `gradient` gets the entropy's derivative in
    each weight. `scratch` is (3, n + 2√n / width + 8).
    """
    n = columns.shape[1]
    noise, scores, bins = scratch[0, :n], scratch[1, :n], scratch[2]
    for x in effects:
        copy(columns[x], noise)
        for arrow in range(starts[x], starts[x + 1]):
            add_multiple(noise, -weights[arrow], columns[causes[arrow]])
        sd = math.sqrt(dot(noise, noise) / n)
        figures[x, SD] = sd
        if not 0 < sd < math.inf:
            figures[x, ENTROPY] = math.inf
            continue
        entropy = _scores(noise, 1 / (sd * width), bins, scores)
        figures[x, ENTROPY] = entropy + math.log(sd * width)
        figures[x, INFORMATION] = dot(scores, scores) / (n * width**2)
        # A weight also moves the sd by which u is scaled.
        spread = (1 - dot(scores, noise) / (n * sd * width)) / sd**2
        for arrow in range(starts[x], starts[x + 1]):
            cause = columns[causes[arrow]]
            gradient[arrow] = -(dot(scores, cause) / (sd * width) + spread * dot(noise, cause)) / n


@kernel
def _scores(noise: Floats, scale: float, bins: Floats, scores: Floats) -> float:
    """The entropy of the bins' masses, with h·ψ in `scores`. Times `scale`, bins are 1 wide."""
    least = most = 0.0
    for value in noise:
        least, most = min(least, value), max(most, value)
    origin = math.floor(least * scale) - 1
    count = int(most * scale - origin) + 2
    fill(bins[:count], 0.0)
    for value in noise:
        place = value * scale - origin
        b = int(place)
        part = place - b
        bins[b - 1] += (1 - part) ** 2 / 2
        bins[b] += 0.5 + part * (1 - part)
        bins[b + 1] += part**2 / 2
    entropy = 0.0
    for b in range(count):
        mass = bins[b] / len(noise)
        bins[b] = math.log(mass + 1e-300)
        entropy -= mass * bins[b]
    for row in range(len(noise)):
        place = noise[row] * scale - origin
        b = int(place)
        part = place - b
        scores[row] = (1 - part) * (bins[b - 1] - bins[b]) + part * (bins[b] - bins[b + 1])
    return entropy
