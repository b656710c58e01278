"""Commands that derive estimands and check derivations."""

from typing import Annotated

import typer

import causaldsl
from causaldsl.cli.inputs import (
    STANDARD_STREAM,
    ModelFile,
    QueryText,
    Strict,
    read_model,
    standard_input,
)
from causaldsl.cli.output import Format, Output, OutputFile
from causaldsl.errors import UsageError


def identify(
    model: ModelFile,
    query: QueryText = None,
    style: Format = None,
    output: OutputFile = None,
    strict: Strict = False,
) -> None:
    """Derive each query's estimand with a checked proof. Formats: text, latex, json."""
    destination = Output(output, style, ["text", "latex"], [model])
    loaded = read_model(model)
    if not (query or loaded.queries):
        raise UsageError("the model has no query; add one, or give -q 'P(y | do(x))'")
    results = [causaldsl.identify(loaded, each) for each in query or loaded.queries]
    destination.show_each(results)
    if strict and not all(result.identified for result in results):
        raise typer.Exit(1)


def verify(
    model: ModelFile,
    result: Annotated[
        str, typer.Argument(metavar="RESULT.json", help="Saved output of identify, or -.")
    ],
    style: Format = None,
    output: OutputFile = None,
) -> None:
    """Replay saved derivations against a model. Formats: text, json."""
    destination = Output(output, style, ["text"], [model, result])
    if model == result == STANDARD_STREAM:
        raise UsageError("only one of the model and the result can come from standard input")
    saved = standard_input().read() if result == STANDARD_STREAM else result
    destination.show(causaldsl.verify(read_model(model), saved))
