"""Every cap on size and work, how to change one, and the budget that counts work.

Code reads a cap when it needs it, as `current_limits().boss_variables`. The caps in force are the
defaults, then those in the environment variable `CAUSALDSL_LIMITS`, then those of each enclosing
`limited` block. No cap reads the clock, so no result depends on the machine's speed.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from functools import lru_cache, partial
from typing import Any, ParamSpec, Self, TypeVar, dataclass_transform

from causaldsl.errors import LimitError, UsageError, unknown
from causaldsl.options import whole_number

ENVIRONMENT_VARIABLE = "CAUSALDSL_LIMITS"

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_ERROR = "an error"
_UNDECIDED = "the verdict may be `undecided`"
_NO_WITNESS = "without another certificate, the verdict is `undecided`"
_NO_FORMULA = "the entry has no formula, and says why"
_LOOSER = "the bounds hold, but may be wider"
_SMALLER = "variables are left out; if the query's own are too many, only a formula gives bounds"
_NEXT_METHOD = "the next method is tried"
_NO_ROBUSTNESS = "there is none, and a line says why"
_CUT = "the report says where it is cut"


def _cap(default: int, unit: str, what: str, beyond: str = _ERROR, ceiling: int = 2**53) -> int:
    """A field of `Limits`: `what` has at most `default` of `unit`, and `beyond` happens past it.

    A `ceiling` guards the depth of a recursion or the width of an integer.
    """
    metadata = {"unit": unit, "what": what, "beyond": beyond, "ceiling": ceiling}
    return field(default=default, metadata=metadata)


@dataclass_transform(kw_only_default=True, frozen_default=True)
def _keyword_fields(cls: type[_Result]) -> type[_Result]:
    """A frozen dataclass whose fields an editor offers as the keywords of its own `__init__`."""
    # Methods generated for this many fields would take milliseconds at every start.
    return dataclass(frozen=True, init=False, repr=False, eq=False)(cls)


@_keyword_fields
class Limits:
    """The caps on size and work. Each is a whole number, and a keyword changes it.

    `current_limits()` gives those in force, and `limited` changes them. The `metadata` of each
    field holds its `unit`, `what` it caps, what happens `beyond` it, and its `ceiling`.
    """

    # Models and queries
    model_bytes: int = _cap(10 * 2**20, "bytes", "A model file, or a graph file of another tool")
    model_variables: int = _cap(20_000, "variables", "A model")
    model_edges: int = _cap(1_000_000, "edges", "Arrows and `forbid`, with groups expanded")
    source_variables: int = _cap(
        1_000_000, "variables", "All `data` statements together, with `*` expanded"
    )
    bracket_depth: int = _cap(200, "levels", "Nested brackets", ceiling=200)
    query_parts: int = _cap(100_000, "parts", "A query, with the queries that it names written out")
    query_depth: int = _cap(250, "levels", "The nesting of such a query", ceiling=250)
    defined_parameter_parts: int = _cap(
        1_000_000, "parts", "Defined params, written out in each other or in the equations"
    )
    constraint_steps: int = _cap(10_000_000, "steps", "Solving the constraints on params")
    network_entries: int = _cap(1_000_000, "entries", "The tables of a BIF, XMLBIF or Hugin file")
    dagitty_beta_work: int = _cap(
        20_000_000,
        "variables × edges",
        "Standardising the weights for dagitty",
        "the export has no `beta`",
    )

    # Graphs
    frontdoor_tries: int = _cap(10_000, "sets", "The search for the next minimal front-door set")
    optimality_paths: int = _cap(
        10_000, "paths", "The proof that an adjustment set is optimal among hidden variables"
    )
    mag_search_edges: int = _cap(
        500_000, "edges examined", "The search for a MAG in a partly oriented graph"
    )
    implication_steps: int = _cap(
        6_000_000,
        "steps",
        "Each list of `implications`",
        "the list ends, and says that it is incomplete",
    )

    # Identification
    arithmetic_parts: int = _cap(
        10_000, "parts", "The arithmetic around a query's terms, in `identify`"
    )
    arithmetic_depth: int = _cap(100, "levels", "The nesting of that arithmetic", ceiling=100)
    ratio_depth: int = _cap(100, "levels", "Nested ratios in an estimand", ceiling=100)
    derivation_variables: int = _cap(
        24, "variables", "The search for a derivation from several sources", _UNDECIDED
    )
    derivation_steps: int = _cap(6_000_000, "terms × variables", "That search", _UNDECIDED)
    recovery_variables: int = _cap(
        12, "variables", "The search for a formula that recovers a term from gaps", _UNDECIDED
    )
    recovery_steps: int = _cap(1_000_000, "terms", "That search", _UNDECIDED)
    recovery_terms: int = _cap(
        400, "terms", "The criteria for recovery, which go before that search", _UNDECIDED
    )
    counterfactual_branches: int = _cap(
        256, "branches", "The split of a counterfactual into cases", _UNDECIDED
    )
    restated_terms: int = _cap(
        64, "terms", "A query that is restated before it is identified", "nothing is cancelled"
    )
    policy_settings: int = _cap(
        64,
        "settings",
        "The binary natural and assigned values that a policy writes out",
        "only the form with symbols is tried",
    )
    estimand_terms: int = _cap(
        10_000,
        "terms",
        "An estimand with its named parts written out",
        "JSON keeps the parts apart; a Verma constraint is an error",
    )
    witness_variables: int = _cap(
        14, "variables", "The subgraph in which a witness is sought", _NO_WITNESS
    )
    witness_parameters: int = _cap(
        1_500, "parameters", "The family of models in which a witness is sought", _NO_WITNESS
    )
    witness_states: int = _cap(2**17, "joint states", "The mechanisms of that family", _NO_WITNESS)
    witness_jacobian_entries: int = _cap(
        2**21, "entries", "The Jacobian of that family's data", _NO_WITNESS
    )
    witness_work: int = _cap(10**8, "entries computed", "The search for a witness", _NO_WITNESS)
    witness_check_cells: int = _cap(
        2**18, "cells", "Connected variables in the check of a witness", _NO_WITNESS
    )
    counterexample_variables: int = _cap(
        12, "variables", "The distribution that a counterexample tabulates", "the table is left out"
    )
    remedy_steps: int = _cap(
        12_000,
        "steps",
        "The search for what would identify a query",
        "the remedies found so far are given",
    )
    algebra_steps: int = _cap(
        60_000, "terms", "The algebra of each method on equations", _NO_FORMULA
    )
    algebra_exponent: int = _cap(100, "as an exponent", "A power in that algebra", _NO_FORMULA)
    algebra_depth: int = _cap(
        30, "levels", "The nesting of a formula in that algebra", _NO_FORMULA, ceiling=30
    )
    closed_form_settings: int = _cap(
        64, "settings", "The free variables of a closed form", _NO_FORMULA
    )

    # Bounds
    bound_search_variables: int = _cap(
        5,
        "variables",
        "The measured variables that matter to a bound",
        "a term that only the search for a derivation can identify is not used",
    )
    bound_cells: int = _cap(
        4_096, "combinations of levels", "A formula of bounds", "there is no formula"
    )
    bound_parts: int = _cap(10_000, "parts", "A formula of bounds", "there is no formula")
    bound_outcome_values: int = _cap(
        32, "values", "The quantity whose mean a formula bounds value by value", _LOOSER
    )
    bound_instrument_candidates: int = _cap(
        8, "variables", "The search for instruments that tighten a formula", _LOOSER
    )
    bound_instruments: int = _cap(3, "instruments", "A formula of bounds", _LOOSER)
    bound_instrument_levels: int = _cap(
        32, "levels", "An instrument in a formula of bounds", _LOOSER
    )
    bound_stratifiers: int = _cap(
        3, "variables", "The covariates by which a formula of bounds is stratified", _LOOSER
    )
    programme_variables: int = _cap(
        12, "variables", "A programme for bounds from data", "further ones are treated as hidden"
    )
    programme_levels: int = _cap(
        32, "levels", "A variable in that programme", "it is treated as hidden"
    )
    programme_conjunctions: int = _cap(
        20_000, "conjunctions", "The responses in that programme", _SMALLER
    )
    programme_states: int = _cap(5_000, "states", "The response types in that programme", _SMALLER)
    programme_coefficients: int = _cap(
        30_000, "coefficients", "That programme", _SMALLER, ceiling=2**31 - 1
    )
    programme_independent_states: int = _cap(
        256,
        "joint states",
        "Two sets of responses whose independence is used",
        "it is not used, and the bounds are not called sharp",
    )
    programmes: int = _cap(
        128, "programmes", "The bounds of one query", "only a formula gives bounds"
    )
    branch_and_bound_work: int = _cap(
        10_000_000,
        "coefficients × simplex steps",
        "Branch and bound, for each end",
        "the bound proved so far is given, and is not called sharp",
    )

    # Tables and tests
    table_columns: int = _cap(
        20_000,
        "columns",
        "A table; a correlation matrix takes 8 bytes for each cell",
        ceiling=32_767,
    )
    table_memory_percent: int = _cap(
        50,
        "% of memory",
        "A table at 8 bytes a cell, or the contents of a pipe or an unpacked file; the memory "
        "is the machine's, or `ulimit -v`",
        ceiling=100,
    )
    table_line_bytes: int = _cap(50_000_000, "bytes", "A line of a text table", ceiling=2**30)
    column_levels: int = _cap(
        1_000, "levels", "A categorical column in a test or a score", ceiling=32_767
    )
    mixed_test_coefficients: int = _cap(
        2_000, "coefficients", "A logistic model in the test `mixed`"
    )
    gcm_rows: int = _cap(
        20_000, "rows", "The test that confirms a rejection in `falsify`", "a sample is tested"
    )
    verma_strata: int = _cap(
        200,
        "strata",
        "The categorical variables of a regression in a Verma test",
        "the constraint is not tested",
    )

    # Discovery
    skeleton_round_tests: int = _cap(
        10**10, "tests", "A round of `pc`, `fci` or `rfci` without `depth` or `time_limit`"
    )
    skeleton_round_seconds: int = _cap(
        3_600,
        "seconds",
        "Such a round, by the test's own estimate of its cost and not by the clock",
    )
    skeleton_triples: int = _cap(
        10**7, "paths of two edges", "The skeleton of `pc`, `fci` or `rfci`", ceiling=2**31 - 1
    )
    possible_d_sep_seconds: int = _cap(
        10,
        "seconds",
        "A round of Possible-D-SEP without `depth`, by the test's estimate of its cost",
        "the stage ends, and a note says so",
    )
    boss_variables: int = _cap(5_000, "variables", "`boss`")
    environments: int = _cap(200, "values", "A column of environments")
    exact_variables: int = _cap(28, "variables", "`exact`, which holds 8 × 2ᵖ bytes", ceiling=36)
    exact_unpruned: int = _cap(20, "variables", "`exact`, with a score that is not linear")
    m3hc_variables: int = _cap(200, "variables", "`m3hc`")
    ccd_variables: int = _cap(1_000, "variables", "`ccd` and `fask`")
    two_step_variables: int = _cap(500, "variables", "`two-step`")
    ling_variables: int = _cap(200, "variables", "`ling`")
    unmixing_arrows: int = _cap(5_000, "arrows", "What `two-step` and `ling` fit at once")
    bcause_variables: int = _cap(10, "variables", "`bcause`")
    sat_variables: int = _cap(8, "variables", "`sat`")
    boss_cells: int = _cap(
        2**28,
        "cells of 8 bytes",
        "The fits of one thread of `boss`; the default holds 208 parents among 5,000 variables",
    )
    ges_variables: int = _cap(5_000, "variables", "`ges`")
    ges_parents: int = _cap(199, "parents", "A variable in `ges`")
    ges_parent_sets: int = _cap(
        2**14,
        "parent sets",
        "A variable across one class in `ges`; an undirected clique of 16 has more",
    )
    mixed_bic_columns: int = _cap(
        5_000, "columns", "Numbers a row in `mixed-bic`, `copula-bic`, `basis-bic` and their tests"
    )
    gsp_variables: int = _cap(1_000, "variables", "`gsp`")
    gspo_variables: int = _cap(200, "variables", "`gspo`")
    lingam_variables: int = _cap(
        2_000, "variables", "`direct-lingam` and `ica-lingam`, without `orient`"
    )
    lv_lingam_variables: int = _cap(20, "variables", "`lv-lingam`, without `orient`")
    lv_lingam_latents: int = _cap(
        4,
        "latents",
        "`lv-lingam`",
        "the search adds no more, and a larger `latent_count` is an error",
    )
    anm_variables: int = _cap(30, "variables", "`anm`, without `orient`")
    pnl_variables: int = _cap(50, "variables", "`pnl`, without `orient`")
    cam_variables: int = _cap(1_000, "variables", "`cam`, without `orient`")
    continuous_variables: int = _cap(1_000, "variables", "`notears` and `dagma`")
    logistic_score_work: int = _cap(
        2_000_000_000, "distinct rows × variables²", "The logistic score of `notears` and `dagma`"
    )
    admg_variables: int = _cap(50, "variables", "`notears-admg`, for ancestral or bow-free graphs")
    arid_variables: int = _cap(20, "variables", "`notears-admg`, for arid graphs")
    admg_restarts: int = _cap(10_000, "restarts", "`notears-admg`")
    discovery_replicates: int = _cap(100_000, "replicates", "`bootstrap` of `discover`")

    # Simulating and fitting
    random_table_entries: int = _cap(500_000, "entries", "The tables of `random_equations`")
    selection_draws: int = _cap(
        10_000, "units", "What `simulate` draws for each unit that is selected"
    )
    compute_settings: int = _cap(1_024, "settings", "The free variables of a query in `compute`")
    loop_settings: int = _cap(4_096, "settings", "The discrete members of a loop that is solved")
    factor_cells: int = _cap(
        4_000_000,
        "cells",
        "A factor in variable elimination",
        "`compute` tries its next method; in `estimate` it is an error",
    )
    elimination_cells: int = _cap(
        2**28, "cells", "All the factors of one elimination in `compute`", _NEXT_METHOD
    )
    gaussian_cells: int = _cap(
        2**25, "variables × noises", "The exact linear-Gaussian method of `compute`", _NEXT_METHOD
    )
    fit_weights: int = _cap(2_000, "weights", "The linear equations of `fit`")
    fit_table_entries: int = _cap(1_000_000, "entries", "A table in `fit`")
    fit_incomplete_entries: int = _cap(
        3_000, "entries", "The tables that meet missing values, in `fit`"
    )
    fit_completions: int = _cap(
        2_000_000,
        "completions",
        "The ways to fill the missing values of categorical columns, in `fit`",
    )
    fit_robust_variables: int = _cap(80, "variables", "`fit --robust` with missing values")
    modification_products: int = _cap(50_000_000, "indices × weights", "`fit --modifications`")

    # Estimation
    estimate_settings: int = _cap(2_000, "settings", "The free variables of a query in `estimate`")
    estimate_folds: int = _cap(100, "folds", "`folds` of `estimate`")
    estimate_draws: int = _cap(100_000, "draws", "`bootstrap` of `estimate`")
    indicator_cells: int = _cap(
        30_000_000, "rows × columns", "Instruments, or a treatment's levels, in a linear model"
    )
    discrete_work: int = _cap(
        2_000_000_000, "cells", "The estimator `discrete`, over all its draws"
    )
    intervention_outcomes: int = _cap(
        1_000, "outcomes", "A formula of a named intervention, in `discrete`"
    )
    estimand_products: int = _cap(
        256, "products", "An estimand for iterated regression, multiplied out"
    )
    simulation_terms: int = _cap(
        2_000, "terms", "The estimator `simulation`, with each ratio counted once"
    )
    simulation_codes: int = _cap(
        300, "values", "A column of undeclared codes in the estimator `simulation`"
    )
    simulation_fits: int = _cap(500, "fitted conditionals", "The estimator `simulation`")
    simulation_work: int = _cap(
        10**9, "values fitted and drawn", "The estimator `simulation`, over all its runs"
    )
    possible_effect_graphs: int = _cap(
        500, "graphs", "The search for the possible effects in a class"
    )
    robustness_means: int = _cap(
        32, "means", "A query that gets a robustness value", _NO_ROBUSTNESS
    )
    robustness_cells: int = _cap(
        200_000_000, "strata × cells", "A robustness value from `discrete`", _NO_ROBUSTNESS
    )

    # Drawings and reports
    drawing_nodes: int = _cap(
        200,
        "nodes",
        "A drawing, with its squares; `convert --to dot` passes a larger graph to another tool",
    )
    drawing_edges: int = _cap(500, "edges", "A drawing")
    drawing_extent: int = _cap(
        14_000,
        "points",
        "The width or height of a drawing, which PDF and TeX restrict",
        ceiling=14_000,
    )
    report_entries: int = _cap(100, "entries", "A list or table in a report", _CUT)
    report_steps: int = _cap(200, "steps", "A derivation in a report", _CUT)
    report_plots: int = _cap(8, "plots", "A query in a report", _CUT)
    report_graphs: int = _cap(40, "graphs", "The cut graphs of a query in a report", _CUT)
    report_graph_elements: int = _cap(2_000, "nodes and edges", "Those graphs together", _CUT)

    def __init__(self, /, **changes: float) -> None:
        for name, value in changes.items():
            checked = whole_number(f"the limit {name}", value, 1, _ceiling(name))
            object.__setattr__(self, name, checked)

    @property
    def changes(self) -> dict[str, int]:
        """The caps that differ from their defaults, by name."""
        return {
            name: value
            for name, value in sorted(vars(self).items())
            if value != getattr(Limits, name)
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Limits) and self.changes == other.changes

    def __hash__(self) -> int:
        return hash(tuple(self.changes.items()))

    def __repr__(self) -> str:
        return f"Limits({', '.join(f'{name}={value}' for name, value in self.changes.items())})"


def _ceiling(name: str) -> int:
    if name not in Limits.__dataclass_fields__:
        raise unknown("limit", name, (each.name for each in fields(Limits)))
    return int(Limits.__dataclass_fields__[name].metadata["ceiling"])


_in_force: ContextVar[Limits] = ContextVar("limits")


def current_limits() -> Limits:
    """The caps that are in force here.

    Examples
    --------
    >>> causaldsl.current_limits().boss_variables
    5000
    """
    return _in_force.get(None) or _parse_limits(os.environ.get(ENVIRONMENT_VARIABLE, ""))


@lru_cache(maxsize=1)
def _parse_limits(text: str) -> Limits:
    """The caps that text such as `boss_variables=8000,witness_work=1e9` sets."""
    changes = {}
    for setting in filter(str.strip, text.split(",")):
        name, _, value = setting.partition("=")
        try:
            changes[name.strip()] = int(value) if value.strip().isdigit() else float(value)
        except ValueError:
            raise UsageError(
                f"{ENVIRONMENT_VARIABLE} holds {setting.strip()!r}; write NAME=NUMBER with commas "
                "between, such as boss_variables=8000,witness_work=1e9"
            ) from None
    try:
        return Limits(**changes)
    except UsageError as error:
        raise UsageError(f"{ENVIRONMENT_VARIABLE}: {error}") from None


@contextmanager
def limited(**changes: float) -> Iterator[Limits]:
    """Change some caps within a `with` block.

    The change holds in this thread or task, and in the threads and processes that causaldsl
    starts from it. Blocks nest.

    Parameters
    ----------
    **changes
        Fields of `Limits`, each with a positive whole number.

    Examples
    --------
    >>> with causaldsl.limited(boss_variables=8000) as limits:
    ...     limits
    Limits(boss_variables=8000)
    """
    asked = Limits(**changes)  # Through this call, an editor finds the keywords.
    limits = Limits(**{**current_limits().changes, **vars(asked)})
    token = _in_force.set(limits)
    try:
        yield limits
    finally:
        _in_force.reset(token)


def carrying_limits(job: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """`job`, to be run in another thread or process under the caps that are in force here.

    It can be pickled if `job` can.
    """
    return partial(_call_under, current_limits(), job)


def _call_under(
    limits: Limits, job: Callable[..., _Result], /, *args: Any, **kwargs: Any
) -> _Result:
    token = _in_force.set(limits)
    try:
        return job(*args, **kwargs)
    finally:
        _in_force.reset(token)


def naming_limit(limit: str, message: str) -> str:
    """`message`, and the name of the field of `Limits` to raise, if it can be raised."""
    if _ceiling(limit) <= getattr(current_limits(), limit):
        return message
    return f"{message} (the limit {limit} can be raised)"


def limit_error(limit: str, message: str) -> LimitError:
    """The error for input past the field `limit`. `message` gives the size and the cap."""
    return LimitError(naming_limit(limit, message))


class BudgetSpentError(LimitError):
    """Counted work has used up its `Budget`."""


class Budget:
    """Steps that one piece of work may take. It counts, and never reads the clock.

    `work` names that work in the error, and `limit` is the field of `Limits` that the steps
    come from, if they do.
    """

    __slots__ = ("_limit", "_work", "left")

    def __init__(self, steps: float, work: str = "the search", limit: str | None = None) -> None:
        self.left = steps
        self._work = work
        self._limit = limit

    @classmethod
    def of(cls, limit: str, work: str = "the search") -> Self:
        """As many steps as the field `limit` now allows."""
        return cls(getattr(current_limits(), limit), work, limit)

    def afford(self, steps: float = 1) -> bool:
        """Take the steps, and say whether there were that many."""
        self.left -= steps
        return self.left >= 0

    def spend(self, steps: float = 1) -> None:
        """Take the steps, or raise `BudgetSpentError`."""
        self.left -= steps
        if self.left < 0:
            message = f"{self._work} spent its budget"
            raise BudgetSpentError(naming_limit(self._limit, message) if self._limit else message)
