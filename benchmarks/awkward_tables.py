"""Tables as people have them, drawn from known graphs.

Each kind is a function from a seed to a frame and the arrows of its DAG. The columns that a spoiler
adds are in no arrow.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from workloads import Shape, generate_shape, network

Sample = tuple[pd.DataFrame, set[tuple[int, int]]]
Draw = Callable[[int], Sample]
Spoiler = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]

CURVES = (
    lambda x: x,
    lambda x: expit(3 * x),
    lambda x: np.maximum(x, 0),
    lambda x: np.cos(1.2 * x),
    lambda x: np.minimum(x**2, 6),
    lambda x: x * np.exp(-(x**2) / 2),
)
AGREEMENT = np.array(["strongly disagree", "disagree", "neutral", "agree", "strongly agree"])


def linear(columns: int, rows: int, degree: float = 3, hidden: int = 0, gaussian=True) -> Draw:
    def draw(seed: int) -> Sample:
        data, arrows = generate_shape(Shape(columns, rows, degree, hidden, gaussian), seed)
        return pd.DataFrame(data).add_prefix("x"), arrows

    return draw


def curved(columns: int, rows: int, straight: float = 0.0, curves: tuple = CURVES) -> Draw:
    """Sums of curves. A share of the arrows is `straight` in any case."""

    def draw(seed: int) -> Sample:
        random, arrows = np.random.default_rng(seed), set()
        data, order = random.normal(size=(columns, rows)), random.permutation(columns)
        for place, child in enumerate(order):
            for parent in order[:place][random.random(place) < 3 / (columns - 1)]:
                curve = curves[random.integers(len(curves)) * (random.random() >= straight)]
                term = curve(data[parent])
                data[child] += random.choice([-1, 1]) * random.uniform(0.4, 1) * term / term.std()
                arrows.add((int(parent), int(child)))
            data[child] = (data[child] - data[child].mean()) / data[child].std()
        return pd.DataFrame(data.T).add_prefix("x"), arrows

    return draw


def categorical(columns: int, rows: int, hidden: int = 0) -> Draw:
    """A Bayesian network, whose last variables are hidden."""

    def draw(seed: int) -> Sample:
        codes, arrows = network(columns + hidden, rows, seed, concentration=0.5)
        return pd.DataFrame(codes[:, :columns]).add_prefix("x"), arrows

    return draw


def mixed(columns: int, rows: int, continuous: int, hidden: int = 0) -> Draw:
    """Numbers act linearly, and categories by a table with all interactions, on means or logits."""

    def draw(seed: int) -> Sample:
        random, count = np.random.default_rng(seed), columns + hidden
        levels = random.choice([2, 3, 4], count, p=[0.5, 0.3, 0.2])
        levels[random.choice(columns, continuous, replace=False)] = 1
        data, order, arrows = np.empty((count, rows)), random.permutation(count), set()
        for place, child in enumerate(order):
            cell, signal = np.zeros(rows, int), np.zeros((rows, levels[child]))
            for parent in order[:place][random.random(place) < 3 / (count - 1)][:4]:
                arrows.add((int(parent), int(child)))
                if levels[parent] > 1:
                    cell = cell * levels[parent] + data[parent].astype(int)
                else:
                    slopes = random.permutation(np.linspace(1, -1, levels[child]))
                    signal += np.outer(data[parent], slopes * random.uniform(0.4, 1))
            if cell.any():
                signal += random.normal(0, 1.3, (cell.max() + 1, levels[child]))[cell]
            if levels[child] > 1:
                data[child] = (signal + random.gumbel(size=signal.shape)).argmax(axis=1)
            else:
                own = signal[:, 0] + random.normal(size=rows)
                data[child] = (own - own.mean()) / own.std()
        return pd.DataFrame(data[:columns].T).add_prefix("x"), arrows

    return draw


def spoilt(draw: Draw, *spoilers: Spoiler) -> Draw:
    def drawn(seed: int) -> Sample:
        (frame, arrows), random = draw(seed), np.random.default_rng([seed, 1])
        for spoiler in spoilers:
            frame = spoiler(frame, random)
        return frame, arrows

    return drawn


def in_columns(change: Callable, share: float = 1.0) -> Spoiler:
    """Change a share of the columns, and at least one."""

    def spoil(frame: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        chosen = random.permutation(frame.columns)[: max(1, round(share * frame.shape[1]))]
        return frame.assign(**{name: change(frame[name], random) for name in chosen})

    return spoil


def rating(points: int, column: pd.Series, random: np.random.Generator) -> np.ndarray:
    """Each item has thresholds of its own, so that some pile up at one end."""
    return 1 + np.digitize(
        column, np.linspace(-2.2, 2.2, points + 1)[1:-1] + random.uniform(-0.7, 0.7)
    )


def ratings(points: int, share: float = 1.0) -> Spoiler:
    return in_columns(partial(rating, points), share)


def gaps(share: float, of_columns: float = 1.0) -> Spoiler:
    return in_columns(lambda own, random: own.mask(random.random(len(own)) < share), of_columns)


def gaps_by_a_column(frame: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Half of the columns are often missing where the first is high."""
    is_gap = random.random(frame.shape) < 0.7 * expit(2 * frame.x0.to_numpy() - 1)[:, None]
    is_gap[:, ::2] = False
    return frame.mask(is_gap)


def slips(frame: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """One cell in 300 has its decimal point in the wrong place."""
    return (frame + 10) * np.where(random.random(frame.shape) < 1 / 300, 10, 1)


def coded_rows(frame: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """One row in 25 holds 999 in half of the columns."""
    return frame.mask(
        np.outer(random.random(len(frame)) < 0.04, np.arange(frame.shape[1]) % 2) > 0, 999
    )


def clutter(frame: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    rows = len(frame)
    return frame.assign(
        record=[f"P{number:05}" for number in random.permutation(rows)],
        seen=pd.date_range("2019-03-01", periods=rows).strftime("%d/%m/%Y"),
        wave=1,
        remarks=None,
        x1_fahrenheit=32 + 1.8 * frame.x1,
        scale=frame[["x2", "x3", "x4", "x5"]].mean(axis=1).round(2),
    )


def series(frame: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """The same relations, among columns that each carry most of their value to the next row."""
    return frame.ewm(alpha=0.2).mean()


SKEWS = (
    np.exp,
    lambda z: np.exp(1.5 * z),
    lambda z: (z + 3).clip(0) ** 3,
    lambda z: expit(2 * z + 2),
)
skewed = partial(in_columns, lambda own, random: SKEWS[random.integers(len(SKEWS))](own))
counts = in_columns(lambda own, _: np.floor(np.exp(1 + own)))
floors = in_columns(lambda own, _: own.clip(-0.2), 0.5)
words = in_columns(lambda own, random: AGREEMENT[rating(5, own, random) - 1])
measured = partial(in_columns, lambda own, random: own + random.normal(0, 0.1, len(own)))

KINDS: dict[str, Draw] = {
    "Clean: 20 × 1,000": linear(20, 1_000),
    "Linear with non-Gaussian noise: 20 × 1,000": linear(20, 1_000, gaussian=False),
    "The same: 20 × 20,000": linear(20, 20_000, gaussian=False),
    "Ratings from 1 to 5: 20 × 1,000": spoilt(linear(20, 1_000), ratings(5)),
    "Ratings from 1 to 5: 20 × 20,000": spoilt(linear(20, 20_000), ratings(5)),
    "Ratings from 1 to 7: 20 × 300": spoilt(linear(20, 300), ratings(7)),
    "Ratings from 1 to 3: 20 × 3,000": spoilt(linear(20, 3_000), ratings(3)),
    "Ratings in words: 20 × 1,000": spoilt(linear(20, 1_000), words),
    "Half ratings, with gaps: 20 × 2,000": spoilt(linear(20, 2_000), ratings(5, 0.5), gaps(0.1)),
    "Skewed: 20 × 1,000": spoilt(linear(20, 1_000), skewed()),
    "A quarter skewed: 20 × 5,000": spoilt(linear(20, 5_000), skewed(0.25)),
    "Counts: 20 × 2,000": spoilt(linear(20, 2_000), counts),
    "Floors of detection: 20 × 5,000": spoilt(linear(20, 5_000), floors),
    "Slipped decimal points: 20 × 1,000": spoilt(linear(20, 1_000), slips),
    "Codes of 999: 20 × 1,000": spoilt(linear(20, 1_000), coded_rows),
    "Gaps in 25% of cells: 40 × 1,500": spoilt(linear(40, 1_500), gaps(0.25)),
    "Gaps of 85% in three columns: 20 × 2,000": spoilt(linear(20, 2_000), gaps(0.85, 0.15)),
    "Gaps that depend on a column: 20 × 2,000": spoilt(linear(20, 2_000), gaps_by_a_column),
    "Curved: 15 × 1,000": curved(15, 1_000),
    "Curved: 15 × 300": curved(15, 300),
    "Curved: 15 × 10,000": curved(15, 10_000),
    "A fifth curved: 30 × 2,000": curved(30, 2_000, 0.75),
    "Saturating: 20 × 20,000": curved(20, 20_000, curves=(np.tanh,)),
    "Curved, with gaps: 15 × 2,000": spoilt(curved(15, 2_000), gaps(0.1)),
    "Wide: 120 × 100": linear(120, 100),
    "Wide: 60 × 50": linear(60, 50),
    "Clutter: 20 × 1,000": spoilt(linear(20, 1_000), clutter),
    "Series: 20 × 3,000": spoilt(linear(20, 3_000), series),
    "Sorted: 20 × 1,000": spoilt(linear(20, 1_000), lambda frame, _: frame.sort_values("x0")),
    "Categorical: 25 × 5,000": categorical(25, 5_000),
    "Categorical, with gaps: 25 × 5,000": spoilt(categorical(25, 5_000), gaps(0.15)),
    "Categorical, one measured with noise": spoilt(categorical(25, 5_000), measured(0)),
    "Mixed, 1 continuous: 20 × 3,000": mixed(20, 3_000, 1),
    "Mixed, 5 continuous: 20 × 3,000": mixed(20, 3_000, 5),
    "Mixed, 10 continuous: 20 × 3,000": mixed(20, 3_000, 10),
    "Mixed, 16 continuous: 20 × 3,000": mixed(20, 3_000, 16),
    "Mixed, 5 continuous: 20 × 400": mixed(20, 400, 5),
    "Mixed, with gaps: 20 × 3,000": spoilt(mixed(20, 3_000, 5), gaps(0.1)),
    "Linear, a third cut in two: 20 × 2,000": spoilt(linear(20, 2_000), ratings(2, 1 / 3)),
    "Linear, all cut in two: 20 × 2,000": spoilt(linear(20, 2_000), ratings(2)),
}
