"""The arguments that commands share."""

import sys
from typing import Annotated, BinaryIO

import typer

from causaldsl.errors import FileError
from causaldsl.formats.registry import split_format
from causaldsl.ir.model import Model

STANDARD_STREAM = "-"

ModelFile = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="An .scm file or another tool's; - is standard input. FORMAT:FILE names its format.",
    ),
]
QueryText = Annotated[
    list[str] | None,
    typer.Option("-q", "--query", help="Query text or a query's name. Default: all in the file."),
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with status 1 on a negative answer.")]


def standard_input() -> BinaryIO:
    """The bytes on standard input."""
    if sys.stdin is None:
        raise FileError("cannot read standard input: it is closed")
    return sys.stdin.buffer


def read_model(argument: str, style: str | None = None) -> Model:
    """The model in a file or on standard input, which may follow a format and a colon."""
    from causaldsl.api.models import load, load_bytes

    prefix, file = split_format(argument)
    style = style or prefix
    if file != STANDARD_STREAM:
        return load(file, style)
    model = load_bytes(standard_input().read(), "<stdin>", style)
    for warning in model.warnings:
        print(warning, file=sys.stderr)
    return model


def names_in(model: Model, values: list[str] | None) -> frozenset[str]:
    """Each value is a name or, if no variable is called that, names with commas between."""
    parts = ([v] if v in model.graph else map(str.strip, v.split(",")) for v in values or ())
    return frozenset(name for names in parts for name in names if name)
