"""Which method to run, and whether a named one can do all that is asked.

docs/validation/discovery.md has the measurements behind the default.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from causaldsl.data.table import Covariance, Table
from causaldsl.discovery.context import DataOrOracle
from causaldsl.discovery.dispatch import checked_options
from causaldsl.discovery.registry import (
    EXACT_CLASSES,
    METHOD_OPTIONS,
    METHODS,
    SCORE_BY_MAKEUP,
    SCORES,
)
from causaldsl.errors import UsageError, unknown
from causaldsl.ir.model import Model
from causaldsl.limits import current_limits

# The most columns on which boss takes seconds, with its restarts and without, by its kind of score.
BOSS_COLUMNS = {"linear": (300, 1_000), "blocks": (150, 300), "counts": (150, 150)}
# The most on which exact costs no more than boss.
EXACT_COLUMNS = {"linear": 12, "blocks": 10, "counts": 7}
FEWEST_ROWS, NOISE_ROWS = 10, 200
# False edges grow with the number of pairs, unless each must pay more: a penalty of at least this
# on so many columns, and penalty × ln(rows) at least so many times ln(columns).
MANY_COLUMNS, MANY_COLUMNS_PENALTY, WIDE_PENALTY = 100, 3.0, 2.8
# A few functions only approximate a curve, and with more rows than this the rest would make edges.
CURVED_ROWS = 2_000
# Each option that a choice may set, and that of the user's which it might not suit.
_OVERRULED_BY = {"start": "restarts", "restarts": "start", "penalty": "score"}


class Requirements(NamedTuple):
    """What the user asks of a method."""

    options: Mapping[str, object]
    latents: bool = False
    evidence: bool = False
    cycles: bool = False
    may_be_exact: bool = True
    """False in series, and in a bootstrap, which must resume as a stored one began."""
    contexts: int = 0
    """The experiments that are pooled, each of which adds a column."""


class MethodChoice(NamedTuple):
    """A method and its options, and why it was chosen unless the user named it."""

    method: str
    options: dict[str, object]
    reason: str | None = None


def named_method(method: str, required: Requirements) -> MethodChoice:
    """The method, if it can do all that is asked."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if required.cycles and method == "fci":
        method = "cyclic-fci"
    entry, options = METHODS[method], dict(required.options)
    checked_options(method, options)
    if required.cycles and not entry.cycles:
        able = ", ".join(name for name, each in METHODS.items() if each.cycles)
        raise UsageError(
            f"{method} assumes no feedback, and cycles says that there may be some; name no "
            f"method, or one of {able}"
        )
    if entry.cycles and "graph_class" in entry.options and (required.latents or required.cycles):
        has_latents, has_cycles = entry.allows(options)
        asked = has_latents or required.latents, has_cycles or required.cycles
        wider = next(name for name, own in EXACT_CLASSES.items() if own == asked)
        if options.setdefault("graph_class", wider) != wider:
            raise UsageError(f"latents and cycles ask for the graph class {wider}; leave one out")
    if required.latents and not entry.latents:
        alike = entry.needs_lags, entry.cycles
        able = ", ".join(
            n for n, e in METHODS.items() if e.latents and (e.needs_lags, e.cycles) == alike
        )
        raise UsageError(
            f"{method} assumes no hidden common causes, and latents says that there may be some; "
            f"name no method, or one of {able}"
        )
    if required.evidence and not METHODS[method].evidence:
        able = ", ".join(name for name, each in METHODS.items() if each.evidence)
        raise UsageError(
            f"{method} keeps no tests that explain its graph; name no method, or one of {able}"
        )
    return MethodChoice(method, options)


def default_method(source: DataOrOracle, required: Requirements, score: str | None) -> MethodChoice:
    """The best method among those that can do all that is asked, for data that `score` fits."""
    given = dict(required.options)
    if str(given.get("device")) == "cpu":  # Every method runs there.
        del given["device"]
    required = required._replace(options=given)
    ranking = _ranking(source, required, score)
    if not required.may_be_exact or callable(given.get("score")) or _unmet("exact", required):
        ranking = [each for each in ranking if each.method != "exact"]
    for method, own, reason in ranking:
        if not _unmet(method, required):
            if method != (first := ranking[0].method):
                asked = " and ".join(_unmet(first, required))
                reason = f"it has {asked}, unlike {first}, the first choice for these data"
            kept = {name: own[name] for name in own if _OVERRULED_BY.get(name) not in given}
            return MethodChoice(method, kept | given, reason)
    raise _no_default(required)


def _ranking(source: DataOrOracle, required: Requirements, score: str | None) -> list[MethodChoice]:
    """The methods that assume no special noise or functional form, best first."""
    if required.cycles:
        return _with_cycles(source, required, score)
    if isinstance(source, Model):
        return _for_oracle(source, required.latents)
    tested, sparsest = ("fci", "gspo") if required.latents else ("pc", "gsp")
    score = score or SCORE_BY_MAKEUP[source.makeup]
    best, scored = [], _by_score(source, required.latents, score, required.contexts)
    if "test" in required.options:  # A score might miss the very relations that the test is for.
        best = [MethodChoice(tested, {}, "a test is named, and it rests on that test alone")]
    elif callable(required.options.get("score")):
        reason = "a score is given, and it searches best by a score"
        best = [each._replace(reason=reason) for each in scored]
    elif obstacle := _obstacle_to_scores(source):
        best = [MethodChoice(tested, {}, obstacle)]
    return [*best, *scored, MethodChoice(tested, {}), MethodChoice(sparsest, {})]


def _with_cycles(
    source: DataOrOracle, required: Requirements, score: str | None
) -> list[MethodChoice]:
    """Loops keep d-separation only if they are linear or discrete, and only noise directs them."""
    options: dict[str, object] = {} if isinstance(source, Model) else {"cautious": True}
    general = MethodChoice(
        "cyclic-fci", options, "it allows for any loops, and for hidden common causes"
    )
    if isinstance(source, Model) or required.latents or required.contexts:
        return [general]
    tested = MethodChoice("ccd", options, "it allows for loops, if no common cause is hidden")
    if score in ("basis-bic", "mixed-bic", "conditional-bic") or "test" in required.options:
        tested = general._replace(reason="relations may be curved, and it allows for any loops")
    few_valued = sum(bool(column.levels) for column in source.columns)
    if isinstance(source, Covariance) or source.unordered or 2 * few_valued >= len(source.names):
        return [tested]
    count, rows = len(source.names), int(source.is_complete().sum())
    has_rows = rows >= max(NOISE_ROWS, 5 * count, source.rows / 2)
    if not has_rows or count > current_limits().two_step_variables:
        return [tested]
    # Skewed noise bends the regression of a cause on its effect, so only the fit can show a curve.
    reason = "it directs loops by the noise, if relations are linear and no common cause is hidden"
    return [MethodChoice("two-step", {}, reason), tested]


def _for_oracle(model: Model, latents: bool) -> list[MethodChoice]:
    graph, exact = model.graph, "it is exact with a model as an oracle"
    if graph.kind == "cyclic":
        return [MethodChoice("cyclic-fci", {}, f"{exact}, also with loops")]
    hidden = graph.latent or graph.selection or any(link == "<->" for _, link, _ in graph.edges)
    if latents or hidden:
        reason = f"{exact}, also with hidden variables"
        return [MethodChoice("fci", {}, reason), MethodChoice("gspo", {})]
    return [MethodChoice("pc", {}, exact), MethodChoice("gsp", {})]


def _by_score(
    data: Table | Covariance, latents: bool, score: str, contexts: int
) -> list[MethodChoice]:
    count, entry = len(data.names), SCORES[score]
    is_linear = score == "gaussian-bic" or (score == "copula-bic" and not data.unordered)
    kind = "counts" if entry.counts else "linear" if is_linear else "blocks"
    with_restarts, without_restarts = BOSS_COLUMNS[kind]
    method = "boss" if count <= without_restarts else "ges"
    options: dict[str, object] = {}
    if with_restarts < count <= without_restarts:
        options["restarts"] = 0
    penalty = round(WIDE_PENALTY * math.log(count) / math.log(max(data.rows, FEWEST_ROWS)), 1)
    penalty = max(penalty, MANY_COLUMNS_PENALTY * (count > MANY_COLUMNS))
    # BDeu's prior counts the columns already, and curves pay for several coefficients.
    if penalty > entry.default_penalty == SCORES["gaussian-bic"].default_penalty:
        options["penalty"] = penalty
    if score == "basis-bic" and data.rows > CURVED_ROWS:
        options["penalty"] = round(math.sqrt(data.rows / CURVED_ROWS), 1)
    reason = f"it suits {count:,} column{'s' * (count > 1)} and {data.rows:,} rows"
    if latents:
        reason += ", and allows for hidden common causes"
        return [
            MethodChoice(each, {"start": method, **options}, reason) for each in ("fcit", "gfci")
        ]
    best = MethodChoice(method, options, f"{reason}, if no common cause is hidden")
    columns = count + contexts + len(data.derived if isinstance(data, Table) else ())
    most = EXACT_COLUMNS["blocks" if contexts and kind == "linear" else kind]
    is_small = columns <= min(most, with_restarts)
    exact = [best._replace(method="exact")] if is_small else []
    return [*exact, best, MethodChoice("boss", options)]


def _obstacle_to_scores(data: Table | Covariance) -> str | None:
    """Why no search by score can take the data, if none can."""
    count, limits = len(data.names), current_limits()
    if count > limits.ges_variables:
        return f"there are {count:,} columns, and a search by score takes {limits.ges_variables:,}"
    if data.rows < (fewest := count + 2 if isinstance(data, Covariance) else FEWEST_ROWS):
        return f"a score needs {fewest:,} rows for these data, and there are {data.rows:,}"
    width = sum(max(len(column.levels) - 1, 1) for column in data.columns)
    if data.makeup == "mixed" and width > limits.mixed_bic_columns:
        most = limits.mixed_bic_columns
        return f"the levels make {width:,} numbers a row, and a score takes {most:,}"
    return None


def _unmet(method: str, required: Requirements) -> list[str]:
    entry = METHODS[method]
    unmet = [f"the option {name}" for name in sorted(required.options) if name not in entry.options]
    if required.evidence and not entry.evidence:
        unmet.append("tests that explain it")
    return unmet


def _no_default(required: Requirements) -> UsageError:
    if strangers := set(required.options).difference(METHOD_OPTIONS):
        return unknown("option", min(strangers), sorted([*METHOD_OPTIONS, "time_limit"]))
    able = [
        name
        for name, each in METHODS.items()
        if (each.latents or not required.latents)
        and (each.cycles == required.cycles or ("graph_class" in each.options and each.cycles))
        and not (each.needs_lags or _unmet(name, required))
    ]
    switches = [name for name in ("latents", "cycles", "evidence") if getattr(required, name)]
    asked = " and ".join([*sorted(required.options), *switches])
    if able:
        return UsageError(f"for {asked}, name the method: {', '.join(able)}")
    return UsageError(f"no method takes {asked} together")
