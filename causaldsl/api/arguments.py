"""Arguments that functions share: variables by name or by a query, and how to read a table."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from os import PathLike
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeAlias

from causaldsl.data.options import ReadOptions, Tokens
from causaldsl.errors import UsageError, unknown
from causaldsl.graphs.graph import Nodes
from causaldsl.ir.formulas import Variable, parts_of, variables_in
from causaldsl.ir.indices import deepest_lag
from causaldsl.ir.model import Model, quantities_in
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Quantity, Query
from causaldsl.ir.windows import series_in, window

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from causaldsl.data.table import Covariance

Names: TypeAlias = str | Iterable[str]


class FrameLike(Protocol):
    """A pandas or Polars frame. Neither library has to be imported to name it."""

    @property
    def columns(self) -> Any:
        """The names of the columns."""


TableLike: TypeAlias = (
    "str | PathLike[str] | IO[Any] | FrameLike | Mapping[str, ArrayLike] | NDArray[Any]"
    " | Covariance"
)


def variables(
    model: Model,
    names: Names,
    role: str,
    *,
    empty: bool = False,
    latent: bool = False,
    selection: bool = False,
) -> Nodes:
    """The names as a set of the model's observed variables. `role` names the argument in errors.

    `empty`, `latent` and `selection` allow no name at all, latents and selection nodes.
    """
    graph, chosen = model.graph, model.members_of(as_set(names, role))
    if not (chosen or empty):
        raise UsageError(f"{role} needs at least one variable")
    for name in sorted(chosen):
        if name not in graph:
            raise UsageError(f"in {role}: {unknown('variable', name, graph.nodes)}")
        if name in graph.latent and not latent:
            raise UsageError(f"{role} cannot hold '{name}', which is latent")
        if name in graph.selection and not selection:
            raise UsageError(f"{role} cannot hold '{name}', which is a selection node")
    return chosen


def in_window(model: Model, *named: Names, further: int = 0) -> Model:
    """A process's window that holds these names and `further` steps. Other models stay."""
    if not model.is_process:
        return model
    names = model.members_of(name for each in named for name in as_set(each, "an argument"))
    if bare := sorted(names.intersection(series_in(model))):
        raise UsageError(f"'{bare[0]}' is a series, so it needs a time, such as {bare[0]}[t-1]")
    return window(model, deepest_lag(names) + further)


def check_disjoint(**roles: Nodes) -> None:
    """Refuse a variable that stands in two of the arguments."""
    for first, second in combinations(roles, 2):
        if shared := roles[first] & roles[second]:
            raise UsageError(f"'{min(shared)}' cannot be in both {first} and {second}")


def as_set(names: Names, role: str) -> Nodes:
    """The names as a set, whether they came as one or as a collection."""
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    for name in listed:
        if not isinstance(name, str):
            raise UsageError(f"{role} takes a name or a collection of names, not {name!r}")
    return frozenset(listed)


def effect_of(model: Model, query: Query) -> tuple[Nodes, Nodes] | None:
    """The treatments and outcomes that all of the query's terms share, if it has no conditions."""
    effects = {_effect(quantity) for quantity in quantities_in(model, query.formula)}
    return effects.pop() if len(effects) == 1 else None


def _effect(quantity: Quantity) -> tuple[Nodes, Nodes] | None:
    counterfactual = any(isinstance(part, Variable) and part.under for part in parts_of(quantity))
    if counterfactual or quantity.policies or quantity.given or not quantity.do:
        return None
    assert isinstance(quantity, MeanOf | ProbabilityOf)
    asked = [quantity.formula] if isinstance(quantity, MeanOf) else quantity.events
    outcomes = frozenset(name for formula in asked for name in variables_in(formula))
    return frozenset(action.variable for action in quantity.do), outcomes


def read_options(
    *,
    na: Tokens | Mapping[str | None, Tokens] | None = None,
    zero: Tokens | Mapping[str | None, Tokens] | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    kinds: Mapping[str, str] | None = None,
    totals: str | None = None,
    time: str | None = None,
    unit: str | None = None,
    **unknown_keywords: object,
) -> ReadOptions:
    """The checked options of a public function, which calls this as `read_options(**reading)`.

    Type checkers read the keywords from `Unpack[ReadKeywords]`. Jedi, which completes in Jupyter
    and in many editors, does not, but it follows such a call to this signature.
    """
    keywords = dict(locals())
    del keywords["unknown_keywords"]
    # Python's own error for these would name this function, which the user never called.
    return ReadOptions.of(keywords | unknown_keywords)
