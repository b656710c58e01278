"""Data in which x and y are independent given the other columns, unless `effect` is not 0."""

import numpy as np
import pandas as pd


def linear(rng, rows, effect):
    z, w, x, y = rng.normal(size=(4, rows))
    x = x + z - w
    return pd.DataFrame({"x": x, "y": y + z + w / 2 + 0.15 * effect * x, "z": z, "w": w})


def monotone(rng, rows, effect):
    return np.exp(linear(rng, rows, effect))


def gappy(rng, rows, effect):
    return linear(rng, rows, effect).mask(rng.random((rows, 4)) < 0.1)


def categorical(rng, rows, effect):
    z, w = rng.integers(2, size=(2, rows))
    x = rng.binomial(2, 0.4 + 0.2 * (z ^ w))
    y = rng.binomial(1, 0.3 + 0.3 * (z ^ w) + 0.12 * effect * (x - 1))
    return pd.DataFrame({"x": x, "y": y, "z": z, "w": w})


def mixed(rng, rows, effect):
    z, w = rng.normal(size=rows), rng.integers(3, size=rows)
    x = rng.binomial(2, 1 / (1 + np.exp(-z - (w == 1))))
    y = z + 2 * (w == 1) + 0.25 * effect * x + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": y, "z": z, "w": w})


def logistic(rng, rows, effect):
    frame = mixed(rng, rows, 0)
    logit = 2 * frame.z + (frame.w == 1) + 0.7 * effect * (frame.x - 1)
    return frame.assign(y=rng.binomial(1, 1 / (1 + np.exp(-logit))))


def nonlinear(rng, rows, effect):
    z, w, x, y = rng.normal(size=(4, rows))
    shared = np.sin(2 * z) + np.tanh(z * w)
    y = y + shared + w**2 / 2 + 0.5 * effect * np.cos(1.5 * x)
    return pd.DataFrame({"x": x + shared + w**2 / 2, "y": y, "z": z, "w": w})


def periodic(rng, rows, effect):
    z, (x, y) = rng.uniform(-3, 3, rows), rng.normal(size=(2, rows)) / 3
    return pd.DataFrame({"x": x + np.sin(2 * z), "y": y + np.sin(2 * z) + effect * x / 6, "z": z})


def unconditional(rng, rows, effect):
    x = rng.standard_t(3, rows)
    return pd.DataFrame({"x": x, "y": rng.laplace(size=rows) + 0.4 * effect * np.cos(2 * x)})
