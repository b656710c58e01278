"""The commands, and how their warnings and errors are shown."""

import sys
import warnings
from io import TextIOWrapper
from typing import Annotated

import typer

import causaldsl
from causaldsl.cli import (
    adjustment,
    discovery,
    drawing,
    estimation,
    fitting,
    graphs,
    identification,
    independence,
    live,
    models,
    report,
    simulation,
    warmup,
)
from causaldsl.errors import CausalDslError, CausalDslWarning, ModelError
from causaldsl.files import one_run
from causaldsl.limits import ENVIRONMENT_VARIABLE, current_limits

app = typer.Typer(
    add_completion=False,
    epilog=f"To change caps on size and work, set {ENVIRONMENT_VARIABLE}=NAME=NUMBER,…",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    models.check,
    models.convert,
    identification.identify,
    identification.verify,
    *graphs.COMMANDS,
    adjustment.adjust,
    discovery.discover,
    *simulation.COMMANDS,
    fitting.falsify,
    fitting.fit,
    estimation.estimate,
    drawing.draw,
    *report.COMMANDS,
    *live.COMMANDS,
    warmup.warmup,
):
    app.command()(command)
app.command("test")(independence.independence)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"causaldsl {causaldsl.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A compiler for causal models: checked identification and fast causal discovery."""
    current_limits()  # A misspelt cap is reported even by a command that reads none.
    context.with_resource(one_run())


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    located = ": warning: " in str(message)
    print(message if located else f"warning: {message}", file=sys.stderr)


def run() -> None:
    """Run a command. Bad input ends in a message and status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.simplefilter("default", CausalDslWarning)
    warnings.showwarning = _show_warning
    try:
        app(prog_name="causaldsl")
    except CausalDslError as error:
        print(error if isinstance(error, ModelError) else f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("error: there is not enough memory; use fewer rows or columns", file=sys.stderr)
        sys.exit(2)
