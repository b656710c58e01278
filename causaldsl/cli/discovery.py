"""Commands that learn a graph from data."""

from typing import Annotated

import typer

import causaldsl
from causaldsl.cli.inputs import STANDARD_STREAM, read_model, standard_input
from causaldsl.cli.output import Format, Output, OutputFile
from causaldsl.discovery.registry import METHODS, TESTS, Entry


def _choices(entries: dict[str, Entry]) -> str:
    return "; ".join(f"{name} ({entry.summary})" for name, entry in entries.items()) + "."


def discover(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A table, or - for standard input.")],
    method: Annotated[str, typer.Option(help=_choices(METHODS))] = "pc",
    knowledge: Annotated[str | None, typer.Option(help="A model file of what is known.")] = None,
    test: Annotated[str | None, typer.Option(help=_choices(TESTS))] = None,
    alpha: Annotated[float | None, typer.Option(help="The tests' level. Default: 0.01.")] = None,
    depth: Annotated[int | None, typer.Option(help="The largest conditioning set.")] = None,
    seed: Annotated[int, typer.Option(help="For methods that draw at random.")] = 0,
    threads: Annotated[int | None, typer.Option(help="Default: all cores.")] = None,
    style: Format = None,
    output: OutputFile = None,
) -> None:
    """Learn a graph from a table. Formats: scm, json."""
    destination = Output(output, style, ["scm", "text"], [data, knowledge])
    options = {"test": test, "alpha": alpha, "depth": depth}
    found = causaldsl.discover(
        standard_input() if data == STANDARD_STREAM else data,
        method,
        knowledge=None if knowledge is None else read_model(knowledge),
        seed=seed,
        threads=threads,
        **{name: value for name, value in options.items() if value is not None},
    )
    destination.show(found)
