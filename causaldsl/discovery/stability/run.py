"""A bootstrap of any method: the search on all of the data, the replicates, and their summary."""

import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TypeAlias

import numpy as np

from causaldsl.discovery.context import DataOrOracle
from causaldsl.discovery.dispatch import checked_options, run_method
from causaldsl.discovery.registry import BOOTSTRAP_OPTIONS
from causaldsl.discovery.result import (
    PERCENTILES,
    Discovery,
    EffectDistribution,
    Effects,
    FailureCounts,
    GraphEffect,
    Setting,
    Stability,
)
from causaldsl.discovery.stability.checkpoint import Checkpoint
from causaldsl.discovery.stability.consensus import consensus
from causaldsl.discovery.stability.replicates import (
    BootstrapJob,
    EffectEstimator,
    Replicate,
    Replicates,
    on_executor,
    on_threads,
)
from causaldsl.discovery.stability.resampling import resamplable, rows_in_resample
from causaldsl.discovery.stability.votes import Votes
from causaldsl.errors import CausalDslWarning, DataError, UsageError
from causaldsl.graphs.graph import ends_of
from causaldsl.ir.model import Model
from causaldsl.limits import current_limits, limit_error
from causaldsl.options import whole_number
from causaldsl.runtime.progress import CUT_CAUSES, Cut, ProgressMonitor
from causaldsl.runtime.threads import Workers, start_workers

_Runner: TypeAlias = Callable[[Iterable[int], ProgressMonitor], Replicates]


def run_bootstrap(
    method: str,
    source: DataOrOracle,
    options: Mapping[str, object],
    knowledge: Model | None,
    seed: int,
    workers: Workers,
    monitor: ProgressMonitor,
    *,
    bootstrap: object,
    resampling: object = None,
    effect: EffectEstimator | None = None,
    scheduler: object = None,
    checkpoint: object = None,
) -> Discovery:
    """`run_method` on all rows and on `bootstrap` resamples, and the consensus of those."""
    count = whole_number("bootstrap", bootstrap, 1)
    if count > (most := current_limits().discovery_replicates):
        message = f"bootstrap is {count:,}, and the limit is {most:,}"
        raise limit_error("discovery_replicates", message)
    scheme = str(BOOTSTRAP_OPTIONS["resampling"].checked(resampling))
    data, repeated = resamplable(source, scheme), checked_options(method, options)
    if isinstance(earlier := repeated.get("orient"), Discovery):  # Only its graph need travel.
        repeated["orient"] = Model(earlier.graph)
    job = BootstrapJob(method, repeated, data, knowledge, scheme, seed, effect)
    stored = None if checkpoint is None else Checkpoint(_path(checkpoint), job)
    with _remote_runner(scheduler, job) as remote:
        full = run_method(method, data, options, knowledge, seed, workers, monitor)
        local = partial(on_threads, job, threads=workers.count)
        replicates = _replicates(count, [remote, local] if remote else [local], stored, monitor)
    if 0 < (failed := sum(each.graph is None for each in replicates)) < len(replicates):
        message = f"{method} failed on {failed} of {len(replicates)} resamples; the result says why"
        warnings.warn(message, CausalDslWarning, stacklevel=4)
    return _summary(job, count, full, replicates, monitor.cut)


def _path(checkpoint: object) -> Path:
    if not isinstance(checkpoint, str | os.PathLike) or "\0" in str(checkpoint):
        raise UsageError(f"checkpoint is the path of a file, not {checkpoint!r}")
    return Path(checkpoint)


@contextmanager
def _remote_runner(scheduler: object, job: BootstrapJob) -> Iterator[_Runner | None]:
    """What runs replicates on the scheduler, if there is one."""
    if scheduler is None:
        yield None
    elif isinstance(scheduler, Executor):
        yield partial(on_executor, scheduler, job)
    elif not (isinstance(scheduler, str) and scheduler.strip()):
        raise UsageError(
            f"scheduler is an address such as 'tcp://host:8786', or an Executor, not {scheduler!r}"
        )
    elif not find_spec("distributed"):
        raise UsageError("a scheduler needs Dask: pip install 'causaldsl[cluster]'")
    else:
        from causaldsl.discovery.stability.cluster import connected

        with connected(scheduler, job) as cluster:
            yield cluster.replicates


def _replicates(
    count: int, runners: Sequence[_Runner], checkpoint: Checkpoint | None, monitor: ProgressMonitor
) -> list[Replicate]:
    """The replicates in order: all, unless the run is cut. Each runner does what is still left."""
    stored = checkpoint.replicates if checkpoint else {}
    done = {number: each for number, each in stored.items() if number < count}
    monitor.begin("bootstrap", count)
    monitor.advance(len(done))
    with start_workers(1):  # Replicates are the parallel work, so BLAS gets one thread.
        for runner in runners:
            left = [number for number in range(count) if number not in done]
            with closing(runner(left, monitor)) as finishing:
                for replicate in finishing:
                    if checkpoint:
                        checkpoint.add(replicate)
                    done[replicate.number] = replicate
                    monitor.advance(1)
    return [done[number] for number in sorted(done)]


def _summary(
    job: BootstrapJob, count: int, full: Discovery, replicates: list[Replicate], cut: Cut | None
) -> Discovery:
    """The consensus, with its stability. What was fitted to the full data's graph stays with it."""
    graphs = [each.graph for each in replicates if each.graph]
    failures = _counted(each.failure for each in replicates)
    notes = [f"on all rows: {note}" for note in full.notes]
    if cut and len(replicates) < count:
        note = (
            f"the bootstrap was cut short by {CUT_CAUSES[cut]} after {len(replicates)} of {count}"
        )
        ending = "" if graphs else ", so this is the graph of all rows"
        notes.insert(0, f"{note} replicates{ending}")
    else:
        cut = full.cut
    if not graphs and not cut:
        raise DataError(f"{job.method} failed on every resample, mostly so: {failures[0][0]}")
    votes = Votes(graphs)
    of_series = "lags" in full.options
    graph = consensus(graphs, votes, job.knowledge, of_series=of_series) if graphs else full.graph
    effects = None
    if job.effect:
        found = [each.effect for each in replicates if each.effect]
        effects = _effects(job.effect.text, found, job.effect(full.graph, job.data))
    stability = Stability(
        full,
        count,
        job.resampling,
        rows_in_resample(job.data.rows, job.resampling),
        job.seed,
        tuple(graphs),
        failures,
        votes.frequencies(),
        votes.departures(graph),
        effects,
    )
    # A direction can be stable and still rest on an assumption that the data contradict.
    joined = set(map(ends_of, graph.edges))
    doubts = tuple(each for each in full.unsupported if (min(each[:2]), max(each[:2])) in joined)
    return Discovery(
        graph,
        full.method,
        full.options,
        full.data,
        cut=cut,
        notes=tuple(notes),
        unsupported=doubts,
        untested=full.untested,
        stability=stability,
    )


def _counted(failures: Iterable[str | None]) -> FailureCounts:
    return tuple(Counter(each for each in failures if each is not None).most_common())


def _effects(query: str, found: Sequence[GraphEffect], full: GraphEffect) -> Effects:
    """The distribution of the estimates, and what became of the replicates that gave none."""
    values: dict[Setting, list[float]] = defaultdict(list)
    for effect in found:
        for at, value in effect.values:
            values[at].append(value)
    spreads = (
        EffectDistribution(at, tuple(each), tuple(np.percentile(each, PERCENTILES).tolist()))
        for at, each in values.items()
    )
    return Effects(
        query,
        sum(bool(effect.values) for effect in found),
        sum(not effect.identified and effect.failure is None for effect in found),
        _counted(effect.failure for effect in found),
        tuple(spreads),
        full,
    )
