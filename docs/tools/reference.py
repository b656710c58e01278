"""Generates the reference from the code: `python docs/tools/reference.py` updates the pages.

A page asks for a part with `<!-- generated: NAME -->` and `<!-- end -->`. What stands between them
is kept in the repository, so that it can be read there, and is generated afresh for the site.
"""

import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

from typer.main import get_command

import causaldsl
from causaldsl.cli.app import app
from causaldsl.discovery.registry import METHODS, SCORES
from causaldsl.estimation.registry import ESTIMATORS, OPTIONS_WHEN_UNIDENTIFIED
from causaldsl.independence.registry import TESTS
from causaldsl.limits import Limits

DOCS = Path(__file__).resolve().parents[1]
REGION = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
CAPABILITIES = {
    "latents": "Hidden causes",
    "selection": "Selection",
    "categorical": "Categorical columns",
    "covariance": "Covariance matrix",
    "oracle": "Oracle",
    "missing_values": "Incomplete rows",
    "gpu": "GPU",
}


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """A Markdown table. True is "yes", and False and None are empty."""

    def line(cells: Iterable[object]) -> str:
        texts = ("yes" if cell is True else " ".join(str(cell or "").split()) for cell in cells)
        return "| " + " | ".join(text.replace("|", r"\|") for text in texts) + " |"

    titles = list(header)
    return "\n".join([line(titles), "|" + "---|" * len(titles), *map(line, rows)])


def code(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def escaped(text: str) -> str:
    """Plain text, such as a command's help, as Markdown."""
    return re.sub(r"[*\[\\]", r"\\\g<0>", text).replace("<", "&lt;")


def exports() -> dict[str, dict[str, Any]]:
    """Everything that causaldsl exports, by its sort and its name."""
    sorts: dict[str, dict[str, Any]] = {"Functions": {}, "Classes": {}, "Exceptions": {}}
    for name in causaldsl.__all__:
        value = getattr(causaldsl, name)
        if not inspect.isclass(value):
            sorts["Functions"][name] = value
        else:
            sorts["Exceptions" if issubclass(value, Exception) else "Classes"][name] = value
    return sorts


def summary(value: object) -> str:
    """The first paragraph of a docstring."""
    return " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split())


def api_index() -> Iterator[str]:
    yield (
        "`help(causaldsl.NAME)` has each one's parameters, attributes and examples, as does this "
        "page on\nthe site that `make docs` builds."
    )
    for sort, values in exports().items():
        yield f"## {sort}"
        yield table(["Name", "Summary"], ([f"`{name}`", summary(v)] for name, v in values.items()))


def signature(name: str, function: Any) -> str:
    """A call with its defaults. The docstring gives the types in words."""
    full = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in full.parameters.values() if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def docstring(value: object) -> Iterator[str]:
    """A docstring in NumPy's style, as Markdown."""
    text = re.sub(r"docs/(\S+\.md)", r"[\g<0>](../\1)", inspect.getdoc(value) or "")
    introduction, *sections = SECTION.split(text)
    yield introduction.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title == "Examples":
            yield re.sub(r"(?m)^>>> .*(?:\n.+)*", r"```pycon\n\g<0>\n```", body.strip())
        elif title in ("Parameters", "Attributes", "Returns", "Yields", "Raises"):
            entries = re.findall(r"(?m)^(\S.*)\n?((?:[ \t]+.*\n?|\n)*)", body)
            for term, meaning in entries:
                yield f"`{term}`\n:   " + textwrap.indent(textwrap.dedent(meaning), "    ").strip()
        else:
            yield body.strip()


def members(kind: type) -> Iterator[list[str]]:
    """The methods and properties that a class has from causaldsl's own code."""
    for name in (name for name in dir(kind) if not name.startswith("_")):
        owner = next(base for base in kind.__mro__ if name in vars(base))
        member = vars(owner)[name]
        if not owner.__module__.startswith("causaldsl"):
            continue
        if isinstance(member, property | cached_property):
            yield [f"`{name}`", summary(member)]
        elif inspect.isfunction(member) or isinstance(member, classmethod):
            yield [f"`{signature(name, getattr(kind, name))}`", summary(getattr(kind, name))]


def api() -> Iterator[str]:
    for sort, values in exports().items():
        yield f"## {sort}"
        yield ", ".join(f"[`{name}`](#{name})" for name in values)
        for name, value in values.items():
            # An id of its own keeps the class `Estimate` apart from the function `estimate`.
            yield f'### {name} {{: id="{name}" }}'
            if sort == "Functions":
                call = textwrap.fill(signature(name, value), 88, subsequent_indent="    ")
                yield f"```python\n{call}\n```"
            yield from docstring(value)
            if sort != "Functions" and (rows := list(members(value))):
                yield table(["Member", "Summary"], rows)


def commands() -> Iterator[str]:
    found = get_command(app).commands
    contexts = {
        name: each.make_context(name, [], resilient_parsing=True) for name, each in found.items()
    }
    records = {
        name: [
            record for each in command.params if (record := each.get_help_record(contexts[name]))
        ]
        for name, command in found.items()
    }
    # The options for reading a table are listed once, and linked to from each command.
    reading = set(records["test"]).intersection(
        *(records[n] for n in ("discover", "fit", "report"))
    )
    reading -= {*records["check"]}

    def options(rows: Iterable[tuple[str, str]]) -> str:
        cells = ([f"`{usage}`", escaped(meaning)] for usage, meaning in rows)
        return table(["Argument or option", "Meaning"], cells)

    for name, command in found.items():
        yield f"## {name}"
        arguments = " ".join(command.collect_usage_pieces(contexts[name]))
        yield f"`causaldsl {name} {re.sub('[{}]', '', arguments)}`"
        yield escaped(inspect.cleandoc(command.help))
        if reading <= set(records[name]):
            yield options(record for record in records[name] if record not in reading)
            yield "It also takes the [options for reading a table](#options-for-reading-a-table)."
        else:
            yield options(records[name])
    yield "## Options for reading a table"
    yield "[Tables](tables.md#options) says when each is needed."
    yield options(record for record in records["test"] if record in reading)


def methods() -> Iterator[str]:
    rows = (
        [
            f"[`{name}`](#{name.rstrip('+')})",
            code(method.gives),
            *(getattr(method, c) for c in CAPABILITIES),
        ]
        for name, method in METHODS.items()
    )
    yield table(["Method", "Gives", *CAPABILITIES.values()], rows)
    for name, method in METHODS.items():
        yield f"### {name}"
        description = f"{method.summary[0].upper()}{method.summary[1:]}."
        if limit := method.size_limit:
            most = getattr(Limits, limit)
            description += f" Up to {most:,} variables ([`{limit}`](limits.md#discovery))."
        yield description
        first = next(other for other, each in METHODS.items() if each.options == method.options)
        if first != name:
            yield f"It has the options of [`{first}`](#{first})."
            continue
        rows = (
            [
                f"`{key}`",
                "" if option.default is None else code([option.default]),
                option_help(option),
            ]
            for key, option in method.options.items()
        )
        yield table(["Option", "Default", "Meaning"], rows)


def option_help(option: Any) -> str:
    """An option's help, with a link in place of a list that has a section of its own."""
    if option.choices == tuple(TESTS):
        return "A [test of independence](#tests-of-independence); by default it suits the columns."
    if option.choices == tuple(SCORES):
        return "A [score](#scores); by default it suits the columns."
    return escaped(option.help)


def scores() -> Iterator[str]:
    rows = ([f"`{name}`", s.summary, f"{s.default_penalty:g}"] for name, s in SCORES.items())
    yield table(["Score", "Summary", "Default `penalty`"], rows)


def tests() -> Iterator[str]:
    rows = (
        [f"`{name}`", t.summary, t.columns, t.nonlinear, t.conditions, t.covariance, t.randomised]
        for name, t in TESTS.items()
    )
    titles = ["Columns", "Nonlinear", "Conditions", "Covariance matrix", "Uses `seed`"]
    yield table(["Test", "Summary", *titles], rows)


def estimators() -> Iterator[str]:
    rows = ([code(e.names), e.summary, code(sorted(e.options))] for e in ESTIMATORS)
    yield table(["`estimator`", "Method", "Options"], rows)
    yield "For a query that the graph does not identify, the result names one of these."
    rows = ([f"`{name}`", code(sorted(own))] for name, own in OPTIONS_WHEN_UNIDENTIFIED.items())
    yield table(["`estimator`", "Options"], rows)


def limits() -> Iterator[str]:
    """The fields of `Limits`, under the comments that group them in its source."""
    by_name = {field.name: field for field in fields(Limits)}
    groups = defaultdict(list)
    for comment, name in re.findall(r"(?m)^    (?:# (.*)|(\w+): int)", inspect.getsource(Limits)):
        if comment:
            rows = groups[comment]
            continue
        default, facts = by_name[name].default, by_name[name].metadata
        size = f"{default:,} {facts['unit']}"
        if facts["ceiling"] == default:
            size += "; cannot be raised"
        elif facts["ceiling"] < 2**53:
            size += f"; can be raised to {facts['ceiling']:,}"
        rows.append([f"`{name}`", facts["what"], size, facts["beyond"]])
    for title, rows in groups.items():
        yield f"## {title}"
        yield table(["Limit", "What", "At most", "Beyond that"], rows)


def filled(page: str, *, for_site: bool = False) -> str:
    """The page with its generated parts up to date. The whole API is on the site alone."""
    parts = {each.__name__: each for each in (commands, methods, scores, tests, estimators, limits)}
    parts["api"] = api if for_site else api_index
    return REGION.sub(lambda m: "\n\n".join([m[1].strip(), *parts[m[2]](), m[3]]), page)


if __name__ == "__main__":
    for path in (DOCS / "reference").glob("*.md"):
        if (text := filled(before := path.read_text("utf-8"))) != before:
            path.write_text(text, "utf-8")
            print(f"updated {path.relative_to(DOCS.parent)}")
