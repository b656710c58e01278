"""Text to syntax trees."""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

from lark import Lark, Token, Tree, UnexpectedInput
from platformdirs import user_cache_dir

from causaldsl.grammar import FOLDER
from causaldsl.language.layout import plain_layout
from causaldsl.language.syntax_errors import explain
from causaldsl.language.text import Text


def syntax_of(text: Text, start: Literal["model", "query_text"]) -> Tree[Token]:
    """The syntax tree, or a ModelError for the first place that cannot be read."""
    plain = plain_layout(text)
    try:
        return parser_of("scm", "model", "query_text").parse(plain, start=start)
    except UnexpectedInput as error:
        raise text.failure(*explain(text, plain, error)) from None


def parts(tree: Tree[Token]) -> list[Any]:
    """A tree's children, whose types the grammar fixes. An absent optional one is None."""
    return tree.children


@cache
def parser_of(language: str, *starts: str) -> Lark:
    """The LALR parser of one of the grammars, with its tables kept between runs."""
    rules = (FOLDER / f"{language}.lark").read_text(encoding="utf-8")
    return Lark(rules, parser="lalr", start=list(starts), cache=_cache_file(language))


def _cache_file(language: str) -> str | Literal[False]:
    """Where lark keeps its tables. It rebuilds a file that is stale, cut short or unwritable."""
    with suppress(OSError, RuntimeError):
        folder = Path(user_cache_dir("causaldsl"))
        # Without a home the path is relative, and the tables are a pickle: never trust that.
        if folder.is_absolute():
            folder.mkdir(parents=True, exist_ok=True)
            return str(folder / f"{language}.{sys.implementation.cache_tag}.lark-tables")
    return False
