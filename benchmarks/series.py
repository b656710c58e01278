"""Discovery in series, beside tigramite, andrey-core and lingam. Every run has one thread.

`--generator FILE` takes the workloads from a Python file that has `full` and `hidden` as here.
"""

import argparse
import runpy
import warnings
from functools import partial

import numpy as np
from timing import median_times, print_header, print_row, timed

import causaldsl as cd
from causaldsl.ir.indices import lag_of, series_of

LAGS, STEPS = 3, 1_000
Links = dict[tuple[int, int, int], str]
"""The marks of each (cause, effect, lag), as in `-->`. One within a step stands from both ends."""
MARKS = {"->": "-->", "--": "o-o", "o-o": "o-o", "o->": "o->", "<->": "<->"}


def random_process(random: np.random.Generator, count: int, pairs: int, hidden: int) -> np.ndarray:
    """(lag, effect, cause) weights as in Runge (2020): strong own pasts and weak other links."""
    while True:
        weights, seen = np.zeros((LAGS + 1, count, count)), count - hidden
        weights[1] = np.diag(random.uniform(0.65, 0.95, count))
        chosen = random.permutation(np.argwhere(np.triu(np.ones((seen, seen)), 1)))[:pairs]
        shared = [(h, j) for h in range(seen, count) for j in random.permutation(seen)[:2]]
        for cause, effect in [*chosen, *shared]:
            lag = 0 if random.random() < 0.3 else random.integers(1, LAGS + 1)
            if lag and cause < seen and random.random() < 0.5:
                cause, effect = effect, cause
            weights[lag, effect, cause] = random.choice([-1, 1]) * random.uniform(0.1, 0.5)
        step = np.linalg.inv(np.eye(count) - weights[0]) @ np.concatenate(weights[1:], axis=1)
        companion = np.vstack([step, np.eye(count * (LAGS - 1), count * LAGS)])
        if abs(np.linalg.eigvals(companion)).max() < 0.99:
            order = [*random.permutation(seen), *range(seen, count)]
            return weights[:, order][:, :, order]


def rows_of(random: np.random.Generator, weights: np.ndarray, noise: str) -> np.ndarray:
    shape = 2 * STEPS, weights.shape[1]
    rows = random.normal(size=shape) if noise == "gauss" else random.uniform(-1.73, 1.73, shape)
    rows *= random.uniform(0.5, 2, shape[1])
    mixing = np.linalg.inv(np.eye(shape[1]) - weights[0])
    for t in range(LAGS, len(rows)):
        past = np.einsum("kij,kj->i", weights[:0:-1], rows[t - LAGS : t])
        rows[t] = mixing @ (rows[t] + past)
    return rows[STEPS:]


def full(seed: int, noise: str = "gauss", n: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """The rows and weights of n series with 1.5 n links between them."""
    random = np.random.default_rng(seed)
    while True:  # Long chains of lasting series can drown the noise, and leave tests no answer.
        weights = random_process(random, n, round(1.5 * n), 0)
        if (rows := rows_of(random, weights, noise)).std(axis=0).max() < 1e4:
            return rows, weights


def hidden(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Five series with five links, and three hidden ones that each drive two of them."""
    random = np.random.default_rng(seed)
    weights = random_process(random, 8, 5, 3)
    return rows_of(random, weights, "gauss")[:, :5], weights


def mirrored(links: Links) -> Links:
    turn = str.maketrans("<>", "><")
    return links | {(j, i, 0): m[::-1].translate(turn) for (i, j, k), m in links.items() if not k}


def of_weights(weights: np.ndarray) -> Links:
    return mirrored({(i, j, k): "-->" for k, j, i in np.argwhere(weights).tolist()})


def of_result(found: cd.Discovery) -> Links:
    ends = ((a, b, link) if not lag_of(b) else (b, a, link) for a, link, b in found.graph.edges)
    return mirrored(
        {(int(series_of(a)[1:]), int(series_of(b)[1:]), lag_of(a)): MARKS[m] for a, b, m in ends}
    )


def of_tigramite(graph: np.ndarray) -> Links:
    """Its mark for a conflict counts as an open one."""
    return {tuple(at): graph[*at].replace("x", "o") for at in np.argwhere(graph != "").tolist()}


def errors(found: Links, truth: Links) -> np.ndarray:
    """The links that are missing, extra and reversed, and those that are left open."""
    once = [at for at in {*found, *truth} if at[2] or at[0] < at[1]]
    both = [(found[at], truth[at]) for at in once if at in found and at in truth]
    missing, extra = (sum(at not in own for at in once) for own in (found, truth))
    is_open = ["o" in a + b for a, b in both if a != b]
    return np.array([missing, extra, len(is_open) - sum(is_open), sum(is_open)])


def ours(rows: np.ndarray, method: str | None = None, **options: object) -> Links:
    return of_result(cd.discover(rows, method, **{"lags": LAGS, "threads": 1, **options}))


def tigramite(rows: np.ndarray, *, latents: bool = False) -> Links:
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.lpcmci import LPCMCI
    from tigramite.pcmci import PCMCI

    search = (LPCMCI if latents else PCMCI)(DataFrame(rows), ParCorr())
    run = search.run_lpcmci if latents else search.run_pcmciplus
    return of_tigramite(run(tau_max=LAGS)["graph"])


def lingam_package(rows: np.ndarray) -> Links:
    import lingam

    return of_weights(lingam.VARLiNGAM(lags=LAGS, criterion=None).fit(rows).adjacency_matrices_)


def accuracy(workloads: dict, seeds: int) -> None:
    print("| Method | Noise | Links | Missing | Extra | Reversed | Left open | Median time |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, noise, search in [
        ("default", "gauss", ours),
        ("default, `lags=auto`", "gauss", partial(ours, lags="auto")),
        ("`pcmci+`", "gauss", partial(ours, method="pcmci+")),
        ("default", "uniform", ours),
        ("`var-lingam`", "uniform", partial(ours, method="var-lingam")),
    ]:
        sets = [workloads["full"](seed, noise) for seed in range(1, seeds + 1)]
        runs = [timed(search, rows) for rows, _ in sets]
        counts = sum(errors(r[1], of_weights(s[1])) for r, s in zip(runs, sets, strict=True))
        cells = [sum(np.count_nonzero(weights) for _, weights in sets), *counts]
        seconds = np.median([each for each, _ in runs])
        print(f"| {name} | {noise} | {' | '.join(map(str, cells))} | {seconds:.3f} s |", flush=True)


def ancestry(found: Links, weights: np.ndarray) -> np.ndarray:
    """The claims of ancestry and the false ones among them, and likewise the denials."""
    count = weights.shape[1]
    at_once = np.linalg.matrix_power(np.eye(count) + abs(weights[0]), count)
    reach = [at_once]  # [lag][effect, cause] is positive if there is a directed path.
    for lag in range(1, LAGS + 1):
        reach.append(at_once @ sum(abs(weights[k]) @ reach[lag - k] for k in range(1, lag + 1)))
    tails, heads = (
        [reach[k][j, i] > 0 for (i, j, k), m in found.items() if m[0] == end] for end in "-<"
    )
    return np.array([len(tails), len(tails) - sum(tails), len(heads), sum(heads)])


def with_hidden_causes(workloads: dict, seeds: int) -> None:
    print("| Method | Claims of ancestry | False | Denials of it | False | Median time |")
    print("|---|--:|--:|--:|--:|--:|")
    sets = [workloads["hidden"](seed) for seed in range(1, seeds + 1)]
    for name, search in ("`latents=True`", ours), ("tigramite's LPCMCI", tigramite):
        runs = [timed(search, rows, latents=True) for rows, _ in sets]
        counts = sum(ancestry(r[1], s[1]) for r, s in zip(runs, sets, strict=True))
        seconds = np.median([each for each, _ in runs])
        print(f"| {name} | {' | '.join(map(str, counts))} | {seconds:.3f} s |", flush=True)


def agreement(workloads: dict, seeds: int) -> None:
    for count, last in (20, seeds), (100, 1):
        differing = total = 0
        for seed in range(1, last + 1):
            rows = workloads["full"](seed, n=count)[0]
            mine, (seconds, theirs) = ours(rows, "pcmci+"), timed(tigramite, rows)
            differing, total = differing + errors(mine, theirs), total + errors({}, theirs)[0]
        print(f"{count} series: {differing.sum()} of {total} links differ ({seconds:.1f} s)")


def speed(workloads: dict, seeds: int) -> None:
    import andrey

    print_header()
    for count in 20, 100:
        rows = workloads["full"](1, n=count)[0]
        jobs = (
            partial(cd.discover, rows, "pcmci+", lags=LAGS, threads=1),
            partial(andrey.pcmciplus, rows, tau_max=LAGS),
        )
        mine, theirs = median_times(*jobs, repeats=9, threads=1)
        print_row(f"`pcmci+`, {count} series", 1, mine, "andrey-core", theirs)
    for count in 20, 100:
        rows, weights = workloads["full"](1, "uniform", n=count)
        [mine] = median_times(job := partial(ours, rows, "var-lingam"), repeats=3, threads=1)
        theirs, found = timed(lingam_package, rows)
        mistakes = (errors(each, of_weights(weights)).sum() for each in (job(), found))
        work = "`var-lingam`, {} series, with {} errors against {}".format(count, *mistakes)
        print_row(work, 1, mine, "lingam", theirs)


if __name__ == "__main__":
    tasks = {
        "accuracy": accuracy,
        "hidden": with_hidden_causes,
        "agreement": agreement,
        "speed": speed,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=tasks)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--generator")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tasks[options.what](
        runpy.run_path(options.generator) if options.generator else globals(), options.seeds
    )
