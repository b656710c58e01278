"""CUDA: the two passes over the rows in `entropies`, with a block of threads for each target."""

import math

import numpy as np
from numba import cuda

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.cuda_jit import cuda_kernel, cuda_step
from causaldsl.kernels.entropies import (
    FACTORS_AT_ONCE,
    contrast_terms,
    negentropy_of_means,
    residual_scale,
)

MOST_THREADS = 256

# The CPU's own formulas, with its polynomial for exp, so that the two differ only by rounding.
_contrast_terms, _negentropy_of_means = cuda_step(contrast_terms), cuda_step(negentropy_of_means)
_residual_scale = cuda_step(residual_scale)


@cuda_kernel
def residual_negentropies(columns: Floats, pairs: Indices, slopes: Floats, out: Floats) -> None:
    """out[k] = the negentropy of the residual of variable `pairs[0, k]` on `pairs[1, k]`.

    Neighbouring threads read neighbouring rows, and their sums meet in a fixed tree, so a pair's
    result depends on nothing else in the launch. A block's size must be a power of two.
    """
    sums = cuda.shared.array((2, MOST_THREADS), np.float64)
    k, thread, threads = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    own, other, slope = columns[pairs[0, k]], columns[pairs[1, k]], slopes[k]
    rows, scale, stride = len(own), _residual_scale(slope), FACTORS_AT_ONCE * threads
    log_cosh = odd_moment = 0.0
    for start in range(thread, rows, stride):
        product = 1.0
        for row in range(start, min(start + stride, rows), threads):
            magnitude, factor, odd_term = _contrast_terms((own[row] - slope * other[row]) * scale)
            log_cosh, product, odd_moment = (
                log_cosh + magnitude,
                product * factor,
                odd_moment + odd_term,
            )
        log_cosh += math.log(product)
    sums[0, thread], sums[1, thread] = log_cosh, odd_moment
    half = threads // 2
    while half:
        cuda.syncthreads()
        if thread < half:
            sums[0, thread] += sums[0, thread + half]
            sums[1, thread] += sums[1, thread + half]
        half //= 2
    if thread == 0:
        out[k] = _negentropy_of_means(sums[0, 0] / rows, sums[1, 0] / rows)


@cuda_kernel
def residualise(columns: Floats, pairs: Indices, slopes: Floats) -> None:
    """Replace each variable `pairs[0, k]` by its standardised residual on `pairs[1, k]`."""
    k = cuda.blockIdx.x
    own, other, slope = columns[pairs[0, k]], columns[pairs[1, k]], slopes[k]
    scale = _residual_scale(slope)
    for row in range(cuda.threadIdx.x, len(own), cuda.blockDim.x):
        own[row] = (own[row] - slope * other[row]) * scale
