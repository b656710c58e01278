"""What a reader has found in another tool's file, and the checked model that this makes.

A draft is compiled as .scm text with each statement on the line that it came from. So an import
passes every check of the language, and a message cites the lines of the original.
"""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from lark import Token, Tree, UnexpectedInput, UnexpectedToken

from causaldsl.errors import LimitError, ModelError, Span
from causaldsl.graphs.graph import Edge, Graph, GraphKind, Link, canonical
from causaldsl.graphs.legality import find_flaw
from causaldsl.graphs.reach import directed_cycle
from causaldsl.ir.formulas import Value
from causaldsl.ir.model import Model
from causaldsl.ir.names import print_name, quote, shown
from causaldsl.ir.weights import Slot, Weight, unwritten_name
from causaldsl.language.analysis import parse_model
from causaldsl.language.formula_printer import print_value
from causaldsl.language.parser import parser_of
from causaldsl.language.structure import LINKS_OF_KIND
from causaldsl.language.text import START, ModelLimitError, Place, Text

STRICTEST_FIRST: tuple[GraphKind, ...] = ("admg", "cpdag", "pdag", "mag", "pag", "pmg")

_NO_BREAK_SPACE = re.compile("[\u00a0\u2007\u202f]")
_DROPS_CITED = 12


class Draft:
    """A model being read, to which a format's `read` adds what it finds.

    Attributes:
        text: The original file, which collects the diagnostics.
        style: The name of its format.
        kinds: The kinds of graph that it may hold. It gets the first for which it is legal.
        nodes: Each variable, with the place of its first mention.
        edges: Each edge, with its place.
        may_be_empty: Whether a file without variables needs no warning.
        symbols: How variables are to be shown.
        weights: The coefficients, variances and intercepts of linear equations.
    """

    def __init__(self, content: str, name: str, style: str) -> None:
        self.text = Text(_NO_BREAK_SPACE.sub(" ", content), name)
        self.style = style
        self.kinds: Sequence[GraphKind] = STRICTEST_FIRST
        self.nodes: dict[str, Span] = {}
        self.edges: dict[Edge, Span] = {}
        self.marked: defaultdict[str, dict[str, Span]] = defaultdict(dict)
        """The nodes that are "latent", "selection", "exposure" or "outcome"."""
        self.may_be_empty = False
        self.symbols: dict[str, str] = {}
        self.weights: dict[Slot, tuple[Weight, Span]] = {}
        self._statements: list[tuple[Span, str]] = []
        self._dropped: dict[str, Span] = {}

    def syntax(self, grammar: str, start: str = "start") -> Tree[Token]:
        """The file's syntax tree under one of the grammars."""
        try:
            return parser_of(grammar, start).parse(self.text.content)
        except UnexpectedInput as error:
            at = error.pos_in_stream or 0
            word = error.token if isinstance(error, UnexpectedToken) else self.text.content[at]
            found = shown(str(word)) if word else "the end of the file"
            place = self.text.between(at, at + len(word))
            raise self.text.failure(place, f"{found} cannot be read here as {self.style}") from None

    def lines(self) -> Iterator[tuple[str, Span]]:
        """The lines that are not blank, stripped."""
        for number, line in enumerate(self.text.content.split("\n"), 1):
            if line.strip():
                yield line.strip(), Span(number, 1, len(line) + 1)

    def number(self, written: str, place: Place) -> float:
        """A finite number."""
        try:
            if math.isfinite(value := float(written)):
                return value
        except ValueError:
            pass
        raise self.text.failure(place, f"a number must stand here, not {shown(written)}")

    def node(self, name: str, place: Place) -> str:
        """Note a variable."""
        if name not in self.nodes:
            self.nodes[name] = self.text.span(place)
            self.check_variables(len(self.nodes), place)
        return name

    def check_variables(self, count: int, place: Place) -> None:
        """Refuse too many variables."""
        self.text.check_limit(
            "model_variables", count, place, "the model has more than {} variables"
        )

    def check_depth(self, depth: int) -> None:
        """Refuse braces that nest too deeply."""
        self.text.check_limit("bracket_depth", depth, START, "braces nest more than {} deep")

    def mark(self, name: str, role: str, place: Place) -> None:
        """Note a variable with its role."""
        self.marked[role][self.node(name, place)] = self.text.span(place)

    def edge(self, a: str, link: Link, b: str, place: Place) -> Edge:
        """Note an edge, and give its canonical spelling."""
        if a == b:
            raise self.text.failure(place, f"this joins {shown(a)} to itself")
        edge = canonical(self.node(a, place), link, self.node(b, place))
        self.edges.setdefault(edge, self.text.span(place))
        self.check_edges(len(self.edges), place)
        return edge

    def check_edges(self, edges: int, place: Place) -> None:
        """Refuse too many edges, best before they are expanded."""
        self.text.check_limit("model_edges", edges, place, "the model has more than {} edges")

    def position(self, name: str, coordinates: Sequence[str], place: Place) -> None:
        """Note where a variable is drawn."""
        try:
            x, y = map(float, coordinates)
        except ValueError:
            x = y = math.nan
        if math.isfinite(x) and math.isfinite(y):
            self.state(f"show {print_name(name)} at ({x}, {y})", place)
        else:
            self.drop("positions that are not two numbers", place)

    def state(self, statement: str, place: Place) -> None:
        """Note any other statement, as one line of .scm text."""
        self._statements.append((self.text.span(place), statement))

    def drop(self, what: str, place: Place) -> None:
        """Note something that a model cannot hold. What bears on an answer is a `failure`."""
        self._dropped.setdefault(what, self.text.span(place))

    def model(self) -> Model:
        """The checked model, or a ModelError that points into the original file."""
        self.text.finish()
        lines: defaultdict[int, list[tuple[Span, str]]] = defaultdict(list)
        for span, statement in (*self._structure(), *self._statements, *self._query()):
            lines[span.line].append((span, statement))
        rows = [lines[number] for number in range(1, max(lines, default=0) + 1)]
        source = "\n".join(";".join(statement for _, statement in row) for row in rows)
        try:
            model = parse_model(source, f"{self.text.name}, written as .scm text,")
        except ModelError as error:
            self._relocate(error, rows)
            raise
        if not self.nodes and not self.may_be_empty:
            self.text.warn(START, "this model is empty")
        if dropped := list(self._dropped):
            cited = dropped if len(dropped) <= _DROPS_CITED else [*dropped[:_DROPS_CITED], "more"]
            self.text.warn(self._dropped[dropped[0]], f"not imported: {', '.join(cited)}")
        return replace(model, warnings=self.text.finish())

    def _relocate(self, error: ModelError, rows: Sequence[Sequence[tuple[Span, str]]]) -> None:
        """Raise the compiler's errors at their places in the original file."""
        starts = [list(accumulate((len(s) + 1 for _, s in row), initial=1)) for row in rows]
        for each in error.diagnostics:
            row = each.span.line - 1
            index = bisect_right(starts[row], each.span.column, hi=len(rows[row])) - 1
            self.text.error(rows[row][index][0], each.message)
        try:
            self.text.finish()
        except ModelError as located:
            is_limit = isinstance(error, LimitError)
            raise (ModelLimitError if is_limit else ModelError)(located.diagnostics) from None

    def _structure(self) -> Iterator[tuple[Span, str]]:
        yield START, f"graph {self._kind()}"
        for name, span in self.nodes.items():
            roles = [role for role in ("latent", "selection") if name in self.marked[role]]
            for role in roles or ["observed"]:
                yield span, f"{role} {print_name(name)}"
        for (a, link, b), span in self.edges.items():
            yield span, f"{quote(a)} {link} {quote(b)}"
        yield from self._symbols()
        if self.weights:
            yield from _equations(self.weights, self.nodes, self.edges)

    def _kind(self) -> GraphKind:
        links = {link for _, link, _ in self.edges}
        fitting = [kind for kind in self.kinds if links <= set(LINKS_OF_KIND[kind])]
        if not fitting or fitting[0] in ("dag", "admg"):
            has_cycle = fitting and directed_cycle(Graph.diagram(self.nodes, self.edges))
            return "cyclic" if has_cycle else (fitting or self.kinds)[0]
        legal = (kind for kind in fitting if not find_flaw(Graph(kind, self.nodes, self.edges)))
        return next(legal, "pdag" if "pdag" in fitting else fitting[-1])

    def _symbols(self) -> Iterator[tuple[Span, str]]:
        taken = {"", *self.nodes}
        for name, symbol in sorted(self.symbols.items()):
            if symbol not in taken:
                taken.add(symbol)
                yield self.nodes[name], f"show {print_name(name)} as {quote(symbol)}"
            elif symbol != name:
                self.drop(f"the label of {shown(name)}", self.nodes[name])

    def _query(self) -> Iterator[tuple[Span, str]]:
        x, y = self.marked["exposure"], self.marked["outcome"]
        both = x | y
        unseen = self.marked["latent"] | self.marked["selection"]
        if x and y and len(both) == len(x) + len(y) and unseen.keys().isdisjoint(both):
            yield y[min(y)], f"query P({listed(sorted(y))} | do({listed(sorted(x))}))"
        elif both:
            what = "the exposure and outcome marks (a query needs both, on distinct observed nodes)"
            self.drop(what, both[min(both)])


def listed(values: Iterable[Value]) -> str:
    """Names or numbers as a list in .scm text."""
    return ", ".join(map(print_value, values))


def _equations(
    weights: Mapping[Slot, tuple[Weight, Span]], nodes: Mapping[str, Span], edges: Iterable[Edge]
) -> Iterator[tuple[Span, str]]:
    """The .scm statements for the covariances, and the variables, that have a weight."""
    parents = defaultdict(list)
    for a, link, b in sorted(edges):
        if link == "->":
            parents[b].append(a)
    known = {slot: weight for slot, (weight, _) in weights.items() if weight is not None}
    parameters: dict[str, Span] = {}

    def written(slot: Slot, span: Span) -> str:
        weight = known.get(slot, unwritten_name(slot))
        if not isinstance(weight, str):
            return repr(weight)
        while weight in nodes:
            weight += "_"
        parameters.setdefault(weight, span)
        return print_name(weight)

    spans: dict[str, Span] = {}
    for slot, (_, span) in weights.items():
        a, operator, b = slot
        if operator != "~~" or a == b:
            spans.setdefault(a, span)
        elif slot in known:
            yield span, f"covariance {print_name(a)}, {print_name(b)} = {written(slot, span)}"
    for y, span in spans.items():
        mean, variance, slopes = (y, "~1", ""), (y, "~~", y), [(y, "~", x) for x in parents[y]]
        if known.keys().isdisjoint([mean, variance, *slopes]):
            yield span, f"{print_name(y)} := linear({', '.join(map(print_name, parents[y]))})"
            continue
        terms = [written(mean, span)] if known.get(mean) != 0 else []
        terms += [f"{written(slot, span)} * {print_name(slot[2])}" for slot in slopes]
        if known.get(variance) != 0:
            terms.append(f"Normal(0, sqrt({written(variance, span)}))")
        yield span, f"{print_name(y)} := {' + '.join(terms) or 0}"
    yield from ((span, f"param {print_name(name)}") for name, span in parameters.items())
