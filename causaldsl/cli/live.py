"""Commands that keep running while a model is written."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from causaldsl.cli.estimating import SourceFiles, estimates, files_by_source
from causaldsl.cli.inputs import STANDARD_STREAM, QueryText, read_model
from causaldsl.cli.reading import reads_tables
from causaldsl.data.options import ReadKeywords
from causaldsl.errors import CausalDslWarning, FileError, UsageError
from causaldsl.formats.registry import split_format


def lsp(
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,  # Some editors pass it.
) -> None:
    """Serve an editor by the Language Server Protocol, on standard input and output."""
    if find_spec("pygls") is None:
        raise UsageError("the language server needs pygls: install causaldsl[lsp]")
    from causaldsl.editor.server import server

    server.start_io()


@reads_tables
@estimates
def watch(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An .scm file or another tool's.")],
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="A table. Default: the model's own files."),
    ] = None,
    query: QueryText = None,
    source: SourceFiles = None,
    port: Annotated[int, typer.Option(help="Default: a free one.", show_default=False)] = 0,
    opens: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    *,
    estimating: dict[str, Any],
    reading: ReadKeywords,
) -> None:
    """Show the report in a browser, refreshed whenever a file is saved. Ctrl-C stops it."""
    import webbrowser

    from causaldsl.watch.following import LiveReport
    from causaldsl.watch.server import serve

    tables, path = files_by_source(data, source), Path(split_format(model)[1])
    files = [path, *map(Path, [data] if data else tables.values())]
    if Path(STANDARD_STREAM) in files:
        raise UsageError("watch follows files, and cannot read standard input")
    if not path.is_file():
        raise FileError(f"cannot watch {path}: there is no such file")

    def announce(address: str) -> None:
        print(f"Showing {path} at {address}", flush=True)
        if opens:
            webbrowser.open(address)

    warnings.simplefilter("ignore", CausalDslWarning)  # The page shows them.
    options = {"data": data or tables or None, "query": query or None, **estimating, **reading}
    serve(LiveReport(lambda: read_model(model), files, options), path.name, port, announce)


COMMANDS = (watch, lsp)
