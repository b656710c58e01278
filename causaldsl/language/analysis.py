"""A model's text, read as far as it can be: the model so far, its symbols and all its faults."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property

from lark import Token, Tree

from causaldsl.errors import Diagnostic, LimitError, ModelError, Span
from causaldsl.ir.model import Model
from causaldsl.ir.names import STATEMENT_WORDS
from causaldsl.language.compiler import check_size, compile_model
from causaldsl.language.formulas import is_name
from causaldsl.language.parser import MOST_UNREAD, model_syntax
from causaldsl.language.scope import SymbolTable
from causaldsl.language.symbols import Symbol, symbols_of
from causaldsl.language.text import START, WORD, ModelLimitError, Text, in_reading_order

_QUERY = re.compile(r"query[ \t]+(?=[\w(\"])")
# What a broken query may have swallowed: another line, an arrow, an equation or a declaration.
_HOLDS_MORE = re.compile(
    rf"""[\n;~≔→←↔]|->|<-|--|o-o|:=|\s(?:{"|".join(STATEMENT_WORDS)})\s+[\w"]"""
)
_BEARS_ON_ALL = re.compile(r"(?:time|graph|observed)\s+[^\s,<-]")


class Analysis:
    """What can be told from a model's text, whatever is wrong with it.

    Attributes
    ----------
    diagnostics
        The errors and warnings, in the order of the text. Those that may only follow from another
        are left out.
    errors
        The errors among them.
    model
        The model of the statements that have no error; None past a limit. With errors it is
        not the model that the writer means, so its answers may be wrong.
    is_whole
        Whether that model lacks nothing but faulty queries, so that its answers hold.
    symbols
        The names that the text defines, with their places.
    """

    def __init__(self, content: str, name: str) -> None:
        self._content, self._name, self._text = content, name, Text("", name)
        self._scope, self._read = SymbolTable(self._text), list[Tree[Token]]()
        self._last_errors: tuple[Diagnostic, ...] = ()
        self._kept, self._found = list[Tree[Token]](), dict[Diagnostic, None]()
        self._model: Model | None = None
        self._is_past_limit, self._is_whole = False, True
        self._lost_words, self._doubts_all = set[str](), False
        try:
            check_size(len(content), name)
            self._analyse()
        except LimitError as error:
            own = getattr(error, "diagnostics", [Diagnostic(str(error), name, START, "")])
            self._found |= dict.fromkeys(own)
            self._is_past_limit = True
        self.diagnostics = in_reading_order(self._found)
        self.errors = tuple(each for each in self.diagnostics if each.severity == "error")

    def __repr__(self) -> str:
        return f"<Analysis: {len(self.errors)} errors in {self._name}>"

    @cached_property
    def model(self) -> Model | None:
        """The model of the statements that have no error."""
        for _ in range(MOST_UNREAD):
            if self._model or self._is_past_limit or not self._kept:
                break
            self._drop(each.span for each in self._last_errors)
            try:
                self._compile()
            except LimitError:
                break
        return self._model

    @property
    def is_whole(self) -> bool:
        """Whether `model` lacks nothing but faulty queries."""
        return self.model is not None and self._is_whole

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        """The names that the text defines."""
        return symbols_of(self._scope, self._read)

    def checked(self) -> Model:
        """The model, or a ModelError with every error."""
        if self.errors:
            raise (ModelLimitError if self._is_past_limit else ModelError)(self.errors)
        assert self._model
        return self._model

    def _analyse(self) -> None:
        """An error that stops the compiler costs its statement, and the rest is compiled again."""
        self._text = Text(self._content, self._name)
        self._read, unread = model_syntax(self._text)
        self._found, self._kept = dict.fromkeys(self._text.diagnostics), self._read
        for written in unread:
            query = None if _HOLDS_MORE.search(written.strip(" \n;")) else _QUERY.match(written)
            self._lose(WORD.findall(written, query.end() if query else 0), is_query=bool(query))
            self._doubts_all |= bool(_BEARS_ON_ALL.match(written))
        for _ in range(MOST_UNREAD):
            self._scope = self._compile()
            text = self._scope.text
            self._found |= dict.fromkeys(d for d in text.diagnostics if not self._may_follow(d))
            if text.stopped_at is None:
                break
            self._drop([text.stopped_at])

    def _compile(self) -> SymbolTable:
        scope = SymbolTable(self._text.afresh())
        try:
            self._model = compile_model(scope, self._kept)
        except ModelLimitError:
            raise
        except ModelError as error:
            self._last_errors = error.diagnostics
        return scope

    def _drop(self, places: Iterable[Span]) -> None:
        """Leave out the statements in which these stand."""
        starts = [(span.line, span.column) for span in map(self._text.span, self._kept)]
        faulty = {max(bisect_right(starts, (at.line, at.column)) - 1, 0) for at in places}
        for statement in (self._kept[k] for k in faulty):
            children = (child for tree in statement.iter_subtrees() for child in tree.children)
            names = sorted(child.start_pos or 0 for child in children if is_name(child))
            words = (self._text.written(self._text.word_at(offset)) for offset in names)
            self._lose(words, is_query=statement.data == "query")
            self._doubts_all |= statement.data in ("time", "graph")
        self._kept = [each for k, each in enumerate(self._kept) if k not in faulty]

    def _lose(self, words: Iterable[str], *, is_query: bool) -> None:
        """Note the words of a statement that is left out. A query defines its name at most."""
        names = [word.strip('"') for word in words]
        self._lost_words.update(names[:1] if is_query else names)
        self._is_whole &= is_query

    def _may_follow(self, diagnostic: Diagnostic) -> bool:
        """Whether a statement that was left out may be all that is behind it."""
        marked = WORD.findall(self._text.written(diagnostic.span))
        marked += re.findall(r"'(.+?)'", diagnostic.message)
        is_empty = not self._kept and bool(self._found)
        return self._doubts_all or is_empty or any(w.strip('"') in self._lost_words for w in marked)


def parse_model(content: str, name: str) -> Model:
    """The checked model, or a ModelError with everything that is wrong."""
    check_size(len(content), name)
    return Analysis(content, name).checked()
