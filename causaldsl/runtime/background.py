"""Slow work in another process, so that it never blocks a server and can be stopped at once."""

import asyncio
import os
import time
from functools import cache
from importlib import import_module
from threading import Thread
from typing import Any

from anyio.to_process import run_sync

from causaldsl.lazy import resolve

_GRACE_SECONDS = 0.15


class Background:
    """Runs jobs in processes that stay warm. A job that is cancelled soon loses its process."""

    def __init__(self, module: str) -> None:
        """`module` of causaldsl has the jobs. Only the other process imports it."""
        self._module = module
        self._ready: asyncio.Task[None] | None = None
        os.environ["PYTHONSAFEPATH"] = "1"  # It must import nothing from the user's folder.

    def warm_up(self) -> "asyncio.Task[None]":
        """Have a process import the module, unless one has."""
        self._ready = self._ready or asyncio.create_task(self._load())
        return self._ready

    async def run(self, function: str, *arguments: object) -> Any:
        """What a function of the module returns."""
        await asyncio.shield(self.warm_up())  # Or steady typing would never let it finish.
        name = f"{self._module}:{function}"
        job = asyncio.create_task(run_sync(_call, name, *arguments, cancellable=True))
        try:
            return await asyncio.shield(job)
        except asyncio.CancelledError:
            self._ready = asyncio.create_task(self._give_up(job))
            raise

    async def _load(self) -> None:
        await run_sync(_load, self._module, cancellable=True)

    async def _give_up(self, job: "asyncio.Task[Any]") -> None:
        """Waiting a little is quicker than starting another process."""
        await asyncio.wait([job], timeout=_GRACE_SECONDS)
        if job.cancel():
            await self._load()


def _load(module: str) -> None:
    import_module(f"causaldsl.{module}")


@cache
def _end_with_parent() -> None:
    """A server that is killed cannot stop its jobs."""
    parent = os.getppid()

    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    Thread(target=wait, daemon=True).start()


def _call(job: str, *arguments: object) -> Any:
    _end_with_parent()
    return resolve(job)(*arguments)
