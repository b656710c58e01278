"""The one list of discovery methods and tests. It imports none of them, so reading it is cheap."""

from typing import NamedTuple


class Entry(NamedTuple):
    """Where an implementation is, as "module:attribute", and what it does in one line."""

    reference: str
    summary: str


METHODS = {
    "pc": Entry("discovery.pc:pc", "PC-stable: a CPDAG, assuming no hidden common causes"),
}
TESTS = {
    "fisher-z": Entry("discovery.fisher_z:FisherZ", "partial correlation, for linear relations"),
}
