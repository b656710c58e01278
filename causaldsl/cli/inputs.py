"""The arguments that commands share."""

import sys
from typing import Annotated

import typer

from causaldsl.ir.model import Model

STANDARD_STREAM = "-"

ModelFile = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model file, or - for standard input.")
]
QueryText = Annotated[
    list[str] | None,
    typer.Option("-q", "--query", help="Query text or a query's name. Default: all in the file."),
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with status 1 on a negative answer.")]


def read_model(file: str) -> Model:
    """The model in a file or on standard input."""
    from causaldsl.api.models import load, load_bytes

    if file != STANDARD_STREAM:
        return load(file)
    model = load_bytes(sys.stdin.buffer.read(), "<stdin>")
    for warning in model.warnings:
        print(warning, file=sys.stderr)
    return model
