"""Small subsets that keep a monotone property."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def shrink(
    items: Sequence[Item], holds: Callable[[frozenset[Item]], bool], trials: int | None = None
) -> frozenset[Item]:
    """A minimal subset for which `holds` is true, dropping early items first.

    `holds` must be true of all the items, and of every superset of a set that has it. Dropping
    whole blocks finds k items among n in O(k log n) trials. If `trials` run out, the subset
    still has the property but may not be minimal.
    """
    kept = frozenset(items)
    blocks = [items] if items else []
    tried = 0
    while blocks and tried != trials:
        block, tried = blocks.pop(), tried + 1
        rest = kept.difference(block)
        if holds(rest):
            kept = rest
        elif len(block) > 1:
            blocks += [block[len(block) // 2 :], block[: len(block) // 2]]
    return kept
