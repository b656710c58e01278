"""Exact and hybrid searches and experiments, beside andrey-core and bnlearn, on one thread each.

`mmhc` takes tables of categories, each with its graph in NAME.graph.txt, and needs `Rscript` with
bnlearn on the path. `sachs` takes the cells with their nine reagents, and the consensus graph.
"""

import argparse
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from experiment_workloads import interventional_class, study
from timing import median_times, print_header, print_row, timed
from workloads import network

import causaldsl as cd

MMHC = """suppressMessages(library(bnlearn))
rows <- read.csv(commandArgs(TRUE)[1], colClasses = "factor")
times <- replicate(3, system.time(found <<- mmhc(rows))[["elapsed"]])
cat(median(times), t(arcs(found)))"""
# From Sachs et al. (2005), table 1. The first two are general stimuli.
REAGENTS = {
    "aktinhib": "akt",
    "g0076": "pkc",
    "psitect": "pip2",
    "u0126": "mek",
    "ly": "akt",
    "pma": "pkc",
    "b2camp": "pka",
}


def pairs(graph: cd.Graph) -> set[frozenset[str]]:
    return {frozenset(edge[::2]) for edge in graph.edges}


def mmhc(files: list[str]) -> None:
    codes, arrows = network(40, 10_000, 0, concentration=0.5)
    made_up = (
        pd.DataFrame(codes).add_prefix("x"),
        {frozenset((f"x{a}", f"x{b}")) for a, b in arrows},
    )
    cases = {} if files else {"40 generated categories": made_up}
    for file in map(Path, files):
        name = file.name.partition(".")[0]
        truth = pairs(cd.load(file.with_name(f"{name}.graph.txt")).graph)
        cases[name] = pd.read_csv(file, sep=None, engine="python"), truth
    print_header()
    for name, (rows, truth) in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            rows.to_csv(data := Path(folder, "data.csv"), index=False)
            (script := Path(folder, "mmhc.R")).write_text(MMHC)
            theirs, *ends = subprocess.check_output(["Rscript", script, data], text=True).split()
        peer = {*map(frozenset, zip(ends[::2], ends[1::2], strict=True))}
        for title, score in (f"`mmhc` on {name}", None), ("The same with its score named", "bdeu"):
            job = partial(cd.discover, rows, "mmhc", score=score, threads=1)
            errors = len(pairs(job().graph) ^ truth), len(peer ^ truth)
            work = "{}: {} wrong adjacencies against {}".format(title, *errors)
            print_row(work, 1, median_times(job, repeats=5, threads=1)[0], "bnlearn", float(theirs))


def exact(_: list[str]) -> None:
    import andrey

    def rows_of(count: int, degree: float) -> np.ndarray:
        return study(1, count, 0, degree=degree).rows.drop(columns="env").to_numpy()

    search = partial(cd.discover, method="exact", score="gaussian-bic", penalty=1, threads=1)
    search(rows_of(13, 3))
    print_header()
    rows = rows_of(20, 3)
    [mine] = median_times(partial(search, rows), repeats=3, threads=1)
    theirs, found = timed(andrey.exact_search, rows)
    differing = cd.compare(search(rows).graph, of_andrey(found)).shd
    print_row(f"`exact`, 20 variables; {differing} edges differ", 1, mine, "andrey-core", theirs)
    for count, degree in (20, 7), (25, 3), (28, 3):
        seconds = timed(search, rows_of(count, degree))[0]
        print(
            f"| `exact`, {count} variables with {degree} neighbours | 1 | {seconds:.3g} s | | | |"
        )


def of_andrey(found: object) -> cd.Graph:
    return cd.from_matrix(found.structure.to_pcalg(), "pcalg-cpdag").graph


def gies(_: list[str]) -> None:
    import andrey

    totals = {
        name: np.zeros(2) for name in ("The default", "`ges`", "`ges` with its score named", "peer")
    }
    for seed in range(1, 11):
        rows, targets, truth = study(seed)
        names, levels = [*truth.nodes], {env: k + 1 for k, env in enumerate(targets)}
        is_set = np.array([[[v] == targets.get(env) for v in names] for env in rows.env])
        table = np.column_stack([rows[names], [levels.get(env, 0) for env in rows.env]])
        known = {
            "environment": "x30",
            "targets": {levels[env]: own for env, own in targets.items()},
        }
        jobs = (
            partial(cd.discover, table, threads=1, **known),
            partial(cd.discover, table, "ges", threads=1, **known),
            partial(cd.discover, table, "ges", score="gaussian-bic", threads=1, **known),
            partial(andrey.gies, table[:, :-1].copy(), is_set),
        )
        graphs = *(job().graph for job in jobs[:3]), of_andrey(jobs[3]())
        times, true = (
            median_times(*jobs, repeats=5, threads=1),
            interventional_class(truth, targets),
        )
        for own, seconds, graph in zip(totals.values(), times, graphs, strict=True):
            own += seconds / 10, cd.compare(graph, true, kind="drawn").shd
    print_header()
    theirs, their_errors = totals.pop("peer")
    for name, (mine, errors) in totals.items():
        work = f"{name}: {errors:g} wrong edges against {their_errors:g}"
        print_row(work, 1, mine, "andrey-core's GIES", theirs)


def accuracy(_: list[str]) -> None:
    print("| Experiments | Targets | Wrong edges | False targets | Missed targets |")
    print("|---|---|--:|--:|--:|")
    for title, is_known, options in [
        ("Set", True, {}),
        ("Set", False, {}),
        ("Shifted", False, {"change": "shift"}),
        ("Scaled", False, {"change": "scale"}),
        ("Set, with exponential noise", False, {"noise": "exponential"}),
        ("Shifted, with effects that saturate", False, {"change": "shift", "saturates": True}),
        ("Set, in 30 rows each", False, {"rows": (1_000, 30)}),
    ]:
        counts = np.zeros(3, int)
        for seed in range(101, 111):
            rows, targets, truth = study(seed, **options)
            found = cd.discover(rows, environment="env", targets=targets if is_known else None)
            seen, true = (
                {(e, v) for e, own in each for v in own}
                for each in (found.targets, targets.items())
            )
            wrong = cd.compare(found.graph, interventional_class(truth, targets), kind="drawn").shd
            counts += wrong, len(seen - true), len(true - seen)
        print(
            f"| {title} | {'known' if is_known else 'unknown'} | {' | '.join(map(str, counts))} |"
        )


def sachs(files: list[str]) -> None:
    cells, truth = pd.read_csv(files[0], sep="\t"), cd.load(files[1]).graph
    reagents, true = [name for name in cells if name not in truth], {e[::2] for e in truth.edges}
    pooled = {"environment": reagents}
    print("| Reagents | Search | Arrows | True ones | Precision | Edges | True ones |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for title, options in [
        ("ignored", {"columns": [*truth.nodes]}),
        ("as environments", pooled),
        ("with their known targets", pooled | {"targets": REAGENTS}),
        ("as environments, with `latents`", pooled | {"latents": True}),
        ("as environments, with `cycles`", pooled | {"cycles": True}),
        ("as environments", pooled | {"method": "fask", "full_dag": True}),
    ]:
        found = cd.discover(cells, **options)
        arrows = {(a, b) for a in truth.nodes for b in found.graph.linked(a, "->", "--o")}
        counts = len(arrows), len(arrows & true), f"{len(arrows & true) / max(len(arrows), 1):.2f}"
        counts += len(pairs(found.graph)), len(pairs(found.graph) & pairs(truth))
        print(f"| {title} | `{found.method}` | {' | '.join(map(str, counts))} |", flush=True)


if __name__ == "__main__":
    tasks = {each.__name__: each for each in (mmhc, exact, gies, accuracy, sachs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=tasks)
    parser.add_argument("files", nargs="*")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tasks[arguments.what](arguments.files)
