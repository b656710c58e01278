"""The noise round a formula: how it enters, the weight that it gives each row, and its draw."""

import math
from typing import Literal, TypeAlias

import numpy as np

from causaldsl.discovery.functional.equations import (
    NORMAL,
    NoiseFamily,
    nearest_families,
    rounded_constant,
)
from causaldsl.ir.formulas import Arithmetic, Call, Constant, Draw, Formula
from causaldsl.kernels.arrays import Floats
from causaldsl.symbolic.shapes import DIGITS, has_shape, mixture_of

Entry: TypeAlias = Literal["adds", "multiplies", "counts"]
_OF_SPREAD, _OF_SIZE = 1e-7, 1e-11  # Residuals below either share of the target's are rounding.
_CLEAR = 3.0  # In nats, or in standard errors.
_HEAVY, _DEGREES = 1.7, 3  # An sd over so many robust ones, and the t that such noise is fitted as.


def is_exact(target: Floats, mean: Floats) -> bool:
    """Whether the residuals are only rounding."""
    rounding = max(_OF_SPREAD * target.std(), _OF_SIZE * abs(target).mean())
    return bool(np.std(target - mean) <= rounding)


def entry_of(target: Floats, mean: Floats, *, may_count: bool) -> Entry:
    """Noise adds, unless Poisson's counts fit, or a spread in proportion to the mean clearly does.

    The second is judged as Laplace noise, which a few far values do not decide.
    """
    if may_count and (target == np.maximum(target.round(), 0)).all() and mean.max() > 0:
        squares = errors_of(target, mean, "counts") ** 2
        if abs(squares.mean() - 1) < min(_CLEAR * squares.std() / math.sqrt(len(mean)), 0.3):
            return "counts"
    if not ((mean > 0).all() or (mean < 0).all()):
        return "adds"
    relative, plain = (np.mean(abs(each)) + 1e-300 for each in (target / mean - 1, target - mean))
    lead = -len(mean) * math.log(relative / plain) - np.log(abs(mean)).sum()
    return "multiplies" if lead > _CLEAR else "adds"


def spread_of(mean: Floats, entry: Entry) -> Floats:
    """The noise's standard deviation in each row, up to a factor."""
    if entry == "counts":
        return np.asarray(np.sqrt(np.maximum(mean, 0.1 * abs(mean).mean())))
    return mean if entry == "multiplies" else np.ones(len(mean))


def errors_of(target: Floats, mean: Floats, entry: Entry) -> Floats:
    """The residuals, in units that are the same in every row."""
    return (target - mean) / spread_of(mean, entry)


def robust_sd(errors: Floats) -> float:
    """From the median absolute deviation, or the plain one if most errors are the same."""
    return 1.4826 * float(np.median(abs(errors - np.median(errors)))) or float(errors.std())


def has_heavy_tails(errors: Floats) -> bool:
    """Whether a few of them would decide a sum of squares."""
    return bool(errors.std() > _HEAVY * robust_sd(errors))


def tail_weights(errors: Floats) -> Floats:
    """√((ν + 1) / (ν + z²)): those of a step towards the fit with t noise (Lange et al. 1989)."""
    z = (errors - np.median(errors)) / robust_sd(errors)
    return np.sqrt((_DEGREES + 1) / (_DEGREES + z**2))


def with_noise(formula: Formula, target: Floats, mean: Floats, entry: Entry) -> Formula | None:
    """The formula with the draw that its residuals could be from, if there is one."""
    if entry == "counts":  # Outside the data a formula may fall below 0.
        return Draw("Poisson", (Call("max", (formula, Constant(0))) if np.ptp(mean) else formula,))
    errors, is_factor = errors_of(target, mean, entry), entry == "multiplies"
    if is_exact(target, mean):
        return formula
    [family] = nearest_families(errors[None])
    # A constant times a draw is the same as one plus a draw, but for the log-normal.
    has_logs = (is_factor or np.ptp(mean) == 0) and (target * mean > 0).all()
    logs = np.log(target / mean) if has_logs else None
    if logs is not None and _straightness(logs, NORMAL) > _straightness(errors, family):
        if has_shape(logs, NORMAL):
            parameters = (rounded_constant(each, DIGITS) for each in (logs.mean(), logs.std()))
            return Arithmetic((formula, Draw("LogNormal", tuple(parameters))), ("*",))
    elif has_shape(errors, family):
        noisy = _plus_noise(Constant(1) if is_factor else formula, errors, family)
        return Arithmetic((formula, noisy), ("*",)) if is_factor else noisy
    if logs is not None and (mixture := mixture_of(logs)):
        return Arithmetic((formula, mixture.formula("LogNormal")), ("*",))
    if np.ptp(mean) == 0:
        return mixture.formula("Normal") if (mixture := mixture_of(target)) else None
    if not (mixture := mixture_of(1 + errors if is_factor else errors)):
        return None
    return Arithmetic((formula, mixture.formula("Normal")), ("*" if is_factor else "+",))


def _plus_noise(base: Formula, errors: Floats, family: NoiseFamily) -> Formula:
    parameters = (rounded_constant(each, DIGITS) for each in family.parameters(errors.std()))
    draw = Draw(family.distribution, tuple(parameters))
    if base == Constant(0) and not family.mean:
        return draw
    operands, signs = [base, draw], [family.sign]
    # Far values may have had little weight, so that the residuals' mean is not 0.
    is_off = abs(errors.mean()) * math.sqrt(len(errors)) > _CLEAR * errors.std()
    if shift := (errors.mean() if is_off else 0) - family.mean * errors.std():
        operands.append(rounded_constant(abs(shift), DIGITS))
        signs.append("+" if shift > 0 else "-")
    if isinstance(base, Arithmetic) and base.operators[0] in "+-":
        operands[:1], signs[:0] = base.operands, base.operators  # type: ignore[assignment]
    return Arithmetic(tuple(operands), tuple(signs))


def _straightness(values: Floats, family: NoiseFamily) -> float:
    expected = family.quantile((np.arange(len(values)) + 0.5) / len(values))
    return float(np.min(np.corrcoef(np.sort(values), expected)))
