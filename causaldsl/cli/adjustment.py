"""The command that finds and tests adjustment sets."""

from typing import Annotated

import typer

import causaldsl
from causaldsl.cli.inputs import ModelFile, QueryText, Strict, read_model
from causaldsl.cli.output import Format, Output, OutputFile
from causaldsl.errors import UsageError
from causaldsl.ir.model import Model

NameList = list[str] | None


def adjust(
    model: ModelFile,
    query: QueryText = None,
    which: Annotated[str, typer.Option(help="minimal, all or optimal.")] = "minimal",
    test: Annotated[NameList, typer.Option(help="Test this set: a,b or '' for none.")] = None,
    include: Annotated[NameList, typer.Option(help="Variables that every set has.")] = None,
    exclude: Annotated[NameList, typer.Option(help="Variables that no set has.")] = None,
    limit: Annotated[int, typer.Option(help="The most entries in each list.")] = 20,
    style: Format = None,
    output: OutputFile = None,
    strict: Strict = False,
) -> None:
    """List adjustment sets, front-door sets and instruments, or test a set. Formats: text, json."""
    from causaldsl.api.effects import effect_of
    from causaldsl.api.models import as_query

    destination = Output(output, style, ["text"], [model])
    if test is not None and (include or exclude):
        raise UsageError("--test takes the whole set, so --include and --exclude do not go with it")
    loaded = read_model(model)
    queries = [as_query(loaded, each) for each in query or loaded.queries or (None,)]
    bounds = {"include": _names(loaded, include), "exclude": _names(loaded, exclude)}
    results = [
        causaldsl.adjust(loaded, x, y, which, limit=limit, **bounds)
        if test is None
        else causaldsl.is_adjustment_set(loaded, x, y, _names(loaded, test))
        for x, y in dict.fromkeys(effect_of(loaded, each) for each in queries)
    ]
    destination.show_each(results)
    if strict and not all(results):
        raise typer.Exit(1)


def _names(model: Model, values: NameList) -> list[str]:
    """Each value is a name or, if no variable is called that, names with commas between."""
    parts = ([v] if v in model.graph else map(str.strip, v.split(",")) for v in values or ())
    return [name for names in parts for name in names if name]
