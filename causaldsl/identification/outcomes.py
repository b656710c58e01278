"""What a solver finds for one term."""

from typing import NamedTuple

from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.identification.hedge import Hedge
from causaldsl.identification.writer import Plan


class Solution(NamedTuple):
    """A plan, with the name of its method and the variables that the method goes through."""

    plan: Plan
    method: str
    through: Nodes = NO_NODES


class Refusal(NamedTuple):
    """Why there is no plan. That is no verdict: only a checked certificate makes one."""

    reason: str | None = None
    hedge: Hedge | None = None
