"""The command that learns a graph from data."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from os.path import realpath
from typing import Annotated, Any, Optional

import typer

import causaldsl
from causaldsl.cli.inputs import STANDARD_STREAM, read_model, standard_input, unchecked
from causaldsl.cli.main import INTERRUPTED
from causaldsl.cli.output import Format, Output, OutputFile
from causaldsl.cli.reading import reads_tables
from causaldsl.data.options import ReadKeywords
from causaldsl.discovery.registry import BOOTSTRAP_OPTIONS, METHOD_OPTIONS, METHODS, Option
from causaldsl.errors import UsageError
from causaldsl.formats.registry import split_format

_SHORT_FLAGS = {"query": ["-q"]}
_METHODS_HELP = "; ".join(f"{name} ({method.summary})" for name, method in METHODS.items())


def _method_help(name: str) -> str:
    """What an option means, and which methods take it with which default."""
    takers: dict[str, dict[object, list[str]]] = defaultdict(lambda: defaultdict(list))
    for method, entry in METHODS.items():
        if option := entry.options.get(name):
            takers[option.help][option.default].append(method)
    sentences = []
    for meaning, by_default in takers.items():
        groups = (", ".join(methods) + _default(value) for value, methods in by_default.items())
        sentences.append(f"{meaning} For {'; '.join(groups)}.")
    return " ".join(sentences)


def _default(value: object) -> str:
    if value is None or value is False:
        return ""
    return f" (default {'on' if value is True else value})"


def _parameter(option: Option, help_text: str) -> inspect.Parameter:
    """The command's parameter for an option. It is None unless the user gives it."""
    flag = "--" + option.name.replace("_", "-")
    if option.type is bool and option.default is not False:
        flag += f"/--no-{flag[2:]}"
    flags = [*_SHORT_FLAGS.get(option.name, ()), flag]
    info = typer.Option(*flags, help=help_text, metavar=option.metavar)
    annotation: Any = Annotated[Optional[option.type], info]  # noqa: UP045
    return inspect.Parameter(
        option.name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=annotation
    )


def _with_registered_options(command: Callable[..., None]) -> Callable[..., None]:
    """Declare the registry's options, which the command receives as `**options`."""
    added = []
    for name in METHOD_OPTIONS:
        option = next(each.options[name] for each in METHODS.values() if name in each.options)
        added.append(_parameter(option, _method_help(name)))
    for option in BOOTSTRAP_OPTIONS.values():
        default = "" if option.default is None else f" Default: {option.default}."
        added.append(_parameter(option, option.help + default))
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    place = list(signature.parameters).index("time_limit")
    parameters = [*own[:place], *added, *own[place:]]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


def _targets(given: list[str]) -> dict[str, list[str]]:
    """`ko=a,b` as a mapping. `control=` sets nothing."""
    targets = defaultdict[str, list[str]](list)
    for each in given:
        experiment, equals, names = each.rpartition("=")
        if not equals:
            raise UsageError(f"--targets takes EXPERIMENT=VARIABLE, as in knockout=x; not {each!r}")
        targets[experiment.strip()] += filter(None, map(str.strip, names.split(",")))
    return targets


@reads_tables
@_with_registered_options
def discover(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA",
            help="A table, - for standard input, or a model (FILE, FORMAT:FILE) as an oracle.",
        ),
    ],
    method: Annotated[
        str | None, typer.Option(help=f"Default: chosen for the data. {_METHODS_HELP}.")
    ] = None,
    latents: Annotated[
        bool, typer.Option("--latents", help="Hidden common causes may exist.")
    ] = False,
    cycles: Annotated[bool, typer.Option("--cycles", help="Feedback loops may exist.")] = False,
    lags: Annotated[
        str | None,
        typer.Option(metavar="N|auto", help="For series: the most steps that an effect may take."),
    ] = None,
    environment: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="The column that names each row's experiment; repeated, columns of 0 and 1.",
        ),
    ] = None,
    targets: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EXPERIMENT=A,B", help="What an experiment set, if known. Repeat for more."
        ),
    ] = None,
    knowledge: Annotated[str | None, typer.Option(help="A model file of what is known.")] = None,
    time_limit: Annotated[float | None, typer.Option(help="Stop after so many seconds.")] = None,
    rows: Annotated[int | None, typer.Option(help="A covariance matrix's sample size.")] = None,
    explain: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Show the test with the largest p-value of a variable and each other; repeated, "
            "of those named.",
        ),
    ] = None,
    explain_edges: Annotated[
        bool, typer.Option("--explain-edges", help="Show that test for each edge.")
    ] = False,
    seed: Annotated[int, typer.Option(help="For methods that draw at random.")] = 0,
    threads: Annotated[int | None, typer.Option(help="Default: all cores.")] = None,
    style: Format = None,
    output: OutputFile = None,
    *,
    reading: ReadKeywords,
    **options: Any,
) -> None:
    """Learn a graph from a table. Formats: scm, json, and html for a report."""
    checkpoint = options["checkpoint"]
    pattern = None if options["orient"] == "pc" else options["orient"]
    destination = Output(
        output, style, ["scm", "text", "html"], [data, knowledge, pattern, checkpoint]
    )
    if checkpoint and output and realpath(checkpoint) == realpath(output):
        raise UsageError("the checkpoint and the output must be two files")
    if explain and explain_edges:
        raise UsageError("give --explain or --explain-edges, not both")
    model_format, _ = split_format(data)
    inputs = {"the data": data, "the knowledge": knowledge, "the graph to orient": pattern}
    piped = [what for what, at in inputs.items() if split_format(at or "")[1] == STANDARD_STREAM]
    if len(piped) > 1:
        raise UsageError(f"{piped[0]} and {piped[1]} cannot both come from standard input")
    options |= {"method": method, **reading}
    if pattern is not None:
        options["orient"] = read_model(pattern)
    table = standard_input() if data == STANDARD_STREAM else data
    found = causaldsl.discover(
        read_model(data) if model_format else table,
        latents=latents,
        cycles=cycles,
        lags=int(lags) if lags and lags.isdecimal() else unchecked(lags),
        environment=environment or None,
        targets=_targets(targets) if targets else None,
        evidence=bool(explain or explain_edges),
        knowledge=None if knowledge is None else read_model(knowledge),
        time_limit=time_limit,
        rows=rows,
        seed=seed,
        threads=threads,
        **options,
    )
    try:
        if explain or explain_edges:
            found = found.explained(*explain or ())
    finally:  # A misspelt name must not cost the search.
        is_page = destination.style == "html"
        destination.show(causaldsl.report(found, title="Causal discovery") if is_page else found)
    if found.cut == "interrupt":
        raise typer.Exit(INTERRUPTED)
