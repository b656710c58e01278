"""Searches for loops: `python benchmarks/feedback.py accuracy|classes|networks|exact|speed`.

`networks` takes a folder of tables NAME.csv.gz, each with its graph in Tetrad's NAME.graph.txt.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from feedback_workloads import equilibria, scans
from timing import timed

import causaldsl as cd
from causaldsl.graphs.orientation import ENDS
from causaldsl.graphs.reach import descendants

SEARCHES = {
    "`--cycles`": {"cycles": True},
    **{f"`{name}`": {"method": name, "full_dag": True} for name in ("two-step", "ling", "fask")},
    "`ccd`": {"method": "ccd"},
}
WORKLOADS = {
    "Exponential noise, 10 × 2,000": partial(equilibria, count=10, rows=2_000),
    "Uniform noise, 10 × 2,000": partial(equilibria, count=10, rows=2_000, noise="uniform"),
    "Exponential noise, 50 × 2,000": partial(equilibria, count=50, rows=2_000),
    "Scans, 8 × 5,000": partial(scans, count=8),
}


def as_graph(arrows: np.ndarray) -> cd.Graph:
    edges = [(f"x{a}", "->", f"x{b}") for a, b in np.argwhere(arrows)]
    return cd.Graph("cyclic", [f"x{k}" for k in range(len(arrows))], edges)


def arrows_in(graph: cd.Graph) -> set[tuple[str, str]]:
    """In a CPAG, an edge counts as an arrow if it has one tail."""
    return {(a, b) for a in graph.nodes for b in graph.linked(a, "->", "--o")}


def print_arrows(title: str, cases: list[tuple[object, cd.Graph]]) -> None:
    for name, options in SEARCHES.items():
        counts, classes = np.zeros((2, 3)), 0
        for data, truth in cases:
            graph = cd.discover(data, **options).graph
            found, true = arrows_in(graph), arrows_in(truth)
            mutual = [{(a, b) for a, b in own if (b, a) in own} for own in (found, true)]
            counts += [[len(a & b), len(a), len(b)] for a, b in ((found, true), mutual)]
            classes += graph.kind == "cpag"
        shares = (f"{hit / own:.2f}" if own else "" for hit, *both in counts for own in both)
        print(f"| {title} | {name} | {' | '.join(shares)} | {classes} |", flush=True)
        title = ""


def accuracy(options: argparse.Namespace) -> None:
    print("| Data | Search | Precision | Recall | Two-cycles: precision | Recall | CPAGs |")
    print("|---|---|--:|--:|--:|--:|--:|")
    if options.what == "networks":
        tables = sorted(Path(options.folder).glob("*.csv.gz"))
        graphs = (cd.load(str(each).replace(".csv.gz", ".graph.txt")).graph for each in tables)
        print_arrows(f"{len(tables)} networks", [*zip(tables, graphs, strict=True)])
        return
    for title, draw in WORKLOADS.items():
        drawn = (draw(seed) for seed in range(options.first, options.first + options.seeds))
        print_arrows(title, [(rows, as_graph(arrows)) for rows, arrows in drawn])


def classes(options: argparse.Namespace) -> None:
    """Claims of ancestry where the noise says nothing, or a cause is hidden."""
    print("| Data | Search | Claims of ancestry | False | Denials of it | False |")
    print("|---|---|--:|--:|--:|--:|")
    exact = {"method": "bcause", "cycles": True}
    for title, noise, hidden, searches in [
        ("Normal noise", "normal", 0, {
            "`--cycles`": {"cycles": True}, "`ccd`": {"method": "ccd"}, "`bcause`": exact,
        }),
        ("Exponential noise, two hidden causes", "exponential", 0.34, {
            "`--cycles`": {"cycles": True},
            "`--cycles --latents`": {"cycles": True, "latents": True},
            "`cyclic-fci`": {"method": "cyclic-fci"},
            "`bcause` with both": exact | {"latents": True},
        }),
    ]:  # fmt: skip
        for name, search in searches.items():
            counts = np.zeros((2, 2), int)
            for seed in range(options.first, options.first + options.seeds):
                rows, arrows = equilibria(seed, 6, 2_000, noise, hidden)
                graph, truth = cd.discover(rows, **search).graph, as_graph(arrows)
                for a, link, b in ((v, *step) for v in graph.nodes for step in graph.around[v]):
                    mark = ENDS[link][0]
                    if mark == "tail" or (mark == "head" and graph.kind == "cpag"):
                        is_false = (b in descendants(truth, [a])) != (mark == "tail")
                        counts[int(mark == "head")] += 1, is_false
            print(f"| {title} | {name} | {' | '.join(map(str, counts.ravel()))} |", flush=True)
            title = ""


def exact(options: argparse.Namespace) -> None:
    """Each size until some optimum is not proved in time. The truth is in the class searched."""
    print("| Search | Graphs | Variables | Proved | Seconds | Violated weight |")
    print("|---|---|--:|--:|---|---|")
    for graph_class in options.classes:
        for count in options.sizes:
            runs = []
            for seed in range(1, options.seeds + 1):
                hidden, has_loops = 0.3 * ("admg" in graph_class), "cyclic" in graph_class
                rows = equilibria(seed, count, 1_000, "normal", hidden, has_loops=has_loops)[0]
                search = partial(cd.discover, graph_class=graph_class, time_limit=options.seconds)
                runs.append(timed(partial(search, threads=1), rows, options.method))
            proved = sum(found.figures["proved"] for _, found in runs)
            seconds = ", ".join(f"{each:.3g}" for each, _ in runs)
            weights = ", ".join(f"{found.figures['violated weight']:.2f}" for _, found in runs)
            cells = f"`{options.method}`", graph_class, count, f"{proved} of {len(runs)}"
            print(f"| {' | '.join(map(str, cells))} | {seconds} | {weights} |", flush=True)
            if proved < len(runs):
                break


def speed(_: argparse.Namespace) -> None:
    sizes = [(10, 1_000), (10, 10_000), (100, 1_000), (100, 10_000)]
    print(f"| Search | {' | '.join(f'{count} × {rows:,}' for count, rows in sizes)} |")
    print("|---|" + "--:|" * len(sizes))
    tables = [equilibria(1, *size)[0] for size in sizes]
    for name, search in (SEARCHES | {"`cyclic-fci`": {"method": "cyclic-fci"}}).items():
        run = partial(cd.discover, threads=1, **search)
        run(tables[0])
        print(f"| {name} | {' | '.join(f'{timed(run, t)[0]:.2g} s' for t in tables)} |", flush=True)
    for name in "bcause", "sat":
        run = partial(cd.discover, method=name, cycles=True, latents=True, threads=1, time_limit=60)
        small = (equilibria(1, 5, rows, "normal", 0.3)[0] for rows in (1_000, 1_000, 10_000))
        times = [timed(run, each)[0] for each in small]  # The first warms up.
        print(f"| `{name}`, on 5 variables | {times[1]:.2g} s | {times[2]:.2g} s | | |", flush=True)


if __name__ == "__main__":
    tasks = {"accuracy": accuracy, "networks": accuracy, "classes": classes}
    tasks |= {"exact": exact, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=tasks)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=101)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--method", default="bcause")
    parser.add_argument("--classes", nargs="+", default=["cyclic-admg", "admg", "dag"])
    parser.add_argument("--sizes", nargs="+", type=int, default=[6, 7, 8, 9, 10])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tasks[arguments.what](arguments)
