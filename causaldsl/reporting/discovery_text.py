"""A discovered graph as an .scm file."""

from causaldsl.discovery.result import Conflict, Discovery
from causaldsl.language.printer import print_graph, print_name


def print_discovery(discovery: Discovery) -> str:
    """The graph, under comments that say how it was found and what was overruled."""
    facts = {"method": discovery.method, **discovery.options, "rows": discovery.rows}
    comments = [", ".join(f"{key} {value}" for key, value in facts.items() if value is not None)]
    if discovery.conflicts:
        comments.append(
            f"conflicts: {len(discovery.conflicts)} "
            "(no DAG agrees with every test, so these verdicts were overruled)"
        )
        comments += [f"  {_describe(conflict)}" for conflict in discovery.conflicts]
    else:
        comments.append("conflicts: none")
    return "".join(f"# {_one_line(line)}\n" for line in comments) + print_graph(discovery.graph)


def _describe(conflict: Conflict) -> str:
    left, middle, right = map(print_name, (conflict.left, conflict.middle, conflict.right))
    fate = "found but dropped" if conflict.tested_collider else "not found but forced"
    return f"collider {fate}: {left} -> {middle} <- {right}"


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
