"""All of PC beside numpy.corrcoef and tetrad-port: `python benchmarks/pc.py [--threads N]`."""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from tetrad_port import TetradPort
from timing import Comparison, print_table
from workloads import generate

from causaldsl import discover


def comparisons(threads: int) -> Iterator[Comparison]:
    """PC against its own first step on a wide table, and against C++ on a dense graph."""
    wide, _ = generate("wide")
    yield Comparison(
        "PC, `wide`, alpha 0.001",
        partial(discover, wide, "pc", alpha=0.001, threads=threads),
        "numpy.corrcoef",
        partial(np.corrcoef, wide, rowvar=False),
        target=2.5,
    )
    dense, _ = generate("dense")
    yield Comparison(
        "PC, `dense`, alpha 0.01",
        partial(discover, dense, "pc", alpha=0.01, threads=threads),
        "tetrad-port",
        partial(TetradPort().run_pc, pd.DataFrame(dense).add_prefix("x"), alpha=0.01),
        target=1 / 15,
    )


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    print_table(comparisons(options.threads), repeats=options.repeats, threads=options.threads)


if __name__ == "__main__":
    main()
