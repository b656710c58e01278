"""The Bayesian Interchange Format: discrete variables with their probability tables."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from lark import Token, Tree

from causaldsl.errors import Span, UsageError
from causaldsl.formats.attributes import node_attributes, read_node
from causaldsl.formats.draft import Draft, listed
from causaldsl.formats.losses import check_links, check_names
from causaldsl.ir.formulas import Value
from causaldsl.ir.mechanisms import ProbabilityTable
from causaldsl.ir.model import Model
from causaldsl.language.limits import MAX_DATA_ENTRIES
from causaldsl.language.names import shown
from causaldsl.language.parser import parts
from causaldsl.language.scope import listing

_WORD = r'(?:(?!/[/*])[^\s,;(){}\[\]|"])+'
_EXACT, _ROUNDED = 1e-6, 0.0101
_Levels = Mapping[str, Sequence[Value]]


def read(draft: Draft) -> None:
    """Read a network. Rows are matched by their labels."""
    blocks = parts(draft.syntax("bif"))
    levels: dict[str, Sequence[Value]] = {}
    for block in blocks:
        if block.data == "variable":
            _read_variable(draft, levels, *parts(block))
            continue
        for part in parts(block):
            if isinstance(part, Token) and part.type == "PROPERTY":
                draft.drop(f"the properties of a {block.data}", part)
    done, size = set(), 0
    for block in (block for block in blocks if block.data == "probability"):
        word, names = _heading(draft, levels, block)
        # One `default` row can stand for any number of them.
        size += math.prod(len(levels[name]) for name in names)
        if size > MAX_DATA_ENTRIES:
            raise draft.text.refusal(word, f"the tables have over {MAX_DATA_ENTRIES:,} entries")
        _read_table(draft, levels, block, names)
        done.add(names[0])
    for name in levels.keys() - done:
        draft.text.error(draft.nodes[name], f"{shown(name)} has no probability block")


def _read_variable(
    draft: Draft, levels: dict[str, Sequence[Value]], word: Token, *body: Tree[Token] | Token
) -> None:
    name = word.strip('"')
    types = [part for part in body if isinstance(part, Tree)]
    if len(types) != 1 or name in levels:
        raise draft.text.failure(word, f"{shown(name)} must have exactly one 'type discrete'")
    count, states = parts(types[0])
    levels[name] = values = [_value(state) for state in parts(states)]
    if draft.number(count, count) != len(values):
        draft.text.error(count, f"{shown(name)} lists {len(values)} states, not {count}")
    properties = {}
    for part in body:
        if isinstance(part, Token):
            key, _, value = part.removeprefix("property").strip('"; \t').partition("=")
            properties["pos" if key.strip() == "position" else key.strip()] = value.strip()
    read_node(draft, name, properties, word)
    scale = "binary" if len(values) == 2 else "discrete"
    draft.state(f"{scale} {listed([name])} {{{listed(values)}}}", word)


def _value(word: str) -> Value:
    """A state is a number only if printing that number gives it back."""
    label = word.strip('"')
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", label):
        return int(label)
    is_decimal = re.fullmatch(r"-?[0-9]+\.[0-9]+", label) and repr(float(label)) == label
    return float(label) if is_decimal else label


def _heading(draft: Draft, levels: _Levels, block: Tree[Token]) -> tuple[Token, list[str]]:
    """A table's first word, and the names of its variable and that one's parents."""
    words = [word for tree in _inside(block, "words") for word in parts(tree)]
    for word in words:
        if (name := word.strip('"')) not in levels:
            hint = draft.text.suggest(name, levels)
            raise draft.text.failure(word, f"there is no variable {shown(name)}", hint)
    return words[0], [word.strip('"') for word in words]


def _inside(block: Tree[Token], *rules: str) -> list[Tree[Token]]:
    return [part for part in parts(block) if isinstance(part, Tree) and part.data in rules]


def _read_table(draft: Draft, levels: _Levels, block: Tree[Token], names: Sequence[str]) -> None:
    name, *parents = names
    place = draft.text.span(parts(block)[0])
    for parent in parents:
        draft.edge(parent, "->", name, place)
    axes = [levels[parent] for parent in parents]
    rows = _rows(draft, axes, len(levels[name]), _inside(block, "row", "flat"))
    rows = [(setting, _rescaled(draft, row, place)) for setting, row in rows]
    written = "; ".join(": ".join(map(listed, filter(None, row))) for row in rows)
    draft.state(f"{listed([name])} ~ table({listed(parents)}) {{ {written} }}", place)


def _rescaled(draft: Draft, row: Sequence[float], place: Span) -> Sequence[float]:
    """Published networks round their rows, such as to 0.333 three times."""
    total = sum(row)
    if not _EXACT < abs(total - 1) <= _ROUNDED:
        return row
    draft.text.warn(place, "rounded rows of this table are rescaled to sum to 1")
    return [entry / total for entry in row]


def _rows(
    draft: Draft, axes: Sequence[Sequence[Value]], width: int, entries: Sequence[Tree[Token]]
) -> list[tuple[Sequence[Value], Sequence[float]]]:
    rows: list[tuple[Sequence[Value], Sequence[float]]] = []
    settings, default = list(product(*axes)), None
    for head, written in map(parts, entries):
        numbers = [draft.number(word, word) for word in parts(written)]
        is_table = isinstance(head, Token) and head == "table"
        if len(numbers) != (count := width * len(settings) if is_table else width):
            message = f"{count} probabilities must stand here, not {len(numbers)}"
            raise draft.text.failure(written, message)
        if is_table:  # The variable's own state changes slowest.
            rows += [(setting, numbers[i :: len(settings)]) for i, setting in enumerate(settings)]
        elif isinstance(head, Token):
            default = numbers
        else:
            rows.append((tuple(map(_value, parts(head))), numbers))
    given = {setting for setting, _ in rows}
    return rows + [(each, default) for each in settings if default and each not in given]


def write(model: Model, style: str) -> str:
    """The network, if every variable has a table."""
    check_links(model.graph, ("->",), style)
    tables = {m.variable: m for m in model.mechanisms if isinstance(m, ProbabilityTable)}
    if missing := [node for node in model.graph.nodes if node not in tables]:
        raise UsageError(
            f"bif needs a table for every variable; there is none for {listing(missing)}"
        )
    levels: dict[str, Sequence[Value]] = {
        name: range(len(t.rows[0][1])) for name, t in tables.items()
    }
    levels |= {kind.variable: kind.levels for kind in model.kinds if kind.levels}
    check_names([*tables, *(str(v) for each in levels.values() for v in each)], _WORD, style)
    lines = ["network unknown {", "}"]
    for name, attributes in node_attributes(model).items():
        states = f"  type discrete [ {len(levels[name])} ] {{ {_joined(levels[name])} }};"
        lines += [f"variable {name} {{", states, *_properties(attributes), "}"]
    for name in model.graph.nodes:
        lines += _table(tables[name], levels)
    return "\n".join([*lines, ""])


def _properties(attributes: Mapping[str, str]) -> Iterator[str]:
    for key, value in attributes.items():
        if key == "pos":
            yield f"  property position = ({value.replace(',', ', ')}) ;"
        elif key != "label":
            yield f"  property {key} = {value} ;"


def _table(table: ProbabilityTable, levels: _Levels) -> Iterator[str]:
    given = f" | {_joined(table.parents)}" if table.parents else ""
    yield f"probability ( {table.variable}{given} ) {{"
    rows = dict(table.rows)
    for setting in product(*(levels[parent] for parent in table.parents)):
        yield f"  {f'({_joined(setting)})' if setting else 'table'} {_joined(rows[setting])};"
    yield "}"


def _joined(values: Sequence[Value]) -> str:
    return ", ".join(map(str, values))
