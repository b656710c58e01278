"""The command that compiles the kernels ahead of time."""

import sys
from typing import Annotated

import typer

import causaldsl
from causaldsl.cli.output import Format, Output
from causaldsl.reporting.writers.json import as_json


def warmup(
    methods: Annotated[
        list[str] | None,
        typer.Argument(metavar="[METHOD]...", help="Discovery methods, or formulas. Default: all."),
    ] = None,
    processes: Annotated[int | None, typer.Option(help="Default: one for each core.")] = None,
    style: Format = None,
) -> None:
    """Compile the numerical kernels now, so that no later run waits. Formats: text, json."""
    destination = Output(None, style, ["text"], [])
    folder = causaldsl.warmup(
        *methods or (), processes=processes, progress=lambda line: print(line, file=sys.stderr)
    )
    text = f"the kernels are compiled, and kept in {folder}\n"
    destination.write(as_json({"folder": str(folder)}) if destination.style == "json" else text)
