"""Graphs with loops, and tables drawn from them."""

import numpy as np


def random_loops(random: np.random.Generator, count: int, degree: float = 2.2) -> np.ndarray:
    """[cause, effect] flags: sparse arrows, with a loop of two to four for every four nodes."""
    arrows = np.triu(random.random((count, count)) < (degree - 0.5) / (count - 1), 1)
    for _ in range(max(count // 4, 1)):
        ring = random.choice(count, min(random.choice([2, 2, 3, 4]), count), replace=False)
        arrows[np.roll(ring, -1), ring], arrows[ring, np.roll(ring, -1)] = False, True
    order = random.permutation(count)
    return arrows[np.ix_(order, order)]


def stable_weights(random: np.random.Generator, arrows: np.ndarray, negative: float) -> np.ndarray:
    """Between 0.3 and 0.7 in size, with that share below 0, and shrunk until the loops settle."""
    signs = np.where(random.random(arrows.shape) < negative, -1, 1)
    weights = arrows * random.uniform(0.3, 0.7, arrows.shape) * signs
    return weights * min(1, 0.85 / max(abs(np.linalg.eigvals(weights)).max(), 0.1))


def equilibria(
    seed: int,
    count: int,
    rows: int,
    noise: str = "exponential",
    confounded: float = 0,
    *,
    has_loops: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of a linear model with `confounded` hidden causes for each variable, and its arrows."""
    random = np.random.default_rng(seed)
    arrows = random_loops(random, count)
    weights = stable_weights(random, arrows if has_loops else np.triu(arrows | arrows.T), 0.3)
    errors = getattr(random, noise)(size=(rows, count))
    errors *= random.uniform(0.7, 1.3, count) / errors.std(axis=0)
    for _ in range(round(confounded * count)):
        shared = random.normal(size=(rows, 1)) * random.uniform(0.5, 0.9, 2)
        errors[:, random.choice(count, 2, replace=False)] += shared
    return errors @ np.linalg.inv(np.eye(count) - weights), weights != 0


def scans(seed: int, count: int, sessions: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Simulated fMRI, after Smith et al. (2011), and its arrows.

    Each region has bursts of input, 2.5 s long and 10 s apart on average, and settles at once. Its
    BOLD signal is read every 1.2 s for ten minutes, with noise.
    """
    random, tick, ticks = np.random.default_rng(seed), 0.1, 6_400
    arrows, strength, activity = random_loops(random, count), random.uniform(0.2, 0.8), []
    signs = np.sign(stable_weights(random, arrows, 0.1))
    for _ in range(sessions):
        weights = abs(stable_weights(random, arrows, 0)) * signs
        lengths = random.exponential(np.tile([10, 2.5], 200) / tick, (count, 400)).cumsum(axis=1)
        bursts = np.array([np.searchsorted(own, np.arange(ticks)) % 2 for own in lengths])
        activity.append(np.linalg.solve(np.eye(count) - weights.T, strength * bursts).T)
    signal = bold(random, np.stack(activity, axis=1), tick)[400::12]
    signal += random.normal(0, random.uniform(0.3, 0.6) * signal.std(axis=0).min(), signal.shape)
    return np.concatenate((signal - signal.mean(axis=0)).swapaxes(0, 1)), arrows


def bold(random: np.random.Generator, activity: np.ndarray, tick: float) -> np.ndarray:
    """The balloon model of Friston et al. (2003), which saturates. Time is the first axis."""
    transit = 0.98 * random.lognormal(0, 0.4, activity.shape[1:])
    drive, (flow, volume, deoxy) = 0, np.ones((3, *transit.shape))
    signal = np.empty(activity.shape)
    for t, now in enumerate(activity):
        drive = drive + tick * (now - 0.65 * drive - 0.41 * (flow - 1))
        flow = np.maximum(flow + tick * drive, 0.1)
        for _ in range(3):
            outflow, extracted = volume ** (1 / 0.32), flow * (1 - 0.66 ** (1 / flow)) / 0.34
            deoxy = deoxy + tick / 3 * (extracted - outflow * deoxy / volume) / transit
            volume = volume + tick / 3 * (flow - outflow) / transit
        signal[t] = 2.38 * (1 - deoxy) + 2 * (1 - deoxy / volume) + 0.48 * (1 - volume)
    return signal
