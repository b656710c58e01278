"""Tetrad's knowledge files: tiers, and forbidden and required edges."""

import re
from collections.abc import Mapping, Sequence

from causaldsl.errors import Span
from causaldsl.formats.draft import Draft, listed
from causaldsl.formats.losses import check_links, check_names
from causaldsl.ir.model import Model
from causaldsl.language.names import shown

_SECTIONS = ("addtemporal", "forbiddirect", "requiredirect")


def read(draft: Draft) -> None:
    """Read the three sections. Required edges become the model's arrows."""
    section = None
    tiers: dict[int, list[str]] = {}
    signs: dict[int, tuple[str, Span]] = {}
    for line, span in draft.lines():
        if line.lower() in _SECTIONS:
            section = line.lower()
        elif line.lower() == "/knowledge" or line.startswith(("//", "#")):
            continue
        elif section == "addtemporal" and (tier := re.match(r"(\d{1,9})([*-]*)(?:\s|$)", line)):
            tiers.setdefault(int(tier[1]), []).extend(_names(draft, line[tier.end() :], span))
            signs[int(tier[1])] = signs.get(int(tier[1]), ("",))[0] + tier[2], span
        elif section in _SECTIONS[1:] and len(pair := _names(draft, line, span)) == 2:
            if section == "requiredirect":
                draft.edge(pair[0], "->", pair[1], span)
            else:
                draft.state(f"forbid {listed(pair[:1])} -> {listed(pair[1:])}", span)
        else:
            raise draft.text.failure(
                span,
                "expected a numbered tier under 'addtemporal', or two names under 'forbiddirect' "
                "or 'requiredirect'",
            )
    _state_tiers(draft, dict(sorted(tiers.items())), signs)


def _names(draft: Draft, line: str, span: Span) -> list[str]:
    names = line.replace(",", " ").split()
    if pattern := next((name for name in names if "*" in name), None):
        message = f"wildcards are not expanded; replace {shown(pattern)} with the columns' names"
        raise draft.text.failure(span, message)
    return [draft.node(name, span) for name in names]


def _state_tiers(
    draft: Draft, tiers: Mapping[int, Sequence[str]], signs: Mapping[int, tuple[str, Span]]
) -> None:
    """A star forbids arrows within a tier, and a dash those that skip the next tier."""
    filled = {number: names for number, names in tiers.items() if names}
    if len(filled) > 1:
        draft.state(f"tiers {' < '.join(map(listed, filled.values()))}", signs[min(filled)][1])
    count = 0
    for number, names in filled.items():
        sign, span = signs[number]
        barred = list(names) if "*" in sign else []
        if "-" in sign:
            barred += [name for later in filled if later > number + 1 for name in filled[later]]
        count += len(names) * len(barred)
        draft.check_count(count, span)
        for name in names:
            if others := [other for other in barred if other != name]:
                draft.state(f"forbid {listed([name])} -> {listed(others)}", span)


def write(model: Model, style: str) -> str:
    """The longest of the `tiers` statements, what is forbidden, and the arrows as required."""
    check_links(model.graph, ("->",), style)
    check_names(model.graph.nodes, r"(?!#|//)[^\s,*]+", style)
    orders = (list(map(sorted, each.tiers)) for each in model.tiers)
    tiers = max(orders, key=lambda order: (sum(map(len, order)), order), default=[])
    forbidden = {(rule.first, rule.second) for rule in model.forbidden}
    forbidden |= {(rule.second, rule.first) for rule in model.forbidden if rule.link == "--"}
    sections = (
        [f"{number} {' '.join(tier)}" for number, tier in enumerate(tiers, 1)],
        [f"{a} {b}" for a, b in sorted(forbidden)],
        [f"{a} {b}" for a, _, b in model.graph.edges],
    )
    blocks = ("\n".join([name, *lines]) for name, lines in zip(_SECTIONS, sections, strict=True))
    return "/knowledge\n" + "\n\n".join(blocks) + "\n"
