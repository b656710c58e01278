"""The calls into Graphviz. It sees numbered nodes, so a name can only ever be a label."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from causaldsl.reporting.drawing.geometry import Curve

_INCH = 72


def laid_out(statements: list[str], program: str) -> tuple[dict[int, complex], dict[int, Curve]]:
    """The centre of each node by its number, and the curve of each edge by its id."""
    graph = _graph(statements)
    with _quiet():
        graph.layout(program)
    centres = {int(node): _point(node.attr["pos"]) for node in graph.nodes()}
    routed = ((edge.attr["id"], edge.attr["pos"]) for edge in graph.edges())
    return centres, {int(i): tuple(map(_point, pos.split())) for i, pos in routed if pos}


def rendered(statements: list[str], style: str) -> bytes:
    """A graph in which everything has its place, as a file's contents."""
    with _quiet():
        return bytes(_graph(statements).draw(format=style, prog="nop2"))


def pair(point: complex) -> str:
    """A point as DOT and TikZ write it."""
    return f"{round(point.real, 2) + 0:g},{round(point.imag, 2) + 0:g}"


def sized(size: complex) -> str:
    """The attributes that give a node this size."""
    return f"width={size.real / _INCH:.4f} height={size.imag / _INCH:.4f}"


def quoted(lines: tuple[str, ...], *, flush_left: bool = False) -> str:
    """A label in which nothing is an escape, an entity or markup."""
    escapes = str.maketrans({"\\": "\\\\", "&": "&amp;", '"': "&quot;", "<": "&lt;"})
    ending = r"\l" if flush_left else r"\n"
    return '"' + "".join(line.translate(escapes) + ending for line in lines) + '"'


def _graph(statements: list[str]) -> Any:
    from pygraphviz import AGraph

    return AGraph(string="digraph {\n" + ";\n".join(statements) + "\n}")


def _point(text: str) -> complex:
    x, y = text.rstrip("!").split(",")
    return complex(float(x), float(y))


@contextmanager
def _quiet() -> Iterator[None]:
    """The bundled Fontconfig complains of newer systems' settings, on the process's own stream."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
