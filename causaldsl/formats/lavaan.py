"""lavaan's model syntax (Rosseel 2012), with the parameters that `sem()` adds to it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import combinations

from lark import Token, Tree

from causaldsl.errors import LimitError, Span
from causaldsl.formats.draft import Draft
from causaldsl.formats.linear import Slot, Weight, Weights, slot_of, weights_of
from causaldsl.formats.losses import check_links, check_names
from causaldsl.graphs.graph import Graph
from causaldsl.ir.model import Model
from causaldsl.language.limits import MAX_EDGES
from causaldsl.language.names import shown
from causaldsl.language.parser import parts

_RESERVED = "NA|NULL|NaN|Inf|TRUE|FALSE|if|else|for|in|while|repeat|break|next|function"
_NAME = rf"(?!(?:{_RESERVED})\Z)[^\W\d_][\w.]*"
_FREE = "NA"

_Rows = dict[Slot, tuple[list[float | str], Span]]
"""The written rows of the parameter table, each with its values and labels."""


def read(draft: Draft) -> None:
    """Read a model of one group."""
    rows: _Rows = {}
    constraints = []
    for statement in parts(draft.syntax("lavaan")):
        if isinstance(statement, Tree):
            _read_formula(draft, rows, *parts(statement))
        elif statement.type == "BLOCK":
            raise draft.text.failure(statement, "a model has one group and one level")
        else:
            constraints.append(statement)
    _add_defaults(draft, rows)
    _constrain(draft, rows, constraints)
    values = {
        label: value
        for modifiers, _ in rows.values()
        for value in modifiers
        if isinstance(value, float)
        for label in _labels(modifiers)
    }
    for row, (modifiers, span) in rows.items():
        numbers = [each for each in modifiers if isinstance(each, float)]
        labels = _labels(modifiers)
        weight = numbers[-1] if numbers else values.get(labels[-1], labels[-1]) if labels else None
        _state_row(draft, _slot(row), weight, span)


def _read_formula(
    draft: Draft, rows: _Rows, left: Tree[Token], sign: Token, *terms: Tree[Token]
) -> None:
    operator = "".join(sign.split())
    if operator not in ("=~", "~", "~~"):
        raise draft.text.failure(sign, f"'{operator}' has no counterpart; only =~, ~ and ~~ do")
    draft.check_count(len(rows) + len(left.children) * len(terms), sign)
    for word in parts(left):
        a = _variable(draft, word)
        if operator == "=~":
            draft.mark(a, "latent", word)
        for *written, last in map(parts, terms):
            modifiers = [m for each in written if (m := _modifier(draft, each)) is not None]
            if last.type == "NAME":
                b = _variable(draft, last)
                row = (min(a, b), "~~", max(a, b)) if operator == "~~" else (a, operator, b)
            elif operator == "~" and last in ("0", "1"):
                row, modifiers = (a, "~1", ""), modifiers if last == "1" else [0.0]
            elif operator == "=~" and last == "0":
                continue
            else:
                raise draft.text.failure(last, "a variable must stand here")
            rows.setdefault(row, ([], draft.text.span(last)))[0].extend(modifiers)


def _variable(draft: Draft, word: Token) -> str:
    if ":" in word:
        raise draft.text.failure(word, "an interaction is no variable; write it in an .scm file")
    return draft.node(str(word), word)


def _modifier(draft: Draft, written: Token | Tree[Token]) -> float | str | None:
    if isinstance(written, Token):
        is_number = written.type == "NUMBER"
        return draft.number("".join(written.split()), written) if is_number else written.strip('"')
    function, arguments = parts(written)
    if function in ("label", "equal") and "," not in arguments:
        return "".join(arguments.strip("()\"' ").split())
    if function not in ("start", "lower", "upper", "prior"):
        message = f"{function}(…) is not read: a model has one group, and no rotated factors"
        raise draft.text.failure(function, message)
    draft.drop(f"{function}(…)", function)
    return None


def _add_defaults(draft: Draft, rows: _Rows) -> None:
    latent = draft.marked["latent"]
    indicators = _indicators(rows)
    for factor, names in indicators.items():
        modifiers, span = rows[factor, "=~", names[0]]
        if not any(each == _FREE or isinstance(each, float) for each in modifiers):
            modifiers.append(1.0)
    for name in _sole_indicators(indicators):
        rows.setdefault((name, "~~", name), ([0.0], draft.nodes[name]))
    for group in _covarying(rows, latent):
        draft.check_count(len(group) * (len(group) - 1) // 2, draft.nodes[group[0]])
        for a, b in combinations(group, 2):
            rows.setdefault((a, "~~", b), ([], draft.nodes[b]))
    for factor, span in latent.items():
        rows.setdefault((factor, "~1", ""), ([0.0], span))
    for row, (modifiers, _) in list(rows.items()):
        for label in list(modifiers):
            # equal("f=~x") names another row by its own text.
            named = re.fullmatch(r"(.+?)(=~|~~|~)(.+)", str(label))
            if named and (other := (named[1], named[2], named[3])) in rows and other != row:
                rows[other][0].append(label)


def _constrain(draft: Draft, rows: _Rows, constraints: Iterable[Token]) -> None:
    """Apply `a == b` and `a == 0.5` to the rows that have the label `a`."""
    labelled = defaultdict(list)
    for modifiers, _ in rows.values():
        for label in _labels(modifiers):
            labelled[label].append(modifiers)
    for written in constraints:
        left, _, right = map(str.strip, written.partition("=="))
        if left in labelled and re.fullmatch(r"-?(?:\d+\.?\d*|\.\d+)", right):
            labelled[left][0].append(draft.number(right, written))
        elif left in labelled and right in labelled:
            if labelled[left] is not labelled[right]:
                _merge(labelled, left, right)
        else:
            draft.drop(f"the {written.type.lower()} {shown(written.strip())}", written)


def _merge(labelled: dict[str, list[list[float | str]]], a: str, b: str) -> None:
    """Give the rows of both labels one label: the last of a row's labels is the one that counts."""
    few, many = sorted((labelled[a], labelled[b]), key=len)
    name = _labels(many[0])[-1]
    for modifiers in few:
        labelled.update(dict.fromkeys(_labels(modifiers), many))
        modifiers.append(name)
    many += few


def _labels(modifiers: Iterable[float | str]) -> list[str]:
    return [each for each in modifiers if isinstance(each, str) and each != _FREE]


def _indicators(rows: Iterable[Slot]) -> dict[str, list[str]]:
    indicators = defaultdict(list)
    for factor, operator, name in rows:
        if operator == "=~":
            indicators[factor].append(name)
    return indicators


def _sole_indicators(indicators: dict[str, list[str]]) -> list[str]:
    """The variables that `sem()` takes to measure a factor without error."""
    loads: defaultdict[str, list[int]] = defaultdict(list)
    for names in indicators.values():
        for name in names:
            loads[name].append(len(names))
    return [name for name, sizes in loads.items() if sizes == [1]]


def _covarying(rows: Collection[Slot], latent: Collection[str]) -> list[list[str]]:
    """The groups within which `sem()` frees every covariance that is not written.

    They are the exogenous factors, the terminal outcomes, and the exogenous observed variables
    that have no variance, covariance or intercept written.
    """
    indicators = {b for _, operator, b in rows if operator == "=~"}
    outcomes = {a for a, operator, _ in rows if operator == "~"}
    predictors = {b for _, operator, b in rows if operator == "~"}
    random = {name for a, operator, b in rows if operator in ("~~", "~1") for name in (a, b)}
    groups = (
        set(latent) - indicators - outcomes,
        outcomes - indicators - predictors,
        predictors.difference(indicators, outcomes, latent, random),
    )
    return [sorted(group) for group in groups if group]


def _slot(row: Slot) -> Slot:
    a, operator, b = row
    return (b, "~", a) if operator == "=~" else row


def _state_row(draft: Draft, slot: Slot, weight: Weight, span: Span) -> None:
    a, operator, b = slot
    if operator == "~" or (operator == "~~" and a != b):
        if weight == 0:
            return
        draft.edge(b, "->" if operator == "~" else "<->", a, span)
    elif weight is None:
        return
    if draft.weights.setdefault(slot, (weight, span))[1] != span:
        draft.text.error(span, f"{shown(a)} depends on {shown(b)} through both =~ and ~")


def write(model: Model, style: str) -> str:
    """Syntax in which `sem()` finds the model's parameters, and no others."""
    graph = model.graph
    check_links(graph, ("->", "<->"), style)
    check_names(graph.nodes, _NAME, style)
    weights = weights_of(model)
    rows = dict(_rows(graph, weights))
    rows |= dict.fromkeys(_anchors(graph, rows), 0.0)
    for name in _sole_indicators(_indicators(rows)):
        rows.setdefault((name, "~~", name), None)
    # Other options of sem() would join exogenous variables even where one has its variance written.
    for group in _covarying([row for row in rows if row[1] in ("=~", "~")], graph.latent):
        if len(group) * (len(group) - 1) // 2 > MAX_EDGES:
            raise LimitError(f"lavaan would need more than {MAX_EDGES:,} covariances fixed at 0")
        for a, b in combinations(group, 2):
            rows.setdefault((a, "~~", b), 0.0)
    formulas = defaultdict(list)
    for (a, operator, b), weight in rows.items():
        modifier = "" if weight is None else f"{weight}*"
        formulas[f"{a} {'~' if operator == '~1' else operator}"].append(modifier + (b or "1"))
    lines = [f"{node} =~ 0" for node in sorted(graph.latent) if not graph.children(node)]
    lines += [f"{left} {' + '.join(terms)}" for left, terms in formulas.items()]
    return "\n".join([*lines, ""])


def _anchors(graph: Graph, rows: Collection[Slot]) -> list[Slot]:
    """Regressions to fix at 0, since lavaan lets a factor covary only with variables in one."""
    regressed = {name for a, operator, b in rows if operator == "~" for name in (a, b)}
    return [
        (factor, "~", name) if (factor, "=~", name) in rows else (name, "~", factor)
        for factor in sorted(graph.latent)
        for name in graph.linked(factor, "<->")
        if name not in regressed and name not in graph.latent
    ]


def _rows(graph: Graph, weights: Weights) -> Iterator[tuple[Slot, Weight]]:
    """Each row to write, with its modifier."""
    plain = {
        slot: w if not isinstance(w, str) or re.fullmatch(_NAME, w) else None
        for slot, w in weights.items()
    }
    slots = dict.fromkeys(map(slot_of, graph.edges))
    for factor in sorted(graph.latent):
        children = graph.children(factor)
        names = [child for child in children if child not in graph.latent] or children
        loadings = [plain.get((name, "~", factor)) for name in names]
        # Fixing the first loading at 1 only sets the scale, unless something else sets it.
        is_scaled = any(loadings) or plain.get((factor, "~~", factor)) is not None
        ranked = sorted(zip(names, loadings, strict=True), key=lambda p: type(p[1]) is not float)
        for rank, (name, weight) in enumerate(ranked):
            del slots[name, "~", factor]
            if rank == 0 and is_scaled and not isinstance(weight, float):
                weight = _FREE if weight is None else f"{_FREE}*{name} + {weight}"
            yield (factor, "=~", name), weight
    yield from ((slot, plain.get(slot)) for slot in sorted(slots, key=lambda s: (s[1], s)))
    for node in graph.nodes:
        variance, mean = (node, "~~", node), (node, "~1", "")
        if plain.get(variance) is not None or not graph.around[node]:
            yield variance, plain.get(variance)
        if plain.get(mean) not in (None, 0.0 if node in graph.latent else None):
            yield mean, plain[mean]
