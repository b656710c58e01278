"""A GPU beside the CPU's cores: `python benchmarks/gpu.py [LOAD ...]`."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from timing import median_times
from workloads import generate

from causaldsl import CausalDslError, discover
from causaldsl.runtime.device import require_gpu


class Load(NamedTuple):
    """A search and its table."""

    work: str
    table: Callable[[], NDArray[np.float64]]
    options: dict[str, object]


def factor_model(variables: int, rows: int) -> NDArray[np.float64]:
    """Indicators of three hidden factors. Few pairs are ever separated, so PC tries every set."""
    random = np.random.default_rng(0)
    common = random.normal(size=(rows, 3)) @ random.uniform(0.3, 1, (3, variables))
    return common + random.normal(size=(rows, variables))


LOADS = {
    "lingam": Load(
        "DirectLiNGAM, 500 × 20,000",
        lambda: generate("lingam-500", times=4)[0],
        {"method": "direct-lingam"},
    ),
    "dense": Load(
        "PC to depth 3, 150 × 20,000, three hidden factors",
        partial(factor_model, 150, 20_000),
        {"method": "pc", "depth": 3},
    ),
    "huge": Load(
        "PC, 10,000 × 1,000, sparse, alpha 1e-5",
        lambda: generate("huge")[0],
        {"method": "pc", "alpha": 1e-5},
    ),
    "wide": Load("PC, 1,000 × 2,000, sparse", lambda: generate("wide")[0], {"method": "pc"}),
    "small": Load("PC, 20 × 2,000", lambda: generate("small")[0], {"method": "pc"}),
}


def compare(load: Load, repeats: int, threads: int) -> None:
    """Print one row. Times are of the whole search, with its transfers and without compiling."""
    data, graphs = load.table(), {}

    def search(device: str) -> None:
        graphs[device] = discover(data, device=device, threads=threads, **load.options).graph

    jobs = partial(search, "cuda"), partial(search, "cpu")
    gpu, cpu = median_times(*jobs, repeats=repeats, threads=threads)
    same = "yes" if graphs["cuda"] == graphs["cpu"] else "no"
    print(f"| {load.work} | {gpu:.3g} s | {cpu:.3g} s | {cpu / gpu:.3g} | {same} |", flush=True)


def main() -> None:
    """Name the GPU, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", metavar="LOAD", help=", ".join(LOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2, help="of the CPU, on both sides")
    options = parser.parse_args()
    if not set(options.loads) <= set(LOADS):
        parser.error(f"the loads are {', '.join(LOADS)}")
    if numba.config.ENABLE_CUDASIM:
        parser.error("the simulator's times say nothing about a GPU")
    try:
        require_gpu()
    except CausalDslError as error:
        parser.error(str(error))
    print(f"GPU: {numba.cuda.get_current_device().name}\n")
    print(f"| Work | GPU | CPU, {options.threads} threads | Times faster | Same graph |")
    print("|---|--:|--:|--:|---|")
    for load in options.loads or LOADS:
        compare(LOADS[load], options.repeats, options.threads)


if __name__ == "__main__":
    main()
