"""The cache of compiled kernels on disk.

Numba's own cache (`cache=True`) has two faults that can run the wrong code:

- It sees only a function's own file, so a caller stays stale when its callee changes. Here an entry
  is sealed with the sources of every module that the kernel's module imports.
- It numbers its files and lists them in an index. Two processes can take one number for different
  signatures, and leave an index that names the other's code. Here each signature has a file of its
  own, which is replaced whole.

Numba has no public hook for a cache, so this module uses private names. Every use is guarded: if a
release of Numba differs, kernels are compiled in each process, with one warning. Numba's own cache
is never switched on, so no failure can fall back to it.
"""

import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba

SUFFIX = ".code"
failures: list[str] = []
"""Why this process could not keep some code."""

# The one way in which kernels import each other, as a test checks.
_IMPORT = re.compile(rb"^from [\w.]*kernels\.(\w+) import ", re.MULTILINE)
_SEAL_BYTES = sha256().digest_size


class KernelCache:
    """The files of one kernel. Each holds a seal, and then the code for one signature.

    A subclass for another kind of processor overrides `_toolchain` and `_converter`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._module = Path(function.__code__.co_filename)
        self._sources: bytes | None = None
        self._was_used = False
        # Read on import, since the files may be upgraded before the kernel is first called.
        with suppress(OSError):
            self._sources = _digest_of_sources(self._module)

    def attach(self, dispatcher: Any) -> Any:
        """Make a new dispatcher load and save its code here, if possible, and return it."""
        with _guarded():
            dispatcher._cache = _Hooks(self, dispatcher._cache)
        return dispatcher

    def warn_if_bypassed(self) -> None:
        """Warn if a dispatcher has run without either loading its code or offering it."""
        if not self._was_used:
            _give_up("it did not call the cache")

    def load(self, signature: Any, context: Any) -> Any:
        """The compiled function for these argument types, or None."""
        serialiser = self._serialiser()
        if serialiser is None:
            _announce("set NUMBA_CACHE_DIR to a writable folder to keep them")
            return None
        try:
            stored = self._file(serialiser, signature).read_bytes()
        except OSError:
            stored = b""
        seal, content = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
        if seal != self._seal(signature, content):
            _announce("later runs reuse them")
            return None
        context.refresh()
        compiled = serialiser.rebuild(context, pickle.loads(content))
        _check_signature(compiled, signature)
        self._was_used = True
        return compiled

    def save(self, signature: Any, compiled: Any) -> None:
        """Keep a function that has just been compiled for these argument types."""
        from numba.core.serialize import dumps

        self._was_used = True
        serialiser = self._serialiser()
        if serialiser is None or not serialiser.check_cachable(compiled):
            return
        _check_signature(compiled, signature)
        content = dumps(serialiser.reduce(compiled))
        try:
            _replace(self._file(serialiser, signature), self._seal(signature, content) + content)
        except OSError as error:  # A full disk costs the next run time, not this one its result.
            failures.append(f"{error}; set NUMBA_CACHE_DIR to a writable folder")

    def _serialiser(self) -> Any:
        return None if self._sources is None else _serialiser(self._converter(), self._function)

    @staticmethod
    def _converter() -> Any:
        """Numba's class that turns compiled code into bytes and back."""
        from numba.core.caching import CompileResultCacheImpl

        return CompileResultCacheImpl

    def _toolchain(self) -> str:
        return toolchain()

    def _file(self, serialiser: Any, signature: Any) -> Path:
        key = sha256(f"{signature}{self._toolchain()}".encode()).hexdigest()[:16]
        name = f"{self._module.stem}.{self._function.__name__}.{key}{SUFFIX}"
        return Path(serialiser.locator.get_cache_path(), name)

    def _seal(self, signature: Any, content: bytes) -> bytes:
        """Differs if the file is damaged, or was made from other sources or for other types."""
        key = repr((self._sources, self._function.__name__, signature, self._toolchain()))
        return sha256(key.encode() + content).digest()


class _Hooks:
    """What a dispatcher holds as its cache. Any arguments are taken, and checked under guard."""

    def __init__(self, cache: KernelCache, null_cache: Any) -> None:
        self._cache, self._null_cache = cache, null_cache

    def load_overload(self, *arguments: Any, **keywords: Any) -> Any:
        with _guarded():
            return self._cache.load(*arguments, **keywords)
        return None

    def save_overload(self, *arguments: Any, **keywords: Any) -> None:
        with _guarded():
            self._cache.save(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        """Leave all else to the dispatcher's first cache, which does nothing."""
        return getattr(self._null_cache, name)


def folder() -> Path | None:
    """Where the kernels' code is kept. None if nowhere can be written, or Numba is unsupported."""
    with _guarded():
        toolchain()
        if serialiser := _serialiser(KernelCache._converter(), folder):
            return Path(serialiser.locator.get_cache_path())
    return None


@cache
def toolchain() -> str:
    """What machine code depends on, besides its source."""
    from numba.core.registry import cpu_target

    processor = cpu_target.target_context.codegen().magic_tuple()
    return repr((sys.implementation.cache_tag, numba.__version__, processor))


def _serialiser(converter: Any, function: Callable[..., Any]) -> Any:
    """The converter for one function, or None if no folder can be written.

    It also picks the folder: under NUMBA_CACHE_DIR, beside the source, or in the user's cache.
    """
    try:
        return converter(function)
    except RuntimeError:
        return None


def _check_signature(compiled: Any, signature: Any) -> None:
    if tuple(compiled.signature.args) != tuple(signature):
        raise TypeError("the code is for other types of argument")


def _replace(file: Path, content: bytes) -> None:
    """Write a file so that other processes see all of it or none."""
    partial = file.with_name(f"{file.name}.{uuid4().hex[:16]}.tmp")
    try:
        partial.write_bytes(content)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


@cache
def _digest_of_sources(module: Path) -> bytes:
    source = module.read_bytes()
    imported = (module.with_name(f"{name.decode()}.py") for name in _IMPORT.findall(source))
    return sha256(b"\0".join([source, *map(_digest_of_sources, imported)])).digest()


@contextmanager
def _guarded() -> Iterator[None]:
    """Turn any error in a use of Numba's private names into a warning."""
    try:
        yield
    except Exception as error:
        _give_up(f"{type(error).__name__}: {error}")


def _give_up(cause: str) -> None:
    unsupported = f"Numba {numba.__version__} does not work with causaldsl's cache"
    if not any(failure.startswith(unsupported) for failure in failures):
        failures.append(f"{unsupported} ({cause})")
        advice = "so each run compiles its kernels; upgrade causaldsl, or install an earlier Numba"
        warnings.warn(f"{failures[-1]}, {advice}", RuntimeWarning, stacklevel=2)


@cache
def _announce(outlook: str) -> None:
    print(f"causaldsl: compiling the numerical kernels; {outlook}", file=sys.stderr, flush=True)
