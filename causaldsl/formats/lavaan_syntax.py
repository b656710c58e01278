"""lavaan's model syntax, as the rows of a parameter table and the relations among their labels.

The rules are those of `lavParseModelString` in lavaan 0.7. `add_defaults` adds the rows that
`sem()` adds to those that are written.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, TypeAlias

from lark import Token

from causaldsl.errors import ModelError, Span
from causaldsl.formats.draft import Draft
from causaldsl.ir.functions import FUNCTIONS
from causaldsl.ir.names import shown
from causaldsl.ir.weights import Slot
from causaldsl.language.analysis import parse_model
from causaldsl.language.parser import parts
from causaldsl.language.text import joined

Code: TypeAlias = Sequence[Token]
"""A piece of R code, with matched brackets."""

R_FUNCTIONS = {name: name for name in FUNCTIONS if name != "logistic"} | {"plogis": "logistic"}

_NOT_HELD = {
    "|": "thresholds",
    "~*~": "scaling factors",
    "<~": "composites",
    "%": "weights of groups",
    "|~": "instruments named by '|~'",
    ":~": "formulas with ':~'",
    **dict.fromkeys(["<", ">", "<=", ">=", "lower", "upper"], "inequality constraints"),
    "efa": "rotated factors",
    "rv": "random slopes",
    "prior": "priors",
}
RESERVED = (
    *("NA", "NULL", "NaN", "Inf", "TRUE", "FALSE", "NA_real_", "NA_integer_", "NA_character_"),
    *("if", "else", "for", "in", "while", "repeat", "break", "next", "function"),
)
_BRACKET = re.compile(r"""[()]|"[^"\n]*"|'[^'\n]*'|[#!].*""")
_ASSIGNMENT = re.compile(r"^[ \t]*[\w.]+[ \t]*(?:<-|=)[ \t]*['\"]", re.MULTILINE)


@dataclass
class ParameterRow:
    """A row of lavaan's parameter table. `value` is fixed, and `is_freed` stands for `NA*`."""

    span: Span
    value: float | None = None
    is_freed: bool = False
    label: str | None = None
    start: float | None = None
    left: str | None = None
    """The name before the operator; None if `sem()` added the row."""

    @property
    def written(self) -> bool:
        """Whether the file has this row."""
        return self.left is not None


ParameterTable: TypeAlias = dict[Slot, ParameterRow]
"""By (left, operator, right). The operator is =~, ~, ~~ with sorted names, or ~1."""


class LabelRelation(NamedTuple):
    """`left == right`, or the definition `left := right`."""

    left: Code
    operator: str
    right: Code
    span: Span


def read_syntax(draft: Draft) -> tuple[ParameterTable, list[LabelRelation]]:
    """The rows in the order written, and the relations. Variables are noted in the draft."""
    if found := _ASSIGNMENT.search(draft.text.content):
        place, hint = draft.text.between(*found.span()), "save only the text between the quotes"
        raise draft.text.failure(place, "this is R code around the model syntax", hint)
    _check_brackets(draft)
    rows: ParameterTable = {}
    relations = []
    for statement in map(parts, parts(draft.syntax("lavaan"))):
        at = next((i for i, word in _outermost(statement) if word.type == "OPERATOR"), None)
        if at is None:
            raise _without_operator(draft, statement)
        left, sign, right = statement[:at], statement[at], statement[at + 1 :]
        operator = "".join(sign.split()).replace("˜", "~")
        if operator in _NOT_HELD:
            raise _not_held(draft, sign, operator)
        if operator in ("==", ":="):
            relations.append(LabelRelation(left, operator, right, span_of(draft, statement)))
        else:
            _read_formula(draft, rows, _cut(left, "+"), operator, _cut(right, "+"))
    return rows, relations


def span_of(draft: Draft, code: Code) -> Span:
    """Where the code stands, or its start if it runs over lines."""
    first = draft.text.span(code[0])
    return joined(first, draft.text.span(code[-1])) or first


def name_of(word: Token) -> str:
    """The name, with one space between its words."""
    return " ".join(word.split())


def as_scm(draft: Draft, code: Code, param: Callable[[Token], str]) -> str:
    """Arithmetic in R as a formula of the .scm language. `param` translates a name."""
    pieces = []
    for word, following in zip(code, [*code[1:], None], strict=True):
        if word.type == "NAME" and following == "(":
            if word not in R_FUNCTIONS:
                hint = f"the functions are {', '.join(R_FUNCTIONS)}"
                raise draft.text.failure(word, f"cannot import the function {shown(word)}", hint)
            pieces.append(R_FUNCTIONS[word])
        elif word.type == "NAME":
            pieces.append(param(word))
        elif word.type in ("STRING", "OPERATOR") or word in ("?", ":"):
            message = f"cannot import {shown(word)} here, where only arithmetic is read"
            raise draft.text.failure(word, message)
        else:
            pieces.append(word)
    return " ".join(pieces)


def _check_brackets(draft: Draft) -> None:
    opened = []
    for found in _BRACKET.finditer(draft.text.content):
        if found[0] == "(":
            opened.append(found)
        elif found[0] == ")" and opened:
            opened.pop()
    if opened:
        raise draft.text.failure(draft.text.between(*opened[0].span()), "this '(' is never closed")


def _outermost(code: Code) -> Iterator[tuple[int, Token]]:
    """The tokens that no bracket encloses, with their places."""
    depth = 0
    for i, word in enumerate(code):
        depth -= word.type == "CLOSE"
        if not depth:
            yield i, word
        depth += word.type == "OPEN"


def _cut(code: Code, *signs: str) -> list[Code]:
    """The pieces between these signs, but for empty ones."""
    cuts = [i for i, word in _outermost(code) if word in signs]
    pieces = (code[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(code)], strict=True))
    return [piece for piece in pieces if piece]


def _without_operator(draft: Draft, code: Code) -> ModelError:
    place = span_of(draft, code)
    if code[0].lower() in ("group", "level", "class", "block") and code[1:2] == [":"]:
        return draft.text.failure(
            place, "cannot import blocks: a model has one group and one level"
        )
    hint = "to run on from the line above, end that with a +"
    return draft.text.failure(place, "this has no operator, such as ~, =~ or ~~", hint)


def _not_held(draft: Draft, place: Token, key: str) -> ModelError:
    message = f"cannot import {_NOT_HELD[key]}, and without them this would be another model"
    return draft.text.failure(place, message, "remove them to use the rest")


def _read_formula(
    draft: Draft, rows: ParameterTable, lefts: list[Code], operator: str, terms: list[Code]
) -> None:
    draft.check_edges(len(rows) + len(lefts) * len(terms), lefts[0][0])
    for left in lefts:
        if left[0] in _NOT_HELD and len(left) > 1:
            raise _not_held(draft, left[0], left[0])
        a = _variable(draft, left)
        if operator == "=~":
            draft.mark(a, "latent", left[0])
        for term in terms:
            _read_term(draft, rows, a, operator, term)


def _read_term(draft: Draft, rows: ParameterTable, a: str, operator: str, term: Code) -> None:
    for _, word in _outermost(term):
        if word.type == "OPERATOR":
            hint = "a line that ends with a + runs on into the next"
            raise draft.text.failure(word, "a formula has only one operator", hint)
    marks = [i for i, word in _outermost(term) if word in ("*", "?")]
    last = term[marks[-1] + 1 :] if marks else term
    if not last:
        raise draft.text.failure(term[-1], "a variable must follow this")
    is_number = len(last) == 1 and last[0].type == "NUMBER"
    is_zero = is_number and list(term) == ["0"]
    if is_number and operator == "~":
        slot = a, "~1", ""
    elif is_zero and operator == "=~":
        slot = a, operator, a
    else:
        b = _variable(draft, last)
        slot = (min(a, b), "~~", max(a, b)) if operator == "~~" else (a, operator, b)
    row = rows.setdefault(slot, ParameterRow(span_of(draft, last), left=a))
    if marks and row.left != a:
        message = f"line {row.span.line} has this covariance too, so lavaan ignores it here"
        raise draft.text.failure(span_of(draft, term), message, "write it once")
    if is_zero:
        row.value = 0.0
    for before, mark in zip([-1, *marks], marks, strict=False):
        if mark == before + 1:
            raise draft.text.failure(term[mark], "a number or a label must stand before this")
        _modify(draft, row, term[before + 1 : mark], is_start=term[mark] == "?")


def _variable(draft: Draft, code: Code) -> str:
    place = span_of(draft, code)
    if ":" in code:
        advice = "make the product a column of the data, or write the model in an .scm file"
        raise draft.text.failure(place, "cannot import an interaction", advice)
    if len(code) > 1 or code[0].type != "NAME":
        hint = "terms are joined by +, as in y ~ 2*x + -1*z + 0*1" if "-" in code else None
        raise draft.text.failure(place, "a variable must stand here", hint)
    name = name_of(code[0])
    if " " in name and name not in draft.nodes:
        draft.text.warn(place, f"{shown(name)} is read as one name", "if it is two, add a +")
    return draft.node(name, place)


def _modify(draft: Draft, row: ParameterRow, code: Code, is_start: bool) -> None:
    """Apply what stands before a * or a ?. A later modifier replaces an earlier one of its sort."""
    place, sort = span_of(draft, code), "start" if is_start else None
    while (call := _call(code)) and call[0] not in R_FUNCTIONS:
        function, inside = call
        if function in _NOT_HELD:
            raise _not_held(draft, code[0], function)
        if (
            function not in ("", "c", "fixed", "start", "label", "equal", "as.numeric")
            or not inside
        ):
            raise draft.text.failure(place, f"cannot import the modifier {function}(…)")
        if len(_cut(inside, ",")) > 1:
            raise draft.text.failure(place, "cannot import a list of values: a model has one group")
        code, sort = inside, function if function in ("start", "label", "equal") else sort
    is_word = len(code) == 1 and code[0].type in ("NAME", "STRING")
    before = row.value, row.label
    if list(code) == ["NA"]:
        if sort is None:
            row.value, row.is_freed = None, True
    elif is_word and code[0] != "pi" and sort != "start":
        row.label = _label(draft, code[0])
    elif sort == "start":
        row.start = _number(draft, code)
    elif sort is None:
        row.value = _number(draft, code)
    else:
        raise draft.text.failure(place, "a label must stand here")
    for old, new in zip(before, (row.value, row.label), strict=True):
        if old not in (None, new):
            draft.text.warn(place, f"as in lavaan, this replaces the earlier {shown(old)}")


def _label(draft: Draft, word: Token) -> str | None:
    if word.type == "STRING":
        return word[1:-1] or None
    if word in RESERVED or len(word.split()) > 1:
        hint = None if word in RESERVED else "if it is a variable and a label, add a +"
        raise draft.text.failure(word, f"{shown(word)} cannot be a label", hint)
    return str(word)


def _call(code: Code) -> tuple[str, Code] | None:
    """The function and its arguments if the code is one call; "" for brackets alone."""
    outer = [word.type for _, word in _outermost(code)]
    if outer == ["OPEN", "CLOSE"]:
        return "", code[1:-1]
    return (code[0], code[2:-1]) if outer == ["NAME", "OPEN", "CLOSE"] else None


def _number(draft: Draft, code: Code) -> float:
    place = span_of(draft, code)
    if code[-1].type == "NUMBER" and list(code[:-1]) in ([], ["-"]):
        return draft.number("".join(code), place)

    def constant(word: Token) -> str:
        if word == "pi":
            return repr(math.pi)
        hint = "to compute with a label, give the weight one of its own and a constraint: b == -a"
        raise draft.text.failure(word, f"a number must stand here, not {shown(word)}", hint)

    formula = as_scm(draft, code, constant)
    try:
        return float(parse_model(f"param p = {formula}", "").parameters[0].value or 0)
    except ModelError as error:
        raise draft.text.failure(place, error.diagnostics[0].message) from None


def add_defaults(draft: Draft, rows: ParameterTable) -> None:
    """Fix each factor's first loading, and add every variance, covariance and intercept."""
    latent, loading = draft.marked["latent"], indicators(rows)
    for factor, names in loading.items():
        first = rows[factor, "=~", names[0]]
        if first.value is None and not first.is_freed:
            first.value = 1.0
    for row in rows.values():
        if row.value is not None and row.start is not None:  # lavaan holds both in one column.
            row.value, row.start = row.start, None
    for group in covarying(rows, latent):
        draft.check_edges(len(group) * (len(group) - 1) // 2, draft.nodes[group[0]])
        for a, b in combinations(group, 2):
            rows.setdefault((a, "~~", b), ParameterRow(draft.nodes[b]))
    exact = set(sole_indicators(loading))
    for name, span in draft.nodes.items():
        variance = 0.0 if name in exact else None
        mean = 0.0 if name in latent else None
        rows.setdefault((name, "~~", name), ParameterRow(span, variance))
        rows.setdefault((name, "~1", ""), ParameterRow(span, mean))


def simulated_as(slot: Slot) -> float | None:
    """The value that lavaan's `simulateData` gives a free variance, covariance or intercept."""
    a, operator, b = slot
    return float(a == b) if operator in ("~~", "~1") else None


def indicators(rows: Iterable[Slot]) -> dict[str, list[str]]:
    """The indicators of each factor, in the order written."""
    found = defaultdict(list)
    for factor, operator, name in rows:
        if operator == "=~":
            found[factor].append(name)
    return found


def sole_indicators(loading: dict[str, list[str]]) -> list[str]:
    """The variables that `sem()` takes to measure a factor without error."""
    loads: defaultdict[str, list[int]] = defaultdict(list)
    for names in loading.values():
        for name in names:
            loads[name].append(len(names))
    return [name for name, sizes in loads.items() if sizes == [1] and loading.get(name) != [name]]


def covarying(rows: Collection[Slot], latent: Collection[str]) -> list[list[str]]:
    """The groups within which `sem()` frees every covariance that is not written.

    They are the exogenous factors, the terminal outcomes, and the exogenous observed variables
    that have no variance, covariance or intercept written.
    """
    measures = {b for _, operator, b in rows if operator == "=~"}
    outcomes = {a for a, operator, _ in rows if operator == "~"}
    predictors = {b for _, operator, b in rows if operator == "~"}
    random = {name for a, operator, b in rows if operator in ("~~", "~1") for name in (a, b)}
    groups = (
        set(latent) - measures - outcomes,
        outcomes - measures - predictors,
        predictors.difference(measures, outcomes, latent, random),
    )
    return [sorted(group) for group in groups if group]
