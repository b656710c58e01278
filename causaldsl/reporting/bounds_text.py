"""The bounds on a query, for a terminal and for LaTeX."""

from collections.abc import Iterator

from causaldsl.identification.bounds.result import Bounds
from causaldsl.identification.expressions import Operation
from causaldsl.identification.result import Identification
from causaldsl.identification.symbolic import Expression
from causaldsl.reporting.narration import Narrator

_WIDTH = 88


def bounds_as_text(result: Identification, narrator: Narrator) -> Iterator[str]:
    """The lines of one paragraph; none if there is nothing to say."""
    if bounds := result.bounds:
        yield _heading(bounds)
        for label, end in (("at least ", bounds.lower), ("at most  ", bounds.upper)):
            first, *rest = _wrapped(end, narrator)
            yield f"    {label}{first}"
            yield from (f"    {' ' * len(label)}{line}" for line in rest)
    yield from _remarks(result, narrator)


def bounds_as_latex(result: Identification, narrator: Narrator) -> Iterator[str]:
    """The same, as the lines of a LaTeX fragment."""
    if bounds := result.bounds:
        yield _heading(bounds).replace("é", r"\'e")
        yield r"\begin{align*}"
        yield rf"  \text{{at least}} \quad & {_stacked(bounds.lower, narrator)} \\"
        yield rf"  \text{{at most}} \quad & {_stacked(bounds.upper, narrator)}"
        yield r"\end{align*}"
    yield from _remarks(result, narrator)


def _heading(bounds: Bounds) -> str:
    return f"Bounds ({bounds.method}; {'sharp' if bounds.sharp else 'not known to be sharp'}):"


def _remarks(result: Identification, narrator: Narrator) -> Iterator[str]:
    if result.bounds and result.bounds.any_value:
        yield f"Any value of {narrator.names(result.bounds.any_value)} gives the same bounds."
    if kinds := result.bounding.undeclared:
        names = narrator.names(kind.variable for kind in kinds)
        scale = "binary" if all(kind.scale == "binary" for kind in kinds) else None
        how = "'binary', or 'discrete' with levels," if scale else "'discrete' with levels"
        gain = "bring an instrument into the bounds" if result.bounds else "give bounds"
        yield f"Declaring {names} as {how} would {gain}."


def _is_extreme(node: Expression) -> bool:
    return isinstance(node, Operation) and node.operator in ("max", "min")


def _signed_extremes(node: Expression) -> list[tuple[str, Expression]]:
    """The terms of a sum of maxima and minima, with their signs; none for any other formula."""
    is_sum = isinstance(node, Operation) and node.operator == "+"
    terms = [
        ("minus", t.parts[0]) if isinstance(t, Operation) and t.operator == "-" else ("plus", t)
        for t in (node.parts if is_sum else [node])
    ]
    return terms if terms[0][0] == "plus" and all(_is_extreme(t) for _, t in terms) else []


def _wrapped(node: Expression, narrator: Narrator) -> list[str]:
    """A long maximum or minimum gets a line for each of its operands."""
    write = narrator.printer.doprint
    lines: list[str] = []
    for sign, term in _signed_extremes(node) if len(write(node)) > _WIDTH else []:
        head = f"{narrator.printer.fill(sign, '', '').lstrip() if lines else ''}{term.operator}("
        operands = f",\n{' ' * len(head)}".join(map(write, term.parts))
        lines += f"{head}{operands})".split("\n")
    return lines or [write(node)]


def _stacked(node: Expression, narrator: Narrator) -> str:
    write, text = narrator.printer.doprint, ""
    for sign, term in _signed_extremes(node):
        rows = r" \\ {}".join(map(write, term.parts))
        stack = rf"\{term.operator}\left\{{\begin{{array}}{{l}} {rows} \end{{array}}\right\}}"
        text = narrator.printer.fill(sign, rf"{text} \\ & {{}}", stack) if text else stack
    return text or str(write(node))
