"""The options of every command that reads a table."""

import re
from typing import Annotated, Any

import typer

from causaldsl.cli.inputs import shared_options, unchecked
from causaldsl.data.options import ReadKeywords, tokens_of
from causaldsl.errors import UsageError

_KIND = re.compile(r"(.+?)\s*=\s*(\w+(?::.*)?)")


def _option(*flags: str, metavar: str, help: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help)


def _keywords(
    na: Annotated[
        list[str] | None,
        _option(
            metavar="[COLUMN=]TOKEN",
            help="A further mark of a missing value. COLUMN= alone keeps doubtful ones as values.",
        ),
    ] = None,
    zero: Annotated[
        list[str] | None,
        _option(metavar="[COLUMN=]TOKEN", help="What stands for 0, as a dash may."),
    ] = None,
    decimal: Annotated[str | None, _option(metavar=".|,", help="The decimal mark.")] = None,
    separator: Annotated[
        str | None, _option(metavar="SIGN", help="What parts the fields: a sign, tab or space.")
    ] = None,
    encoding: Annotated[
        str | None, _option(metavar="NAME", help="The table's encoding, such as cp1251.")
    ] = None,
    columns: Annotated[
        list[str] | None, _option(metavar="NAMES", help="Read only these columns.")
    ] = None,
    exclude: Annotated[
        list[str] | None, _option(metavar="NAMES", help="Leave these columns out.")
    ] = None,
    kinds: Annotated[
        list[str] | None,
        _option(
            "--kind",
            metavar="COLUMN=KIND",
            help="continuous, binary, discrete or ordinal; with levels, ordinal:low,mid,high.",
        ),
    ] = None,
    totals: Annotated[
        str | None, _option(metavar="drop|keep", help="What to do with rows that look like totals.")
    ] = None,
    time: Annotated[
        str | None, _option(metavar="COLUMN", help="The times or dates, in a row for each time.")
    ] = None,
    unit: Annotated[
        str | None, _option(metavar="COLUMN", help="Whose each such row is, if there are several.")
    ] = None,
) -> ReadKeywords:
    """The command line's options as the keywords of the public functions."""
    return ReadKeywords(
        na=tokens_of(na or ()),
        zero=tokens_of(zero or ()),
        decimal=unchecked(decimal),
        separator=separator,
        encoding=encoding,
        columns=columns or None,
        exclude=exclude or None,
        kinds=_kinds(kinds),
        totals=unchecked(totals),
        time=time,
        unit=unit,
    )


reads_tables = shared_options("reading", _keywords)
"""Gives a command the options, which it receives together as its keyword `reading`."""


def _kinds(values: list[str] | None) -> dict[str, str] | None:
    kinds: dict[str, str] = {}
    for value in values or ():
        # Either a name or a level may hold "=", so the kind's word shows where the name ends.
        if not (parts := _KIND.fullmatch(value)) or parts[1] in kinds:
            raise UsageError(f"--kind takes COLUMN=KIND, once for each column, not '{value}'")
        kinds[parts[1]] = parts[2]
    return kinds or None
