"""`time t in 1..3` and `time t`: statements with indices, spelt out as statements without.

This pass rewrites syntax trees, so the readers of the other statements see only ordinary names such
as `a[2]` or `stock[t-1]`, each at the place where its index was written.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lark import Token, Tree

from causaldsl.ir.formulas import Recursion, run
from causaldsl.ir.functions import is_unknown_function
from causaldsl.ir.indices import Indexed, indexed, time_of
from causaldsl.ir.model import Model, Time
from causaldsl.ir.names import print_name, quote, read_name, shown
from causaldsl.language.formulas import Application, is_name, is_rule
from causaldsl.language.parser import INDEX_CLOSE, INDEX_OPEN, parts
from causaldsl.language.text import Syntax, Text

Statements = Mapping[str, list[Tree[Token]]]

_CHAINS = ("edges", "monotone", "forbid")
_DECLARATIONS = ("role", "kind", "domain", "tier")
_LISTS = (*_DECLARATIONS, "braces", "items", "option_set")
_POINT = re.compile(r"(\d+)|\w+([-+]\d+)?")


class _Point(NamedTuple):
    """One end of an index: a wave, or a number of steps after t."""

    time: int
    is_relative: bool


class _Word(NamedTuple):
    """A name with its index: one point, the two ends of a range, or none for `[*]`."""

    series: str
    points: tuple[_Point, ...]

    @classmethod
    def of(cls, syntax: object) -> "_Word | None":
        if not (isinstance(syntax, Token) and syntax.type == "NAME"):
            return None
        name, _, index = syntax.removesuffix(INDEX_CLOSE).partition(INDEX_OPEN)
        if not index:
            own = indexed(read_name(name))
            return own and cls(own.series, (_Point(own.time, own.is_relative),))
        ends = (_POINT.fullmatch(end) for end in "".join(index.split()).split(".."))
        points = (_Point(int(end[1] or end[2] or 0), not end[1]) for end in ends if end)
        return cls(read_name(name), tuple(points))

    @property
    def is_relative(self) -> bool:
        return any(point.is_relative for point in self.points)


def read_time(text: Text, statements: Statements) -> Time | None:
    """What `time`, `event` and `repeated` say."""
    marked = {"event": set[str](), "repeated": set[str]()}
    for keyword, *words in map(parts, statements["series"]):
        marked[keyword].update(
            each.series if (each := _Word.of(w)) else read_name(w) for w in words
        )
    for extra in statements["time"][1:]:
        text.error(extra, "a model has one 'time' statement")
    waves = None
    for _, written in map(parts, statements["time"][:1]):
        if written is not None:
            first, last = map(int, written.split(".."))
            text.check_limit("model_variables", last - first, written, "there are over {} waves")
            if last <= first:
                raise text.failure(written, "the last wave must come after the first")
            waves = range(first, last + 1)
    for statement in statements["series"] if waves is None else ():
        word = statement.children[0]
        text.error(statement, f"'{word}' is for a model with waves", "write time t in 1..3")
    events, repeated = map(frozenset, marked.values())
    return Time(waves, events, repeated) if statements["time"] else None


@dataclass
class Unrolling:
    """Spells out the statements of one text.

    Attributes:
        series: For each series, its variables so far, each with a word that names it.
    """

    text: Text
    time: Time
    series: dict[str, dict[str, Token]] = field(default_factory=dict)
    _starts: dict[str, Syntax] = field(default_factory=dict)
    _is_policy: bool = False

    @classmethod
    def of(cls, model: Model, text: Text) -> "Unrolling":
        """For a query about a finished model."""
        assert model.time is not None
        unrolling = cls(text, model.time)
        for own in filter(None, map(indexed, model.graph.nodes)):
            unrolling.series.setdefault(own.series, {})[own.name] = Token("NAME", quote(own.name))
        return unrolling

    def statements(self, statements: Statements) -> dict[str, list[Tree[Token]]]:
        """All of a model's. Declarations come last, when the times that they cover are known."""
        self._find_series(statements)
        if self.time.waves:
            statements = {**statements, "mechanism": self._without_starts(statements["mechanism"])}
        last = ("missing", "show", "data", "role", "kind", "domain", "tiers")
        spelt = {
            kind: [each for tree in statements[kind] for each in self._instances(tree)]
            for kind in statements
            if kind not in (*last, "time", "series")
        }
        spelt["mechanism"] = self._one_each(statements["mechanism"])
        for kind in last:
            spelt[kind] = [
                each for tree in statements.get(kind, ()) for each in self._instances(tree)
            ]
        for keyword, *words in map(parts, statements["series"]):
            if keyword == "event":
                binary = Token.new_borrow_pos("SCALE", "binary", keyword)
                names = [name for word in words for name in self._whole(word)]
                children: list[Any] = [binary, *names, None]  # It lists no levels.
                spelt["kind"].append(Tree("kind", children))
        return spelt

    def query(self, statement: Tree[Token]) -> Tree[Token]:
        """One query."""
        [spelt] = self._instances(statement)
        return spelt

    def _find_series(self, statements: Statements) -> None:
        """A series that only has numbered waves has just those. Any other has all."""
        for tree in (tree for own in statements.values() for tree in own):
            for token in _names(tree):
                word = _Word.of(token)
                if word is None and tree.data != "series":
                    continue
                word = word or _Word(read_name(token), ())
                self.series.setdefault(word.series, {})
                if not self.time.waves:
                    self._token(Indexed(word.series, 0, True), token)
                elif word.is_relative or not word.points:
                    for wave in self.time.waves:
                        self._token(Indexed(word.series, wave), token)
        for *words, indicator in map(parts, statements["missing"]):
            for word in words:
                if not _Word.of(indicator) and read_name(word) in self.series:
                    self.series.setdefault(read_name(indicator), {})

    def _without_starts(self, mechanisms: Iterable[Tree[Token]]) -> list[Tree[Token]]:
        """Take out `a[0] := 0`, the value that equations read before the first wave."""
        kept = []
        for tree in mechanisms:
            word, head = _Word.of(tree.children[0]), tree.children[0]
            if not (word and self._is_start(word)):
                kept.append(tree)
            elif any(Application.of(each) or _Word.of(each) for each in _parts(parts(tree)[2])):
                self.text.error(head, "a value before the first wave is a number or a level")
            else:
                self._starts[word.series] = parts(tree)[2]
        return kept

    def _is_start(self, word: _Word) -> bool:
        before = self.time.waves[0] - 1 if self.time.waves else 0
        return word.points == (_Point(before, False),)

    def _one_each(self, mechanisms: Sequence[Tree[Token]]) -> list[Tree[Token]]:
        """An equation for one wave takes the place of that for every wave."""
        heads = [_Word.of(tree.children[0]) for tree in mechanisms]
        own = {
            Indexed(head.series, wave).name
            for head in heads
            if head and head.points and not head.is_relative
            for wave in range(head.points[0].time, head.points[-1].time + 1)
        }
        spelt = []
        for tree, head in zip(mechanisms, heads, strict=True):
            is_general = head and (head.is_relative or not head.points)
            for t, target in self._targets(tree):
                if not (is_general and read_name(target) in own):
                    _, sign, right, rows = parts(tree)
                    formula = run(self._spelt(right, t, target))
                    spelt.append(Tree("mechanism", [target, sign, self._one(formula, right), rows]))
        return spelt

    def _targets(self, mechanism: Tree[Token]) -> Iterator[tuple[int | None, Token]]:
        """Each variable that a mechanism sets, with the time that t then stands for."""
        head = parts(mechanism)[0]
        if (word := _Word.of(head)) is None:
            yield None, self._plain(head)
        elif self.time.waves and len(word.points) == 1 and word.is_relative:
            for wave in self.time.waves:
                yield wave - word.points[0].time, self._token(Indexed(word.series, wave), head)
        elif len(word.points) == 1 and word.is_relative and not self._is_policy:
            yield -word.points[0].time, self._token(Indexed(word.series, 0, True), head)
        elif self._is_start(word) and not (self.time.waves or self._is_policy):
            yield None, self._token(Indexed(word.series, 0), head)
        else:
            for token in self._tokens(head, word, None if self.time.waves else 0):
                is_own_time = self.time.waves or len(word.points) != 1
                yield time_of(read_name(token)) if is_own_time else 0, token

    def _instances(self, tree: Tree[Token]) -> Iterator[Tree[Token]]:
        """The statement at each time for which it stands."""
        if tree.data == "mechanism":
            return
        if tree.data == "intervention":
            self._is_policy = True
            yield Tree(tree.data, [tree.children[0], *self._one_each(parts(tree)[1:])])
            self._is_policy = False
        elif tree.data == "missing":
            yield from self._missing(tree)
        elif tree.data == "show":
            yield from self._shown(tree)
        else:
            for t in self._times(tree):
                spelt = self._one(run(self._spelt(tree, t, None)), tree)
                if isinstance(spelt, Tree) and not (tree.data == "covariance" and _has_gap(spelt)):
                    yield spelt

    def _times(self, tree: Tree[Token]) -> Iterable[int | None]:
        """What t stands for. In a process an edge is moved, so that its latest end is at t."""
        words = filter(None, map(_Word.of, _names(tree)))
        steps = [point.time for word in words for point in word.points if point.is_relative]
        repeats = steps and tree.data in (*_CHAINS, "covariance")
        if not (waves := self.time.waves):
            return [-max(steps) if repeats else 0]
        return range(waves[0] - max(steps), waves[-1] - min(steps) + 1) if repeats else [None]

    def _missing(self, tree: Tree[Token]) -> Iterator[Tree[Token]]:
        """Each time of a series has the indicator of the same time."""
        *words, indicator = parts(tree)
        by = _Word.of(indicator)
        series = read_name(indicator) if by is None else by.series if by.is_relative else None
        for token in (token for word in words for token in self._whole(word)):
            own = indexed(read_name(token))
            if own and series in self.series:
                yield Tree("missing", [token, self._token(own._replace(series=series), indicator)])
            else:
                yield Tree("missing", [token, self._one(self._whole(indicator), indicator)])

    def _shown(self, tree: Tree[Token]) -> Iterator[Tree[Token]]:
        """The symbol of a series serves all its times."""
        word, label, *place = parts(tree)
        tokens = self._whole(word)
        if tokens[1:] and place[0] is not None and self.time.waves:
            self.text.error(word, "a place is that of one wave", f"name one, such as {tokens[0]}")
        for token in tokens:
            own, symbol = indexed(read_name(token)), label
            if own and label is not None and not indexed(read_name(label)):
                written = quote(own._replace(series=read_name(label)).name)
                symbol = Token.new_borrow_pos("NAME", written, label)
            yield Tree("show", [token, symbol, *place])

    def _spelt(
        self, syntax: Syntax, t: int | None, target: Token | None, within: str = ""
    ) -> Recursion[list[Syntax]]:
        """What stands in the place of some syntax: several items for a range, none before wave 1.

        `target` is the variable whose equation it is, and `within` the rule that holds it.
        """
        if isinstance(syntax, Token):
            return self._in_place_of(syntax, t, target, within)
        applied, children, lists = Application.of(syntax), [], []
        is_chain = syntax.data in _CHAINS
        rule = "droppable" if is_chain or syntax.data == "covariance" else str(syntax.data)
        if applied and (applied.head == "linear" or is_unknown_function(read_name(applied.head))):
            rule = "droppable"
        elif syntax.data in ("items", "braces") and within == "droppable":
            rule = within
        elif syntax.data == "items" and within == "data":
            rule = "role"
        elif applied and within in ("data", "role"):
            rule = "data"
        for place, child in enumerate(syntax.children):
            if child is None or _is_label(syntax, place):
                spelt = [child]
            else:
                spelt = yield self._spelt(child, t, target, rule)
            lists.append(spelt)
            if syntax.data in _LISTS:
                children += spelt
            elif len(spelt) != 1 and rule == "droppable":
                children.append(Tree("braces", spelt))
            elif not (syntax.data == "comparison" and within == "items"):
                children.append(self._one(spelt, child))
        if syntax.data == "comparison" and within == "items":  # a[*] = 1 stands for each wave.
            return [
                Tree("comparison", [left, lists[1][0], self._one(lists[2], syntax)])
                for left in lists[0]
            ]
        return [Tree(syntax.data, children)]

    def _in_place_of(
        self, token: Token, t: int | None, target: Token | None, within: str
    ) -> list[Syntax]:
        if token.type != "NAME":
            return [token]
        if within in _DECLARATIONS:
            return [*self._whole(token)]
        if (word := _Word.of(token)) is None:
            return [self._plain(token)]
        own = None if target is None else indexed(read_name(target))
        if own and not own.is_relative and self._is_start(word) and not self.time.waves:
            return [self._token(Indexed(word.series, 0), token)]
        spelt: list[Syntax] = [*self._tokens(token, word, t)]
        if spelt or within == "droppable" or not word.is_relative or t is None:
            return spelt
        if word.series in self._starts and t + word.points[0].time < (self.time.waves or [0])[0]:
            return [self._starts[word.series]]
        assert self.time.waves
        name, start = print_name(word.series), self.time.waves[0] - 1
        self.text.error(
            token,
            f"the equation of {shown(read_name(target or token))} reads {shown(word.series)} "
            "outside the waves",
            f"give it an equation of its own, or write {name}[{start}] := 0",
        )
        return [Token.new_borrow_pos("NUMBER", "0", token)]

    def _tokens(self, token: Token, word: _Word, t: int | None) -> list[Token]:
        """The variables that a word stands for, without those that t puts outside the waves."""
        waves, name = self.time.waves, print_name(word.series)
        if not waves:
            if not all(point.is_relative for point in word.points) or not word.points:
                hint = f"write {name}[t] or {name}[t-1]; only {name}[0] := … sets where it starts"
                raise self.text.failure(token, "a process without waves counts time from t", hint)
            first, last = (word.points[end].time + (t or 0) for end in (0, -1))
            self.text.check_limit("model_variables", -first, token, "this lag is over {}")
            if last > 0 or first > last:
                hint = f"the latest time is t, so go back from it: {name}[t-2..t]"
                raise self.text.failure(token, "this index reaches into the future", hint)
            return [
                self._token(Indexed(word.series, k, True), token) for k in range(first, last + 1)
            ]
        if not word.points:
            return self._whole(token)
        if word.is_relative and t is None:
            hint = f"name a wave, as in {name}[{waves[-1]}], or all of them with {name}[*]"
            raise self.text.failure(token, "t stands for no wave here", hint)
        first, last = (p.time + (t or 0) * p.is_relative for p in (word.points[0], word.points[-1]))
        if not (word.is_relative or waves[0] <= first <= last <= waves[-1]):
            raise self.text.failure(token, f"the waves run from {waves[0]} to {waves[-1]}")
        inside = range(max(first, waves[0]), min(last, waves[-1]) + 1)
        return [self._token(Indexed(word.series, wave), token) for wave in inside]

    def _whole(self, token: Token) -> list[Token]:
        """The variables that a declaration names. There a series stands for all of its times."""
        word = _Word.of(token)
        if word and word.points and not word.is_relative and self.time.waves:
            return self._tokens(token, word, None)
        if (series := word.series if word else read_name(token)) not in self.series:
            return [token]
        names = sorted(self.series[series], key=lambda name: indexed(name) or ())
        return [Token.new_borrow_pos("NAME", quote(name), token) for name in names]

    def _plain(self, token: Token) -> Token:
        if read_name(token) == "t":
            hint = 'name the steps in an action, as in do={"demand[4..52]": 15}'
            if self.time.waves:
                hint = "give a wave an equation of its own, as in demand[2..3] := 15"
            raise self.text.failure(token, "t stands only in an index, and is no variable", hint)
        if (name := read_name(token)) in self.series:
            written, waves = print_name(name), self.time.waves
            hint = f"write {written}[t]" + (
                f", or name a wave: {written}[{waves[-1]}]" if waves else ""
            )
            raise self.text.failure(token, f"{shown(name)} is a series, so it needs a time", hint)
        return token

    def _token(self, variable: Indexed, place: Token) -> Token:
        token = Token.new_borrow_pos("NAME", quote(variable.name), place)
        self.series.setdefault(variable.series, {}).setdefault(variable.name, token)
        return token

    def _one(self, spelt: Sequence[Syntax], written: Syntax) -> Syntax:
        if len(spelt) != 1:
            raise self.text.failure(written, "one variable must stand here, and this names several")
        return spelt[0]


def _is_label(tree: Tree[Token], place: int) -> bool:
    """Whether a child is a name of another sort than a variable's, which a series may share."""
    child = tree.children[place]
    if not is_name(child) or _Word.of(child):
        return tree.data == "kind" and is_rule(child, "levels")
    if tree.data == "option":
        return place == 0 or tree.children[0] not in ("adjust", "benchmark")
    is_first = place == 0 and tree.data in ("application", "query", "query_text", "domain", "graph")
    return is_first or tree.data == "data"


def _parts(syntax: Syntax) -> Iterator[Syntax]:
    yield syntax
    for tree in syntax.iter_subtrees() if isinstance(syntax, Tree) else ():
        yield from (child for child in tree.children if child is not None)


def _names(tree: Tree[Token]) -> Iterator[Token]:
    is_file = tree.data == "data" and tree.children[-1]
    return (each for each in _parts(tree) if is_name(each) and each is not is_file)


def _has_gap(tree: Tree[Token]) -> bool:
    return any(is_rule(child, "braces") for child in tree.children)
