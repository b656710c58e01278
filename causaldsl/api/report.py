"""`report`: gather everything that a model and its data give."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Unpack, cast

from causaldsl.api.arguments import Names, TableLike, read_options
from causaldsl.api.drawing import draw
from causaldsl.api.graphs import implications
from causaldsl.api.identification import identify
from causaldsl.api.models import HasModel, ModelLike, as_legal_model, as_model, as_query
from causaldsl.data.options import ReadKeywords
from causaldsl.errors import UsageError
from causaldsl.estimation.settings import LearnerLike, MissingPolicy, Population
from causaldsl.identification.implications import Implications
from causaldsl.ir.model import Model, roles_in
from causaldsl.ir.queries import OPTION_FORMS, Query
from causaldsl.language.printer import print_query
from causaldsl.limits import current_limits
from causaldsl.options import Seed
from causaldsl.reporting.report import QueryReport, Report, attempt, illustrated

if TYPE_CHECKING:
    from causaldsl.discovery.result import Discovery
    from causaldsl.estimation.registry import EstimatorName


def report(
    model: ModelLike,
    data: "TableLike | Mapping[str, TableLike] | None" = None,
    *,
    query: str | Query | Iterable[str | Query] | None = None,
    title: str = "Causal analysis",
    estimator: "EstimatorName | None" = None,
    learner: LearnerLike | None = None,
    treatment_learner: LearnerLike | None = None,
    terms: str | None = None,
    adjust: Names | None = None,
    population: Population | None = None,
    benchmark: Names | None = None,
    missing: MissingPolicy | None = None,
    weights: str | None = None,
    clusters: str | None = None,
    frequencies: str | None = None,
    level: float | None = None,
    folds: int | None = None,
    bootstrap: int | None = None,
    seed: "Seed | None" = None,
    threads: int | None = None,
    **reading: Unpack[ReadKeywords],
) -> Report:
    """Gather a model's answers, assumptions, methods, diagnostics and proofs in one document.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    data
        A table, or a mapping from sources to tables, as for `estimate`. With it, or with files
        that the model names, the implications are tested and the queries estimated.
    query
        One query or several. By default they are all of the model's.
    title
        The document's title.
    estimator, learner, treatment_learner, terms, adjust, population, benchmark, missing
        As for `estimate`. Each holds for every query, and wins over its `using`.
    weights, clusters, frequencies, level, folds, bootstrap, seed, threads
        Likewise.
    **reading
        How to read the table: `na`, `zero`, `decimal`, `separator`, `encoding`, `columns`,
        `exclude`, `kinds`, `totals`, `time` and `unit`.

    Returns
    -------
    Report
        It renders as HTML, Markdown, LaTeX or Typst.

    Examples
    --------
    >>> import causaldsl
    >>> found = causaldsl.report("examples/smoking.scm", title="Smoking")
    >>> found.render("markdown").splitlines()[0]
    '# Smoking'
    """
    keywords = {name: value for name, value in locals().items() if name in OPTION_FORMS}
    read_options(**reading)
    discovery = cast("Discovery", model) if isinstance(model, HasModel) else None
    is_cpag = discovery is not None and discovery.graph.kind == "cpag"
    model = as_model(model) if is_cpag and data is None and query is None else as_legal_model(model)
    if not isinstance(title, str):
        raise UsageError(f"the title is text, not {title!r}")
    asked = model.queries if query is None else query
    several = [asked] if isinstance(asked, str) or not isinstance(asked, Iterable) else asked
    queries = [as_query(model, each) for each in several]
    answers = [_answer(model, each) for each in queries]
    drawn = partial(draw, discovery or model, query=_shown_query(model, queries))
    most = current_limits().report_entries
    implied = Implications(model, (), (), ()) if is_cpag else implications(model, limit=most)
    found = Report(title, model, attempt(drawn), implied, {}, tuple(answers), {}, discovery)
    if data is None and not any(source.file for source in model.data):
        if chosen := sorted(name for name, value in keywords.items() if value is not None):
            raise UsageError(f"'{chosen[0]}' is an option of the estimates, which need data")
        return found
    # A report without data does not wait for the numerical libraries.
    from causaldsl.api.report_data import with_data

    return with_data(found, data, queries, keywords | dict(reading))


def _shown_query(model: Model, queries: Sequence[Query]) -> Query | None:
    """The first query, if all of them set its treatments and ask about its outcomes."""
    roles = [roles_in(model, query.formula) for query in queries]
    is_shared = roles and all(roles[0][0] <= x and roles[0][1] <= y for x, y in roles)
    return queries[0] if is_shared else None


def _answer(model: Model, query: Query) -> QueryReport:
    result = attempt(partial(identify, model, query))
    return (
        QueryReport(print_query(query), result) if isinstance(result, str) else illustrated(result)
    )
