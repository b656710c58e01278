"""A job that is cancelled is really stopped."""

import asyncio
import os
from contextlib import suppress

import pytest

from causaldsl.runtime.background import Background


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
async def test_cancelling_ends_the_process(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONSAFEPATH", "1")
    os.mkfifo(pipe := tmp_path / "endless.csv")
    background = Background("editor.jobs")
    job = asyncio.create_task(background.run("columns", pipe))
    with await asyncio.to_thread(pipe.open, "wb", 0) as writer:  # It opens when the job reads.
        job.cancel()
        with suppress(asyncio.CancelledError):
            await job
        await background.warm_up()
        with pytest.raises(BrokenPipeError):
            writer.write(b"a,b\n")
    assert "P(y | x)" in await background.run("verdict", "x -> y; query P(y | do(x))", 0)
