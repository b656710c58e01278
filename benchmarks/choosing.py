"""The most accurate method on each table: `python benchmarks/choosing.py [times | WORD ...]`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import noise_models
import numpy as np
import pandas as pd
from timing import timed
from workloads import Shape, generate_shape, network

from causaldsl import CausalDslError, Graph, compare, discover, project

SEEDS = 5
PLAIN, HIDDEN = ("pc", "ges", "boss", "gsp"), ("fci", "gfci", "fcit", "gspo")
METHODS = (*PLAIN, "direct-lingam", "cam", *HIDDEN)
TIMED = "Linear", "Mixed", "Few rows: 40 × 160", "Many columns: 500", "Hidden"
Sample = tuple[np.ndarray, set[tuple[int, int]]]


class Kind(NamedTuple):
    """Data from a seed, the methods to try, and the graph that such data can identify."""

    draw: Callable[[int], Sample]
    methods: tuple[str, ...] = PLAIN
    truth: str = "cpdag"


def linear(*shape, gaussian=True, missing=0.0, cut=0.0) -> Callable[[int], Sample]:
    """Linear data. A share of the cells is `missing`, and one of the columns is `cut` in three."""

    def draw(seed: int) -> Sample:
        data, edges = generate_shape(Shape(*shape, gaussian=gaussian), seed)
        few = round(cut * data.shape[1])
        data[:, :few] = np.digitize(data[:, :few], [-0.4, 0.4])
        data[np.random.default_rng([seed, 1]).random(data.shape) < missing] = np.nan
        return data, edges

    return draw


def categorical(variables: int, rows: int, hidden: int = 0) -> Callable[[int], Sample]:
    """A Bayesian network, whose last columns are hidden."""

    def draw(seed: int) -> Sample:
        codes, edges = network(variables + hidden, rows, seed, concentration=0.5)
        return codes[:, :variables], edges

    return draw


KINDS = {
    "Linear, sparse: 20 × 1,000": Kind(linear(20, 1_000, 3)),
    "Linear, dense: 20 × 1,000": Kind(linear(20, 1_000, 7)),
    "Categorical: 20 × 2,000": Kind(categorical(20, 2_000)),
    "Mixed: 12 × 1,000": Kind(linear(12, 1_000, 3, cut=0.4)),
    "Gaps, 54% of rows complete: 15 × 500": Kind(linear(15, 500, 3, missing=0.04)),
    "Gaps, 29% complete: 15 × 500": Kind(linear(15, 500, 3, missing=0.08)),
    "Gaps, 9% complete: 15 × 500": Kind(linear(15, 500, 3, missing=0.15)),
    "Gaps, 19% complete, dense: 20 × 5,000": Kind(linear(20, 5_000, 7, missing=0.08), PLAIN[:3]),
    "Few rows: 40 × 160": Kind(linear(40, 160, 3)),
    "Few rows: 40 × 50": Kind(linear(40, 50, 3)),
    "Wide: 60 × 50": Kind(linear(60, 50, 3)),
    "Many columns: 150 × 1,000": Kind(linear(150, 1_000, 3), PLAIN[:3]),
    "Many columns, mixed: 250 × 1,000": Kind(linear(250, 1_000, 3, cut=0.4), ("ges",)),
    "Many columns: 500 × 1,000": Kind(linear(500, 1_000, 3), PLAIN[:2]),
    "Many columns: 1,100 × 2,000": Kind(linear(1_100, 2_000, 3), PLAIN[:2]),
    "Non-Gaussian noise: 15 × 1,000": Kind(
        linear(15, 1_000, 3, gaussian=False), (*PLAIN, "direct-lingam"), "dag"
    ),
    "Nonlinear: 8 × 500": Kind(
        partial(noise_models.network, "cam", count=8, rows=500), (*PLAIN, "cam"), "dag"
    ),
    "Hidden causes, linear: 20 × 2,000": Kind(linear(20, 2_000, 3, 3), HIDDEN, "pag"),
    "Hidden causes, categorical: 15 × 2,000": Kind(categorical(15, 2_000, 3), HIDDEN, "pag"),
    "Hidden causes, mixed: 12 × 1,000": Kind(linear(12, 1_000, 3, 2, cut=0.4), HIDDEN, "pag"),
}


def case(kind: Kind, seed: int) -> tuple[pd.DataFrame, Graph]:
    """A table and the graph to find. Variables that have no column are hidden."""
    data, edges = kind.draw(seed)
    frame = pd.DataFrame(data).add_prefix("x")
    constant = set(frame.columns[frame.nunique() < 2])
    frame = frame.drop(columns=list(constant))
    arrows = [(f"x{a}", "->", f"x{b}") for a, b in edges if not constant & {f"x{a}", f"x{b}"}]
    hidden = sorted({name for arrow in arrows for name in arrow[::2]} - set(frame))
    dag = Graph("dag", [*frame, *hidden], arrows, hidden)
    return frame, dag if kind.truth == "dag" else project(dag, kind.truth)


def errors(cases: list[tuple[pd.DataFrame, Graph]], method: str | None) -> str:
    """The mean number of pairs whose edge is wrong, missing or extra; and any method chosen."""
    try:
        found = [discover(frame, method, latents=truth.kind == "pag") for frame, truth in cases]
    except CausalDslError:
        return "refuses"
    mean = np.mean([_distance(f.graph, truth) for f, (_, truth) in zip(found, cases, strict=True)])
    chosen = sorted({f"`{each.method}`" for each in found if each.reason})
    return " ".join([*chosen, f"{mean:.1f}"])


def _distance(found: Graph, truth: Graph) -> int:
    return compare(found, truth, "drawn" if truth.kind == "dag" else None).shd


def with_times() -> None:
    """The searches that the first table lacks, beside their nearest kin, with median times."""
    methods = "boss", "ges", "exact", "mmhc", "arges", "fci", "fci+", "fcit", "m3hc"
    print(f"| Data, columns × rows | {' | '.join(f'`{m}`' for m in methods)} |")
    print("|---" + "|--:" * len(methods) + "|")
    for title in (each for each in KINDS if each.startswith(TIMED)):
        cases, cells = [case(KINDS[title], seed) for seed in range(SEEDS)], []
        for method in methods:
            if (method in methods[5:]) != (KINDS[title].truth == "pag"):
                cells.append("")
            elif (cell := errors(cases, method)) == "refuses":
                cells.append(cell)
            else:
                times = [timed(discover, frame, method, threads=1)[0] for frame, _ in cases]
                cells.append(f"{cell} in {np.median(times):.2g} s")
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main(words: list[str]) -> None:
    """Print the table's rows: all, or those whose title has one of the words."""
    print(f"| Data, columns × rows | Edges | {' | '.join(f'`{m}`' for m in METHODS)} | Default |")
    print("|---" + "|--:" * (len(METHODS) + 2) + "|")
    for title, kind in KINDS.items():
        if not words or any(word in title for word in words):
            cases = [case(kind, seed) for seed in range(SEEDS)]
            cells = [errors(cases, m) if m in kind.methods else "" for m in METHODS]
            edges = np.mean([len(truth.edges) for _, truth in cases])
            print(
                f"| {title} | {edges:.0f} | {' | '.join(cells)} | {errors(cases, None)} |",
                flush=True,
            )


if __name__ == "__main__":
    with_times() if sys.argv[1:] == ["times"] else main(sys.argv[1:])
