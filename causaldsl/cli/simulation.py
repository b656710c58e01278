"""Commands that run a model's equations."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

import causaldsl
from causaldsl.cli.inputs import (
    ModelFile,
    QueryText,
    queries_asked,
    read_model,
    unchecked,
)
from causaldsl.cli.output import Format, Output, OutputFile
from causaldsl.errors import UsageError
from causaldsl.ir.formulas import Value
from causaldsl.ir.indices import series_of
from causaldsl.ir.model import Model
from causaldsl.options import whole_number

Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Do = Annotated[
    list[str] | None,
    typer.Option("--do", help="x=1, several with commas between, or an intervention's name."),
]


def simulate(
    model: ModelFile,
    rows: Annotated[int, typer.Option("-n", "--rows", help="How many rows to deliver.")] = 1_000,
    do: Do = None,
    seed: Seed = 0,
    domain: Annotated[str | None, typer.Option(help="Draw from this domain.")] = None,
    selection: Annotated[bool, typer.Option(help="Keep only the selected units.")] = True,
    latents: Annotated[
        bool, typer.Option("--latents", help="Add the latent and selection variables.")
    ] = False,
    random: Annotated[
        str | None,
        typer.Option(metavar="linear|table", help="Give a bare graph random equations first."),
    ] = None,
    start: Annotated[
        int | None, typer.Option(help="In a process, the step from which --do holds.")
    ] = None,
    units: Annotated[
        int | None, typer.Option(help="In a process, how many independent paths to run.")
    ] = None,
    style: Format = None,
    output: OutputFile = None,
) -> None:
    """Draw rows from a model. Formats: csv, parquet, json, scm for the model, svg for a plot."""
    from causaldsl.api.simulation import simulation
    from causaldsl.simulation.files import write_frames

    loaded = read_model(model)
    destination = Output(output, style, ["csv", "parquet", "scm", "svg"], [model])
    if random is not None:
        loaded = causaldsl.random_equations(loaded, unchecked(random), seed=seed)
    if destination.style == "scm":
        if random is None or do or domain:
            raise UsageError("scm is the model that --random makes, without --do or --domain")
        destination.show(loaded)
        return
    actions, rows = _settings(loaded, do), whole_number("-n", rows, 1)
    run = partial(simulation, loaded, seed=seed, domain=domain, units=units)
    run = partial(run, selection=selection, latents=latents)
    if destination.style == "svg":  # With the same noise, beside the process as it is.
        runs = {"as it is": run(None, start=None).frame(rows)} if do else {}
        runs[", ".join(do or ())] = run(actions, start=start).frame(rows)
        destination.write(causaldsl.plot(runs).svg)
        return
    frames = run(actions, start=start).frames(rows)
    with destination.stream() as file:
        write_frames(frames, destination.style, file)


def compute(
    model: ModelFile,
    query: QueryText = None,
    draws: Annotated[int, typer.Option(help="Units to draw where nothing is exact.")] = 1_000_000,
    seed: Seed = 0,
    horizon: Annotated[
        int | None,
        typer.Option(help="In a process, also give the outcomes up to so many steps on."),
    ] = None,
    style: Format = None,
    output: OutputFile = None,
) -> None:
    """Work out each query's value from a fully specified model. Formats: text, json, svg."""
    loaded = read_model(model)
    destination = Output(output, style, ["text", "svg"], [model])
    asked = queries_asked(loaded, query)
    if destination.style == "svg" and (horizon is None or len(asked) > 1):
        raise UsageError("svg plots one query over its --horizon; choose that query with -q")
    results = [causaldsl.compute(loaded, q, draws=draws, seed=seed, horizon=horizon) for q in asked]
    if destination.style == "svg":
        destination.write(causaldsl.plot(results[0]).svg)
    else:
        destination.show_each(results)


def counterfactual(
    model: ModelFile,
    unit: Annotated[list[str], typer.Option(help="The unit's values: x=1, y=2.5.")],
    do: Do,
    style: Format = None,
    output: OutputFile = None,
) -> None:
    """Say what one unit's variables would have been under an action. Formats: text, json."""
    loaded = read_model(model)
    destination = Output(output, style, ["text"], [model])
    values: dict[str, Value] = {}
    for setting in _settings(loaded, unit):
        if isinstance(setting, str) or setting.keys() & values.keys():
            raise UsageError("--unit takes one value for each variable, as in x=1, y=2.5")
        values |= setting
    destination.show(causaldsl.counterfactual(loaded, values, _settings(loaded, do)))


def _settings(model: Model, texts: list[str] | None) -> list[dict[str, Value] | str]:
    """Commas part settings, except in a text that is one setting as it stands."""
    names = {each.name for each in model.interventions}
    found: list[dict[str, Value] | str] = []
    for text in texts or ():
        parts = [text] if text in names or _setting(model, text) else text.split(",")
        for part in parts:
            name, equals, value = map(str.strip, part.partition("="))
            found.append(_setting(model, part) or ({name: value} if equals else name))
    return found


def _setting(model: Model, text: str) -> dict[str, Value] | None:
    for place in (i for i, sign in enumerate(text) if sign == "="):
        name, value = (side.strip().strip('"') for side in (text[:place], text[place + 1 :]))
        alike = [name] if name in model.graph else _times_of(model, name)
        if alike and value in model.levels_of(alike[0]):
            return {name: value}
        if alike:
            for number in (int, float):
                with suppress(ValueError):
                    return {name: number(value)}
    return None


def _times_of(model: Model, written: str) -> list[str]:
    """The variables of the series in `x`, `x[*]` or `x[5..9]`."""
    series = written.partition("[")[0]
    return [name for name in model.graph.nodes if model.time and series_of(name) == series]


COMMANDS = (simulate, compute, counterfactual)
