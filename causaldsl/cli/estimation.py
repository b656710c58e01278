"""The command that estimates queries from data."""

from typing import Annotated

import typer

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


def estimate(
    model: ModelFile,
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="A table, or -. Default: the model's own files."),
    ] = None,
    query: QueryText = None,
    source: Annotated[
        list[str] | None,
        typer.Option(metavar="SOURCE=FILE", help="The table for one source: its term or domain."),
    ] = None,
    estimator: Annotated[str | None, typer.Option(help="Default: the first that suits.")] = None,
    weights: Annotated[str | None, typer.Option(help="The column of sampling weights.")] = None,
    clusters: Annotated[str | None, typer.Option(help="The column that names clusters.")] = None,
    level: Annotated[float, typer.Option(help="The confidence level.")] = 0.95,
    folds: Annotated[int, typer.Option(help="Folds for cross-fitting.")] = 5,
    bootstrap: Annotated[int, typer.Option(help="Bootstrap draws.")] = 1000,
    seed: Annotated[int, typer.Option(help="The seed of folds and draws.")] = 0,
    threads: Annotated[int | None, typer.Option(help="Default: all cores.")] = None,
    style: Format = None,
    output: OutputFile = None,
    strict: Strict = False,
) -> None:
    """Estimate each query from data, with an interval. Formats: text, json."""
    from causaldsl.api.estimation import estimate_each
    from causaldsl.api.models import as_causal_model
    from causaldsl.estimation.estimate.contract import Settings
    from causaldsl.estimation.estimate.sources import file_of

    if model == data == STANDARD_STREAM:
        raise UsageError("only one of the model and the data can come from standard input")
    if data and source:
        raise UsageError("give either DATA or --source")
    files = _files_by_source(source or [])
    loaded = as_causal_model(read_model(model))
    named = [str(file_of(loaded, each)) for each in loaded.data if each.file]
    destination = Output(output, style, ["text"], [model, data, *files.values(), *named])
    if not (query or loaded.queries):
        raise UsageError("the model has no query; add one, or give -q 'E[y | do(x = 1)]'")
    tables = standard_input() if data == STANDARD_STREAM else data or files
    settings = Settings(estimator, None, None, folds, level, bootstrap, seed, threads)
    results = list(
        estimate_each(loaded, tables, query or loaded.queries, settings, weights, clusters)
    )
    destination.show_each(results)
    if strict and not all(result.has_point for result in results):
        raise typer.Exit(1)


def _files_by_source(options: list[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for option in options:
        key, _, file = (part.strip() for part in option.rpartition("="))
        if not (key and file) or key in files:
            raise UsageError(f"--source takes SOURCE=FILE, once for each source, not '{option}'")
        files[key] = file
    return files
