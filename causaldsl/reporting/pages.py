"""Markdown pages whose `scm` blocks get a diagram and the answers written under them."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from markdown_it import MarkdownIt
from markdown_it.token import Token

from causaldsl.display import Level
from causaldsl.errors import CausalDslError, CausalDslWarning, Diagnostic, ModelError, Span
from causaldsl.identification.result import Identification
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query
from causaldsl.language.analysis import parse_model
from causaldsl.reporting.drawing.diagram import diagram
from causaldsl.reporting.figure_files import figure_prefix, stamped
from causaldsl.reporting.prose.identification import check_level

BEGIN = "<!-- causaldsl: begin (written by `causaldsl expand`, which replaces any edits) -->"
END = "<!-- causaldsl: end -->"
_MARKER = re.compile(r"\s*<!-- causaldsl: (begin|end)\b")
_LANGUAGE = re.compile(r"\s*\{?\s*\.?(?:scm|causaldsl)(?![^\s,}])", re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MARGIN = re.compile(r"[ \t>]*")

_Identify: TypeAlias = Callable[[Model, Query], Identification]


@dataclass(frozen=True)
class _ModelBlock:
    """A model, whose `text` has the page's columns and starts after line `opening`.

    Lines `start` to `stop` (from 0, without `stop`) hold what was written for it, if anything.
    """

    opening: int
    text: str
    start: int
    stop: int


class _Page:
    """A Markdown file, read as CommonMark does: a fence within a fence or a comment is no block."""

    def __init__(self, text: str, name: str) -> None:
        self._name, self._lines = name, _LINE.findall(text)
        self.blocks: list[_ModelBlock] = []
        begun = None
        for token in MarkdownIt().disable("inline").parse(text.removeprefix("\ufeff")):
            is_model = token.type == "fence" and _LANGUAGE.match(token.info)
            marker = token.type == "html_block" and _MARKER.match(token.content)
            if not token.map or not (is_model or marker):
                continue
            line = token.map[0]
            if begun is not None and not (marker and marker[1] == "end"):
                break
            if not marker:
                self.blocks.append(self._block(token, *token.map))
            elif marker[1] == "begin":
                begun = line
            else:
                self._close(begun, line)
                begun = None
        if begun is not None:
            raise self._error(begun, "this stretch has no end", f"close it with {END}")

    def filled(self, expansions: Sequence[str]) -> str:
        """The page with one expansion for each block, in the margin and line ending around it."""
        lines = list(self._lines)
        for block, text in reversed(list(zip(self.blocks, expansions, strict=True))):
            last = lines[block.stop - 1]
            margin = _margin(last)
            ending = _ending(last) or _ending(lines[block.opening - 1])
            new = [BEGIN, "", *text.strip("\n").split("\n"), "", END]
            is_first = block.start == block.stop
            if is_first:
                new.insert(0, "")
            new = [margin + line if line else margin.rstrip() for line in new]
            # A last line without an ending gets one if it stays, and hands that lack on.
            opening = ending if is_first and not _ending(last) else ""
            closing = _ending(last) if is_first else last.partition("-->")[2]
            lines[block.start : block.stop] = [opening + ending.join(new) + closing]
        return "".join(lines)

    def fault(self, line: int, message: str, hint: str | None = None) -> Diagnostic:
        """An error about a whole line, counted from 0."""
        text = self._lines[line].rstrip()
        return Diagnostic(message, self._name, Span(line + 1, 1, len(text) + 1), text, hint)

    def _block(self, fence: Token, first: int, stop: int) -> _ModelBlock:
        inside = _LINE.findall(fence.content)
        if stop - first != len(inside) + 2:
            raise self._error(first, "this block is not closed", f"end it with {fence.markup}")
        pairs = zip(inside, self._lines[first + 1 : stop - 1], strict=True)
        text = "".join(line.rjust(len(whole.rstrip("\r\n")) + 1) for line, whole in pairs)
        return _ModelBlock(first + 1, text, stop, stop)

    def _close(self, begun: int | None, line: int) -> None:
        if begun is None:
            raise self._error(line, "this stretch has no beginning", "delete what is left of it")
        if not self.blocks or self.blocks[-1].start < self.blocks[-1].stop:
            raise self._error(begun, "this stretch has no scm block of its own", "delete it")
        self.blocks[-1] = replace(self.blocks[-1], start=begun, stop=line + 1)

    def _error(self, line: int, message: str, hint: str) -> ModelError:
        return ModelError([self.fault(line, message, hint)])


def expand(
    text: str, name: str, stem: str, level: str, identify: _Identify
) -> tuple[str, dict[str, str]]:
    """The page with each model's diagram and answers under it, and the diagrams by file name.

    `name` stands for the page in messages, and the diagrams' names start with `stem`.
    `identify` answers a query.
    """
    detail = check_level(level)
    page = _Page(text, name)
    expansions: list[str] = []
    figures: dict[str, str] = {}
    errors: list[Diagnostic] = []
    for place, block in enumerate(page.blocks, 1):
        file = f"{figure_prefix(stem)}scm{place}.svg"
        try:
            svg, answers = _expansion(block, name, detail, identify)
            figures[file] = stamped(file, svg)
            expansions.append("\n".join([f"![Causal diagram]({file})\n", *answers]))
        except ModelError as error:
            errors += error.diagnostics
        except CausalDslError as error:
            errors.append(page.fault(block.opening - 1, str(error)))
    if errors:
        raise ModelError(errors)
    return page.filled(expansions), figures


def _expansion(
    block: _ModelBlock, name: str, level: Level, identify: _Identify
) -> tuple[str, list[str]]:
    # The blank lines give every message the page's own line numbers.
    model = parse_model("\n" * block.opening + block.text, name)
    for warning in model.warnings:
        warnings.warn(str(warning), CausalDslWarning, stacklevel=3)
    answers = [identify(model, query).render("markdown", level) for query in model.queries]
    return diagram(model).svg, answers


def _margin(line: str) -> str:
    return match[0] if (match := _MARGIN.match(line)) else ""


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]
