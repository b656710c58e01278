"""Every command with its defaults, through the command line and through Python.

A small model has 8 variables and 500 rows. A large one has 200 variables for work on a graph, and
40 variables with 100,000 rows for work on a table. The command's time is that of a whole process.
Python's is that of a second call, which reads the same files.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import causaldsl as cd


class Case(NamedTuple):
    """The files of one model, its treatment and outcome, and one unit's values."""

    graph: Path
    equations: Path
    table: Path
    result: Path
    page: Path
    x: str
    y: str
    unit: dict[str, float]


def case(folder: Path, size: int, rows: int) -> Case:
    """A linear model in which each variable has two of the ten before it as parents."""
    random, arrows, equations = np.random.default_rng(size), [], ["v0 ~ Normal(0, 1)"]
    x, y = f"v{size // 2}", f"v{size - 1}"
    for k in range(1, size):
        parents = {f"v{j}" for j in random.integers(max(k - 10, 0), k, 2)}
        parents = sorted(parents | {x} if f"v{k}" == y else parents)
        total = " + ".join(f"{random.uniform(0.3, 0.6):.2f}*{each}" for each in parents)
        arrows.append(f"{', '.join(parents)} -> v{k}")
        noisy = f"~ Bernoulli(logistic({total}))" if f"v{k}" == x else f":= {total} + Normal(0, 1)"
        equations.append(f"v{k} {noisy}")
    query = f"query E[{y} | do({x} = 1)] - E[{y} | do({x} = 0)]"
    files = [folder / f"{size}{end}" for end in (".scm", "e.scm", ".csv", ".json", ".md")]
    graph, model, table, result, page = files
    graph.write_text("\n".join([*arrows, query]))
    model.write_text("\n".join([*equations, query]))
    (drawn := cd.simulate(model, rows)).to_csv(table, index=False, float_format="%.6g")
    result.write_text(cd.identify(graph).render("json"))
    page.write_text(f"```scm\n{graph.read_text()}\n```\n")
    return Case(*files, x, y, drawn.iloc[0].to_dict())


Job = Callable[[Case], tuple[list[object], Callable[[], object] | None]]
ON_GRAPHS: dict[str, Job] = {
    "check": lambda c: ([c.graph], lambda: cd.load(c.graph)),
    "convert": lambda c: ([c.graph, "--to", "dagitty"], lambda: cd.convert(c.graph, "dagitty")),
    "identify": lambda c: ([c.graph], lambda: cd.identify(c.graph)),
    "verify": lambda c: ([c.graph, c.result], lambda: cd.verify(c.graph, c.result)),
    "project": lambda c: ([c.graph, "--to", "pag"], lambda: cd.project(c.graph, "pag")),
    "implications": lambda c: ([c.graph], lambda: cd.implications(c.graph)),
    "separated": lambda c: (
        [c.graph, "-x", c.x, "-y", c.y],
        lambda: cd.separated(c.graph, c.x, c.y),
    ),
    "legal": lambda c: ([c.graph, "--as", "mag"], lambda: cd.is_legal(c.graph, "mag")),
    "equivalent": lambda c: ([c.graph, c.graph], lambda: cd.markov_equivalent(c.graph, c.graph)),
    "compare": lambda c: ([c.graph, c.graph], lambda: cd.compare(c.graph, c.graph)),
    "adjust": lambda c: ([c.graph], lambda: cd.adjust(c.graph, c.x, c.y)),
    "compute": lambda c: ([c.equations], lambda: cd.compute(c.equations)),
    "counterfactual": lambda c: (
        [c.equations, "--unit", ",".join(f"{k}={v}" for k, v in c.unit.items()), f"--do={c.x}=1"],
        lambda: cd.counterfactual(c.equations, c.unit, {c.x: 1}),
    ),
    "draw": lambda c: ([c.graph], lambda: cd.draw(c.graph).svg),
    "expand": lambda c: ([c.page], None),
}
ON_TABLES: dict[str, Job] = {
    "simulate": lambda c: (
        [c.equations, "-n", rows := c.table.read_bytes().count(b"\n") - 1],
        lambda: cd.simulate(c.equations, rows),
    ),
    "test": lambda c: (
        [c.table, "-x", "v0", "-y", c.y, "-g", "v1"],
        lambda: cd.independence_test(c.table, "v0", c.y, "v1"),
    ),
    "discover": lambda c: ([c.table], lambda: cd.discover(c.table)),
    "falsify": lambda c: ([c.graph, c.table], lambda: cd.falsify(c.graph, c.table)),
    "fit --linear": lambda c: ([c.graph, c.table], lambda: cd.fit(c.graph, c.table, linear=True)),
    "fit --formulas": lambda c: (
        [c.graph, c.table],
        lambda: cd.fit(c.graph, c.table, formulas=True),
    ),
    "estimate": lambda c: ([c.graph, c.table], lambda: cd.estimate(c.graph, c.table)),
    "report": lambda c: ([c.graph, c.table], lambda: cd.report(c.graph, c.table).render("html")),
}


def second_run(job: Callable[[], object]) -> str:
    """The first run compiles and fills caches."""
    job()
    start = time.perf_counter()
    job()
    seconds = time.perf_counter() - start
    return f"{1000 * seconds:.2g} ms" if seconds < 0.0995 else f"{seconds:.2f} s"


def cells(command: str, arguments: list[object], call: Callable[[], object] | None) -> str:
    words = [sys.executable, "-m", "causaldsl", *command.split(), *map(str, arguments)]
    whole = second_run(lambda: subprocess.run(words, stdout=subprocess.DEVNULL, check=True))
    return f"{whole} | {second_run(call) if call else ''}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="COMMAND")
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    print("| Command | Small | In Python | Large | In Python |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        small, wide, long = (case(Path(folder), *n) for n in ((8, 500), (200, 1), (40, 100_000)))
        for jobs, large in (ON_GRAPHS, wide), (ON_TABLES, long):
            for command, job in jobs.items():
                if command in only or not only:
                    times = (cells(command, *job(each)) for each in (small, large))
                    print(f"| `{command}` | {' | '.join(times)} |", flush=True)
