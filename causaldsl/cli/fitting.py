"""The commands that hold a model against data."""

from typing import Annotated

import typer

import causaldsl
from causaldsl.cli.inputs import (
    DataFile,
    ModelFile,
    Strict,
    read_model,
    table_argument,
    unchecked,
)
from causaldsl.cli.output import Format, Output, OutputFile
from causaldsl.cli.reading import reads_tables
from causaldsl.data.options import ReadKeywords
from causaldsl.independence.registry import TESTS

Rows = Annotated[int | None, typer.Option(help="A covariance matrix's sample size.")]


@reads_tables
def falsify(
    model: ModelFile,
    data: DataFile,
    alpha: Annotated[float, typer.Option(help="The chance of rejecting a true model.")] = 0.05,
    test: Annotated[
        str | None, typer.Option(help=f"{', '.join(TESTS)}. Default: by kinds.")
    ] = None,
    rows: Rows = None,
    limit: Annotated[int | None, typer.Option(help="List at most this many of each sort.")] = None,
    seed: Annotated[int, typer.Option(help="For the kernel tests.")] = 0,
    strict: Strict = False,
    style: Format = None,
    output: OutputFile = None,
    *,
    reading: ReadKeywords,
) -> None:
    """Test what the model implies against data. Formats: text, json."""
    destination, table = Output(output, style, ["text"], [model, data]), table_argument(model, data)
    result = causaldsl.falsify(
        read_model(model),
        table,
        alpha=alpha,
        test=unchecked(test),
        rows=rows,
        limit=limit,
        seed=seed,
        **reading,
    )
    destination.show(result)
    if strict and result.rejected:
        raise typer.Exit(1)


@reads_tables
def fit(
    model: ModelFile,
    data: DataFile,
    rows: Rows = None,
    linear: Annotated[
        bool, typer.Option("--linear", help="Read all undeclared columns as continuous.")
    ] = False,
    missing: Annotated[
        str, typer.Option(help="fiml: use every value. drop: use only complete rows.")
    ] = "fiml",
    robust: Annotated[
        bool, typer.Option("--robust", help="Errors and a χ² for noise that is not normal (MLR).")
    ] = False,
    modifications: Annotated[
        bool, typer.Option("--modifications", help="List modification indices.")
    ] = False,
    level: Annotated[float, typer.Option(help="The confidence level.")] = 0.95,
    formulas: Annotated[
        bool, typer.Option("--formulas", help="Search for a formula for each unknown mechanism.")
    ] = False,
    operators: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Those that a formula may use, as in '*,/,exp'."),
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(help="End that search after so many seconds.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For that search.")] = 0,
    threads: Annotated[int | None, typer.Option(help="Default: all cores.")] = None,
    style: Format = None,
    output: OutputFile = None,
    *,
    reading: ReadKeywords,
) -> None:
    """Put numbers in the model's equations and tables. Formats: scm, json."""
    destination, table = (
        Output(output, style, ["scm", "text"], [model, data]),
        table_argument(model, data),
    )
    result = causaldsl.fit(
        read_model(model),
        table,
        rows=rows,
        linear=linear,
        missing=unchecked(missing),
        robust=robust,
        modifications=modifications,
        level=level,
        formulas=formulas,
        operators=operators,
        time_limit=time_limit,
        seed=seed,
        threads=threads,
        **reading,
    )
    destination.show(result)
