"""One variable's mechanism: the search, its noise, and the checks that it must pass."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from causaldsl.fitting.result import Alternative
from causaldsl.ir.formulas import Call, Constant, Draw, Formula
from causaldsl.ir.indices import with_bare_indices
from causaldsl.kernels.arrays import Floats
from causaldsl.kernels.evolution import description_length
from causaldsl.kernels.programs import OPERATION, TERM
from causaldsl.language.formula_printer import print_formula
from causaldsl.stats.learners import regress
from causaldsl.symbolic import noise
from causaldsl.symbolic.search import (
    Fitted,
    FormulaSearch,
    Rows,
    front,
    linear_program,
    refitted,
    shortest,
)
from causaldsl.symbolic.writing import formula_of, rounded

_HELD_OUT, _FIRST_ROWS, _MOST_ROWS = 0.25, 400, 6_400
_AMPLE, _ROWS_FOR_OTHERS = 4, 2_000
_MOST_WEIGHINGS, _FAR, _CLEAR, _LEAST_SHARE = 3, 4.0, 3.0, 0.03


class Learnt(NamedTuple):
    """The `formula` with its noise, or None and the `fault`; and the best of each size.

    `errors` (rows,) are its residuals.
    """

    formula: Formula | None
    alternatives: tuple[Alternative, ...]
    fault: str = ""
    errors: Floats | None = None


@np.errstate(all="ignore")  # Most programs overflow somewhere.
def learn(
    search: FormulaSearch, inputs: Sequence[Formula], rows: Rows, parents: Floats, *, is_whole: bool
) -> Learnt:
    """FormulaSearch on part of the rows, check on the rest, and then fit the constants on all.

    The search goes on with weights if the noise calls for them, and with more rows if a check
    fails. `parents` (rows, k) are all that the residuals must not depend on. Only a formula that
    `is_whole`, with no fixed part beside it, can be the rate of a count.
    """
    count = round(len(rows.target) * (1 - _HELD_OUT))
    programs, used, weighings = list[Floats](), _FIRST_ROWS, 0
    entry: noise.Entry = "adds"
    while True:
        programs = search.best_of_each_size(rows.part(slice(min(used, count))), programs)
        # On a few rows a chance rival can take the place of the plain sum.
        rivals = [*programs, linear_program(len(inputs))]
        found = _defined(refitted(rivals, rows.part(slice(min(count, _MOST_ROWS)))), rows)
        mean = rows.predicted(shortest(found).program)
        if not rows.is_binary and weighings < _MOST_WEIGHINGS:
            before = entry
            entry, weights, is_heavy = _weighed(rows, found, may_count=is_whole)
            if len(inputs) and (entry != before or is_heavy):
                rows, weighings = rows._replace(weights=weights), weighings + 1
                continue
        fault = _fault(rows, mean, parents, count, entry)
        if not (fault or _wants_more_rows(found, rows, used)) or used >= min(count, _MOST_ROWS):
            break
        used *= 4
    found = refitted([each.program for each in front(found)], rows)
    program = rounded(shortest(found).program, rows)
    alternatives = tuple(_alternatives(found, program, inputs, rows))
    if fault:
        return Learnt(None, alternatives, fault)
    formula, mean = formula_of(program, inputs), rows.predicted(program)
    if not rows.is_binary:
        noisy = noise.with_noise(formula, rows.target, mean, entry)
        fault = "" if noisy else "no distribution fits its noise"
        is_exact = noise.is_exact(rows.target, mean)
        errors = None if is_exact else noise.errors_of(rows.target, mean, entry)
        return Learnt(noisy, alternatives, fault, errors)
    share = Constant(float(f"{rows.target.mean():.3g}"))
    chance = Call("logistic", (formula,)) if program[OPERATION, -1] else share
    return Learnt(Draw("Bernoulli", (chance,)), alternatives, "", rows.target - expit(mean))


def _defined(found: list[Fitted], rows: Rows) -> list[Fitted]:
    return [each for each in found if np.isfinite(rows.predicted(each.program)).all()]


def _wants_more_rows(found: list[Fitted], rows: Rows, used: int) -> bool:
    """Whether many more rows prefer a larger formula than those that were searched did."""
    if len(rows.target) < _AMPLE * used:
        return False
    on_few = refitted([each.program for each in found], rows.part(slice(used)))
    sizes = [shortest(each).program[OPERATION, -1] for each in (on_few, found)]
    return bool(sizes[0] < sizes[1])


def _weighed(
    rows: Rows, found: list[Fitted], *, may_count: bool
) -> tuple[noise.Entry, Floats, bool]:
    """How the noise enters, the weights (n,) that suit it, and whether its tails are heavy."""
    target, mean = rows.target, rows.predicted(shortest(found).program)
    if noise.is_exact(target, mean):
        return "adds", rows.weights, False
    entry = noise.entry_of(target, mean, may_count=may_count)
    spread = noise.spread_of(mean, entry)
    if entry == "counts" or not noise.has_heavy_tails((target - mean) / spread):
        return entry, 1 / abs(spread), False

    # Least squares rewards a spike that meets a far value, and the median does not.
    def length(program: Floats) -> float:
        sd = noise.robust_sd((target - rows.predicted(program)) / spread)
        return description_length(program, len(target) * sd**2 + 1e-300, len(target), False)

    mean = rows.predicted(min((each.program for each in found), key=length))
    return entry, noise.tail_weights((target - mean) / spread) / abs(spread), True


def _fault(rows: Rows, mean: Floats, parents: Floats, count: int, entry: noise.Entry) -> str:
    """Why the formula or its noise does not fit the rows from `count` on, if it does not."""
    expected = expit(mean) if rows.is_binary else mean
    left = noise.errors_of(rows.target, expected, entry)
    if not parents.size or noise.is_exact(rows.target, expected):
        return ""
    if not rows.is_binary and entry != "counts":  # Far values would hide any pattern.
        left = (left - np.median(left)).clip(*(_FAR * noise.robust_sd(left) * np.array([-1, 1])))
    if share := _share_explained(parents, left, count):
        return f"on held-out rows a flexible learner explains {share:.0%} of what the best leaves"
    if not rows.is_binary and _share_explained(parents, abs(left), count // 2):
        return "the spread round the best changes with the parents, and not in proportion to it"
    return ""


def _share_explained(parents: Floats, values: Floats, first_held_out: int) -> float:
    """What a flexible learner explains of the values in held-out rows, if that is clear.

    It learns from the rows before `first_held_out`. `parents` is (rows, m).
    """
    known, held = slice(first_held_out), slice(first_held_out, None)
    if not np.ptp(values[known]):
        return 0.0
    guess = regress(parents[known], values[known])(parents[held])
    plain = (values[held] - values[known].mean()) ** 2
    gains = plain - (values[held] - guess) ** 2
    is_clear = gains.mean() * math.sqrt(len(gains)) > _CLEAR * gains.std()
    share = float(gains.mean() / plain.mean()) if is_clear else 0.0
    return share if share > _LEAST_SHARE else 0.0


def _alternatives(
    found: list[Fitted], chosen: Floats, inputs: Sequence[Formula], rows: Rows
) -> list[Alternative]:
    """Those that fit better than every smaller one. `chosen` is the best, once it is rounded."""
    alternatives: dict[int, Alternative] = {}
    least, best, few = np.inf, shortest(found).length, rows.part(slice(_ROWS_FOR_OTHERS))
    for length, program in found:
        mean = rows.predicted(program)
        error = float(np.std(rows.target - (expit(mean) if rows.is_binary else mean)))
        size = int(np.sum(program[OPERATION, : int(program[OPERATION, -1])] != TERM))
        is_beaten = size in alternatives and alternatives[size].excess <= length - best
        if (error < least or length == best) and not is_beaten:
            shown = chosen if length == best else rounded(program, few)
            written = print_formula(formula_of(shown, inputs, simplifies=length == best))
            alternatives[size] = Alternative(size, with_bare_indices(written), length - best, error)
            least = min(least, error)
    return sorted(alternatives.values(), key=lambda each: each.size)
