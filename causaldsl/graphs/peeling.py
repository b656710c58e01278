"""Taking nodes off a graph for as long as a test allows it."""

from collections import deque
from collections.abc import Callable


def peel(adjacent: dict[str, set[str]], can_go: Callable[[str], bool]) -> list[str]:
    """Remove nodes from `adjacent`, in place, until none can go, and list them in that order.

    A node is tested again only when it has lost a neighbour. Ties go by name, last first.
    """
    gone = []
    queue = deque(sorted(adjacent, reverse=True))
    queued = set(queue)
    while queue:
        node = queue.popleft()
        queued.remove(node)
        if can_go(node):
            gone.append(node)
            near = adjacent.pop(node)
            for other in near:
                adjacent[other].remove(node)
            queue.extend(sorted(near - queued))
            queued |= near
    return gone
