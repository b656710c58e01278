"""A bootstrap's query, identified and estimated in each replicate's graph."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

from causaldsl.api.estimate_options import checked_settings
from causaldsl.api.estimation import estimate
from causaldsl.api.models import as_causal_model, as_query
from causaldsl.data.table import Covariance, Table
from causaldsl.discovery.result import GraphEffect
from causaldsl.errors import CausalDslError, DataError, UsageError
from causaldsl.estimation.registry import EstimatorName
from causaldsl.estimation.settings import Settings
from causaldsl.graphs.graph import Graph
from causaldsl.identification.processes import answer_in_time
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.queries import Query
from causaldsl.language.printer import print_query


@dataclass(frozen=True)
class QueryInAnyGraph:
    """A query, and a model without edges that gives its variables their kinds."""

    model: Model
    query: Query
    estimator: EstimatorName | None

    @classmethod
    def about(
        cls,
        data: Table | Covariance,
        knowledge: Model | None,
        query: str | Query,
        estimator: EstimatorName | None,
    ) -> "QueryInAnyGraph":
        """The query, if the data can answer such a one in some graph."""
        if isinstance(data, Covariance):
            raise UsageError("a query is estimated from rows, and a covariance matrix has none")
        checked_settings(Settings(estimator))
        kinds = tuple(Kind(column.name, column.scale, column.levels) for column in data.columns)
        queries = knowledge.queries if knowledge else ()
        model = Model(Graph("dag", data.names, ()), kinds, queries=queries)
        asked = as_query(model, query)
        with suppress(DataError):
            for row in estimate(model, data, asked).answers[:1]:
                if free := [v for v in row.at if not model.kind_of[v.rstrip("'")].levels]:
                    raise UsageError(
                        f"give '{free[0]}' a value in the query: it is continuous, and each "
                        "resample would choose other points"
                    )
        return cls(model, asked, estimator)

    @property
    def text(self) -> str:
        """The query, written out."""
        return print_query(self.query)

    def __call__(self, graph: Graph, data: Table | Covariance) -> GraphEffect:
        """The estimate from these data in this graph, or why there is none."""
        model = replace(self.model, graph=graph)
        identified = False
        try:
            verdict = answer_in_time(as_causal_model(model), self.query)
            if not (identified := verdict.identified):
                return GraphEffect(False)
            # An estimator of effects refuses these graphs, and the spread would lose its zeros.
            estimator = None if verdict.method == "no effect" else self.estimator
            rows = estimate(model, data, self.query, estimator=estimator).answers
        except CausalDslError as error:
            return GraphEffect(identified, failure=str(error))
        values = [(tuple(r.at.items()), r.estimate) for r in rows if r.estimate is not None]
        if not values or not all(math.isfinite(value) for _, value in values):
            return GraphEffect(True, failure="the estimate is not a finite number")
        return GraphEffect(True, tuple(values))
