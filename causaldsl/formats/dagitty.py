"""dagitty's graph syntax (Textor et al. 2016)."""

import re
from typing import cast

from causaldsl.formats.attributes import edge_attributes, node_attributes, read_edge, read_node
from causaldsl.formats.braces import QUOTABLE, Statements, quoted
from causaldsl.formats.draft import Draft
from causaldsl.formats.losses import check_names
from causaldsl.formats.registry import COMMENTS
from causaldsl.graphs.graph import GraphKind, Link
from causaldsl.ir.model import Model
from causaldsl.language.names import shown
from causaldsl.language.parser import parts

_NAME = rf"(?!(?:graph|node)\Z|.*[\x00-\x1f\x7f]){QUOTABLE}"
_KINDS: dict[str, tuple[GraphKind, ...]] = {
    "dag": ("admg", "dag"),
    "pdag": ("cpdag", "pdag"),
    "mag": ("mag",),
    "pag": ("pag", "pmg"),
}
_ALIASES = {
    **dict.fromkeys(["e", "source"], "exposure"),
    **dict.fromkeys(["o", "target"], "outcome"),
    **dict.fromkeys(["l", "u"], "latent"),
    "s": "selected",
    "a": "adjusted",
}


def read(draft: Draft) -> None:
    """Read a graph. Without a header it is a `dag`."""
    if re.match(COMMENTS + r"\w[\w \t]*+\s*\{", draft.text.content):
        header, body = parts(draft.syntax("dot"))
        word = parts(header)[0]
        if word not in _KINDS:
            message = f"a dagitty graph is one of {', '.join(_KINDS)}, not {shown(str(word))}"
            raise draft.text.failure(word, message)
    else:
        word, body = "dag", draft.syntax("dot", "body")
    draft.kinds = _KINDS[word]
    found = Statements(draft, ("graph",))
    found.read(body, {})
    for name, (attributes, place) in found.nodes.items():
        named = {_ALIASES.get(key, key): value for key, value in attributes.items()}
        read_node(draft, name, _upside_down(named), place)
    for a, link, b, attributes in found.edges:
        read_edge(draft, (a, cast(Link, link.replace("@", "o")), b), attributes, link)


def write(model: Model, style: str) -> str:
    """The graph with its flags, positions and coefficients."""
    check_names(model.graph.nodes, _NAME, style)
    header = next(word for word, kinds in _KINDS.items() if model.graph.kind in kinds)
    nodes = node_attributes(model).items()
    lines = [quoted(name) + _flags(_upside_down(each)) for name, each in nodes]
    for (a, link, b), attributes in edge_attributes(model):
        lines.append(f"{quoted(a)} {link.replace('o', '@')} {quoted(b)}{_flags(attributes)}")
    return "\n".join([f"{header} {{", *lines, "}\n"])


def _upside_down(attributes: dict[str, str]) -> dict[str, str]:
    """dagitty's y grows downwards, and a model's upwards."""
    x, comma, y = attributes.get("pos", "").partition(",")
    y = y.strip().removeprefix("+")
    flipped = y[1:] if y.startswith("-") else f"-{y}"
    return attributes | {"pos": f"{x},{flipped}"} if comma else attributes


def _flags(attributes: dict[str, str]) -> str:
    flags = [
        "latent" if key == "observed" else key if value == "yes" else f'{key}="{value}"'
        for key, value in attributes.items()
        if key != "label"
    ]
    return f" [{','.join(flags)}]" if flags else ""
