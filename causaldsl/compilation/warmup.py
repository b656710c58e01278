"""Compiling the kernels ahead of time, in one process for each core."""

import signal
from collections.abc import Callable
from concurrent.futures import as_completed
from contextlib import redirect_stderr, suppress
from hashlib import sha256
from io import StringIO
from pathlib import Path

import numba
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from causaldsl.compilation.rehearsals import SEARCHES, Rehearsal, plan, rehearse
from causaldsl.errors import CausalDslError, FileError, UsageError, unknown
from causaldsl.kernels import store
from causaldsl.options import whole_number
from causaldsl.runtime.threads import usable_cores

_ADVICE = "set NUMBA_CACHE_DIR to a writable folder"


def warmup(
    *methods: str, processes: int | None = None, progress: Callable[[str], object] | None = None
) -> Path:
    """Compile the CPU kernels of some searches now, so that no later run waits for them.

    If nothing has changed since the last warm-up, it returns at once.

    Parameters
    ----------
    *methods
        Discovery methods, each with all its tests and scores, or `"formulas"` for the search of
        `fit`. By default, all. `"pc"` also covers `independence_test`, `falsify` and a plain `fit`.
    processes
        How many processes share the work, by default one for each core.
    progress
        A function, such as `print`, that gets a line for each finished job.

    Returns
    -------
    Path
        The folder that holds the compiled code.

    Raises
    ------
    FileError
        If the code cannot be kept.

    Examples
    --------
    >>> import causaldsl
    >>> causaldsl.warmup("ica-lingam").is_dir()
    True
    """
    for method in methods:
        if str(method) not in SEARCHES:
            raise unknown("method", str(method), SEARCHES)
    count = usable_cores() if processes is None else whole_number("processes", processes, 1)
    if numba.config.DISABLE_JIT:
        raise UsageError("NUMBA_DISABLE_JIT is set, so nothing can be compiled")
    folder = _folder()
    receipt, sources = folder / "warm.txt", _digest_of_package()
    warm = _read_receipt(receipt, sources)
    if cold := [each for each in SEARCHES if each in (methods or SEARCHES) and each not in warm]:
        _run(cold, count, progress or (lambda line: None))
        with suppress(OSError):  # The receipt only saves time.
            receipt.write_text("\n".join([_state(folder, sources), *warm, *cold]))
    return folder


def _folder() -> Path:
    folder, asked = store.folder(), numba.config.CACHE_DIR
    if folder is None and store.failures:
        raise FileError(f"compiled code cannot be kept: {store.failures[-1]}")
    if asked and not (folder and folder.is_relative_to(asked)):
        raise FileError(f"compiled code cannot be kept in {asked}; {_ADVICE}")
    if folder is None:
        raise FileError(
            "compiled code cannot be kept beside the package or in the user's cache folder; "
            + _ADVICE
        )
    return folder


def _read_receipt(receipt: Path, sources: str) -> list[str]:
    """The methods of earlier warm-ups, unless a source or a file of code has changed since."""
    with suppress(OSError, ValueError):
        state, *methods = receipt.read_text().splitlines()
        if state == _state(receipt.parent, sources):
            return methods
    return []


def _digest_of_package() -> str:
    # The callers of kernels decide their signatures, so they count as sources too.
    files = {*Path(__file__).parents[1].rglob("*.py"), *Path(store.__file__).parent.glob("*.py")}
    return sha256(b"\0".join(map(Path.read_bytes, sorted(files)))).hexdigest()


def _state(folder: Path, sources: str) -> str:
    files = [(f.name, f.stat().st_mtime_ns) for f in sorted(folder.glob(f"*{store.SUFFIX}"))]
    return sha256(repr((store.toolchain(), sources, files)).encode()).hexdigest()


def _run(methods: list[str], count: int, progress: Callable[[str], object]) -> None:
    """Rehearse in new processes: this one would not write the kernels that it already holds."""
    jobs = plan(methods)
    count = min(count, len(jobs))
    progress(f"compiling in {count} {'process' if count == 1 else 'processes'}")
    # Unlike multiprocessing's, loky's workers never run the user's script again.
    variables = {"NUMBA_CACHE_DIR": numba.config.CACHE_DIR, "PYTHONSAFEPATH": "1"}
    ignore_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    pool = ProcessPoolExecutor(count, env=variables, **ignore_ctrl_c)
    try:
        names = {pool.submit(_compile, job): name for name, job in jobs.items()}
        for done, future in enumerate(as_completed(names), 1):
            if failures := future.result():
                raise FileError(f"compiled code cannot be kept: {failures[0]}")
            progress(f"[{done}/{len(jobs)}] {names[future]}")
    except BaseException as error:
        pool.shutdown(kill_workers=True)  # An error or Ctrl-C does not wait for the other jobs.
        if isinstance(error, BrokenProcessPool):
            raise CausalDslError(f"a compiling process ended unexpectedly: {error}") from error
        raise
    pool.shutdown()


def _compile(job: list[Rehearsal]) -> list[str]:
    """Run one job in a worker, and return the reasons why any of its code was not kept."""
    with redirect_stderr(StringIO()):  # Each worker would announce that it is compiling.
        rehearse(job)
    return store.failures
