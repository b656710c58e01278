"""What `discover` does first with series: its options are checked, and then its table is read."""

from collections.abc import Collection
from typing import Any, NamedTuple

from causaldsl.data.letter_case import variables_in
from causaldsl.data.options import ReadOptions
from causaldsl.data.read import open_cells
from causaldsl.data.series import read_series
from causaldsl.discovery.default import MethodChoice, Requirements
from causaldsl.discovery.plan import SearchPlan
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.series.plan import plan_series_search, series_method
from causaldsl.errors import UsageError
from causaldsl.graphs.graph import Graph
from causaldsl.ir.indices import series_of
from causaldsl.ir.model import Kind, Model
from causaldsl.options import whole_number
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import Workers


class SeriesRequest(NamedTuple):
    """A method for series, and its `lags`; None lets the data choose."""

    choice: MethodChoice
    lags: int | None

    @classmethod
    def checked(
        cls,
        lags: object,
        required: Requirements,
        named: MethodChoice | None,
        rows: object,
        query: object,
    ) -> "SeriesRequest":
        """From the arguments of `discover`."""
        if rows is not None:
            raise UsageError("a covariance matrix has no times, so it takes no lags")
        if query is not None:
            raise UsageError("with lags a bootstrap takes no query; give the result to estimate")
        is_auto = lags is None or (isinstance(lags, str) and lags.casefold() == "auto")
        if isinstance(lags, str) and not is_auto:
            raise UsageError(f"lags is a whole number or 'auto', not {lags!r}")
        return cls(
            series_method(required, named), None if is_auto else whole_number("lags", lags, 1)
        )

    def plan(
        self,
        data: Any,
        options: ReadOptions,
        knowledge: Model | None,
        needed: Collection[str],
        is_resampled: bool,
        running: tuple[int, Workers, ProgressMonitor],
    ) -> SearchPlan:
        """The search on this table."""
        if isinstance(data, Model | Graph | Discovery):
            raise UsageError("lags is for a table; a model cannot stand in for series")
        declared = knowledge.kinds if knowledge else ()
        kinds = options.kinds_with(
            {
                series_of(k.variable): Kind(series_of(k.variable), k.scale, k.levels)
                for k in declared
            }
        )
        needed = {*map(series_of, needed)}
        cells = open_cells(data, options, kinds.values())
        if knowledge:
            cells = cells.renamed(variables_in(cells.names, knowledge))
        series = read_series(cells, kinds, needed=needed)
        return plan_series_search(
            series, self.lags, knowledge, needed, self.choice, running, is_resampled=is_resampled
        )
