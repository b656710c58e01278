"""The time from an edit to what the editor shows, beside the same work through the API.

A client sends the whole text to a running `causaldsl lsp`, as at each keystroke.
"""

import asyncio
import random
import statistics
import sys
import time

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

import causaldsl as cd

URI, EDITS, SIZE = "file:///model.scm", 60, 100


def model_text(seed: int, *, equations: bool) -> str:
    """Each variable has up to three parents, and the query's treatment has an effect."""
    rng, lines = random.Random(seed), []
    for k in range(1, SIZE):
        parents = [f"v{j}" for j in {k - 1, *rng.choices(range(k), k=2)}]
        terms = " + ".join(f"{rng.uniform(0.2, 1):.2f}*{each}" for each in parents)
        lines.append(
            f"v{k} := {terms} + Normal(0, 1)" if equations else f"{', '.join(parents)} -> v{k}"
        )
    return "\n".join(["continuous v0", *lines, f"query P(v{SIZE - 1} | do(v{SIZE // 2}))\n"])


class Editor:
    def __init__(self) -> None:
        self.client, self.version = LanguageClient("benchmark", "1"), 0
        self.published: asyncio.Queue[float] = asyncio.Queue()
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda _: self.published.put_nowait(time.perf_counter())
        )

    async def start(self) -> None:
        await self.client.start_io(sys.executable, "-m", "causaldsl", "lsp")
        await self.client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities()))
        item = lsp.TextDocumentItem(URI, "causaldsl", 0, "")
        self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        await self.published.get()

    async def edit(self, text: str) -> tuple[float, float]:
        """The seconds until the diagnostics, and until the verdicts."""
        self.version += 1
        file = lsp.VersionedTextDocumentIdentifier(self.version, URI)
        change = lsp.DidChangeTextDocumentParams(
            file, [lsp.TextDocumentContentChangeWholeDocument(text)]
        )
        lines = lsp.Range(lsp.Position(0, 0), lsp.Position(2 * SIZE, 0))
        asked, start = (
            lsp.InlayHintParams(lsp.TextDocumentIdentifier(URI), lines),
            time.perf_counter(),
        )
        self.client.text_document_did_change(change)
        diagnosed = await self.published.get()
        while any(h.label == "…" for h in await self.client.text_document_inlay_hint_async(asked)):
            pass
        times = diagnosed - start, time.perf_counter() - start
        await asyncio.sleep(0.15)  # Until the next keystroke.
        return times


def directly(text: str) -> tuple[float, float]:
    """The seconds of `parse`, and of `identify` on its result."""
    start = time.perf_counter()
    model = cd.parse(text)
    parsed = time.perf_counter()
    cd.identify(model)
    return parsed - start, time.perf_counter() - parsed


async def main() -> None:
    await (editor := Editor()).start()
    print("| Model | Shown | After an edit | Beside | Its time | Ratio |")
    print("|---|---|--:|---|--:|--:|")
    for title, equations in ("Arrows", False), ("Equations", True):
        runs = []
        for seed in range(EDITS):
            text = model_text(seed, equations=equations)
            broken = text.replace("query", "v1 -> (\nquery")
            runs.append((*await editor.edit(text), (await editor.edit(broken))[0], *directly(text)))
        clean, verdicts, faulty, parse, identify = map(
            statistics.median, zip(*runs[5:], strict=True)
        )
        for shown, own, name, other in (
            ("Diagnostics", clean, "`parse`", parse),
            ("Diagnostics, with a syntax error near the end", faulty, "`parse`", parse),
            ("Verdicts", verdicts, "`parse` and `identify`", parse + identify),
            ("Verdicts, from the diagnostics on", verdicts - clean, "`identify`", identify),
        ):
            times = f"{1000 * own:.1f} ms | {name} | {1000 * other:.1f} ms"
            print(f"| {title} | {shown} | {times} | {own / other:.2f} |", flush=True)
    await editor.client.shutdown_async(None)
    editor.client.exit(None)
    await editor.client.stop()


if __name__ == "__main__":
    asyncio.run(main())
