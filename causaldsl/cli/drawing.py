"""The `draw` command."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import causaldsl
from causaldsl.cli.graphs import read_both
from causaldsl.cli.inputs import STANDARD_STREAM, ModelFile, names_in, read_model, unchecked
from causaldsl.cli.output import Format, Output, OutputFile
from causaldsl.errors import FileError, UsageError
from causaldsl.ir.model import Model

if TYPE_CHECKING:
    from causaldsl.api.drawing import Highlight

_FORMATS = ("svg", "png", "pdf", "tikz")


def _names(*flags: str, help: str) -> Any:
    return typer.Option(*flags, metavar="NAMES", help=help)


def _file(help: str) -> Any:
    return typer.Option(metavar="FILE", help=help)


def draw(
    model: ModelFile,
    query: Annotated[
        str | None, typer.Option("-q", "--query", help="Pick out its treatment and outcome.")
    ] = None,
    adjust: Annotated[
        list[str] | None, _names("--adjust", help="Box this set, and show any path that spoils it.")
    ] = None,
    x: Annotated[list[str] | None, _names("-x", help="Show an open path from these…")] = None,
    y: Annotated[list[str] | None, _names("-y", help="…to these…")] = None,
    given: Annotated[list[str] | None, _names("-g", "--given", help="…given these.")] = None,
    hedge: Annotated[bool, typer.Option("--hedge", help="Show the query's hedge.")] = False,
    step: Annotated[
        int | None, typer.Option(help="Show the cut graph of the nth use of a rule, from 1.")
    ] = None,
    truth: Annotated[str | None, _file("Overlay this graph, as compare sees the two.")] = None,
    coefficients: Annotated[
        bool, typer.Option("--coefficients", help="Write the linear equations' weights on edges.")
    ] = False,
    weights: Annotated[str | None, _file("JSON rows of [from, to, weight].")] = None,
    stability: Annotated[str | None, _file("JSON rows of [from, to, share].")] = None,
    loops: Annotated[
        bool, typer.Option("--loops", help="Show a process's feedback loops, and not its steps.")
    ] = False,
    direction: Annotated[str, typer.Option(help="Where causes lead: right or down.")] = "right",
    key: Annotated[bool, typer.Option(help="Explain what is picked out.")] = True,
    title: Annotated[str | None, typer.Option(help="What a screen reader says.")] = None,
    style: Format = None,
    output: OutputFile = None,
) -> None:
    """Draw the graph. Formats: svg, png, pdf, tikz, json."""
    destination = _destination(output, style, [model, truth, weights, stability])
    separation = bool(x or y or given)
    _at_most_one(
        {"--adjust": adjust, "-x": separation, "--hedge": hedge, "--step": step is not None}
    )
    _at_most_one({"--coefficients": coefficients, "--weights": weights})
    loaded, other = read_both(model, truth) if truth else (read_model(model), None)
    highlight: Highlight | None = None
    if separation:
        highlight = causaldsl.separated(loaded, *(names_in(loaded, v) for v in (x, y, given)))
    elif adjust:
        highlight = _adjustment(loaded, query, names_in(loaded, adjust))
    elif hedge or step is not None:
        highlight = _from_identification(loaded, query, step)
    drawing = causaldsl.draw(
        loaded,
        query=query,
        highlight=highlight,
        truth=other,
        weights=coefficients or _rows(weights, "weights"),
        stability=_rows(stability, "stability"),
        loops=loops,
        direction=unchecked(direction),
        key=key,
        title=title,
    )
    data = drawing.to_bytes(unchecked(destination.style))
    with destination.stream() as file:
        file.write(data)


def _destination(output: str | None, style: str | None, inputs: list[str | None]) -> Output:
    from causaldsl.reporting.drawing.result import format_of

    to_file = output not in (None, STANDARD_STREAM)
    if style is None and to_file and Path(str(output)).suffix:
        style = format_of(str(output))
    style = "tikz" if style == "latex" else style
    destination = Output(output, style, _FORMATS, inputs)
    if destination.style in ("png", "pdf") and not to_file and sys.stdout.isatty():
        raise UsageError(f"a terminal cannot show {destination.style}; give -o FILE")
    return destination


def _at_most_one(options: dict[str, object]) -> None:
    if len(chosen := [name for name, value in options.items() if value]) > 1:
        raise UsageError(f"{' and '.join(chosen)} cannot be shown in one drawing")


def _adjustment(model: Model, query: str | None, names: frozenset[str]) -> "Highlight":
    from causaldsl.api.arguments import effect_of
    from causaldsl.api.models import as_query

    if query is None and not model.queries:
        return names
    if (effect := effect_of(model, as_query(model, query))) is None:
        raise UsageError("--adjust needs a query for a total effect, such as 'P(y | do(x))'")
    return causaldsl.is_adjustment_set(model, *effect, names)


def _from_identification(model: Model, query: str | None, step: int | None) -> "Highlight":
    result = causaldsl.identify(model, query)
    if step is None:
        if result.hedge is None:
            raise UsageError(f"{result.text} has no hedge to show: it is {result.status}")
        return result
    if result.proof is None:
        raise UsageError(f"{result.text} has no derivation: it is {result.status}")
    lines = (*result.proof.lemmas, result.proof.main)
    steps = [each for line in lines for each in line.steps if each.separation]
    if not 1 <= step <= len(steps):
        raise UsageError(f"there is no step {step}: {len(steps)} of the steps use a rule")
    return steps[step - 1]


def _rows(file: str | None, name: str) -> Any:
    """A JSON list, alone or under its name in a result."""
    if file is None:
        return None
    try:
        data = json.loads(Path(file).read_bytes())
    except OSError as error:
        raise FileError(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise FileError(f"{file} is not JSON: {error}") from None
    rows = data.get(name) if isinstance(data, dict) else data
    if not isinstance(rows, list):
        raise UsageError(f"{file} has no {name}: expected rows of [from, to, number]")
    return rows
