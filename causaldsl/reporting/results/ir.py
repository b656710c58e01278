"""Models as documents."""

from causaldsl.ir.groups import outer_edges
from causaldsl.ir.model import Model
from causaldsl.language.printer import print_model
from causaldsl.reporting.document import Code, Document
from causaldsl.reporting.numbers import counted
from causaldsl.reporting.render import prints


@prints(Model, is_scm=True)
def describe_model(model: Model, style: str) -> Document:
    """The model's .scm text."""
    return [Code(print_model(model))]


def summary(model: Model) -> str:
    """The kind of graph, and how many there are of each thing that the file declares."""
    graph = model.graph
    counts = [
        (len(graph.observed), "observed variable", "observed variables"),
        (len(graph.latent), "latent", "latents"),
        (len(graph.selection), "selection node", "selection nodes"),
        (len(model.groups), "group", "groups"),
        (len(outer_edges(model)), "edge", "edges"),
        (len(model.mechanisms), "equation", "equations"),
        (len(model.domains), "other domain", "other domains"),
        (len(model.sources), "source of data", "sources of data"),
        (len(model.missing), "variable with gaps", "variables with gaps"),
        (len(model.queries), "query", "queries"),
    ]
    parts = [counted(count, one, many) for count, one, many in counts if count]
    kind = "Cyclic graph" if graph.kind == "cyclic" else graph.kind.upper()
    return f"{kind} with {', '.join(parts) or 'nothing in it'}"
