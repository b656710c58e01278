"""Algebra that counts its work first, so that it stops with a reason instead of hanging."""

from math import comb, prod

from sympy import Expr, Pow, Rational, S, cancel, factor_terms

from causaldsl.errors import CausalDslError

STEPS = 60_000
MAX_EXPONENT = 100
MAX_DEPTH = 30
_MAX_BITS = 4_000
_MOST_CANCELLED_TERMS = 200
_MOST_CANCELLED_SYMBOLS = 16
_UNDEFINED = (S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, S.ImaginaryUnit)


class NoFormulaError(CausalDslError):
    """The model does not settle the quantity, or this method does not reach it."""


class BudgetSpentError(CausalDslError):
    """The algebra has grown too large."""


class Budget:
    """Steps left for one method on one query. It counts terms, never time."""

    def __init__(self, steps: int = STEPS) -> None:
        self._left = steps

    def spend(self, steps: int) -> None:
        """Take the steps, or raise if there are not that many."""
        self._left -= steps
        if self._left < 0:
            raise BudgetSpentError("the algebra spent its budget")

    def expand(self, formula: Expr) -> Expr:
        """The formula multiplied out, paid for in advance."""
        self.spend(self._terms(formula, 0))
        return formula.expand(power_exp=False, power_base=False, log=False)

    def tidy(self, formula: Expr) -> Expr:
        """The formula multiplied out or, if it is a small fraction, in lowest terms."""
        self._terms(formula, 0)
        above, below = formula.as_numer_denom()
        if below.is_number:
            return self.expand(formula)
        terms = self._terms(above, 0) + self._terms(below, 0)
        if terms > _MOST_CANCELLED_TERMS or len(formula.free_symbols) > _MOST_CANCELLED_SYMBOLS:
            return formula
        self.spend(20 * terms)
        return factor_terms(cancel(formula))

    def _terms(self, formula: Expr, depth: int) -> int:
        """A bound on the number of terms once it is multiplied out."""
        self.spend(1)
        if depth > MAX_DEPTH:
            raise BudgetSpentError("the formula nests too deeply")
        if formula.is_Rational:
            require_small(formula)
        elif formula.is_Atom and formula in _UNDEFINED:
            raise NoFormulaError("the value is undefined")
        counts = [self._terms(part, depth + 1) for part in formula.args]
        if formula.is_Add:
            return sum(counts)
        if formula.is_Mul:
            return prod(counts)
        if formula.is_Pow and formula.exp.is_Rational:
            require_small(S.One, formula.exp)
            power = int(abs(formula.exp))
            return max(counts[0], comb(counts[0] + power - 1, power))
        self.spend(sum(counts) + depth**2 * bool(counts))  # sympy rereads nested calls.
        return 1


def require_defined(*formulas: Expr) -> None:
    """Refuse what comes of dividing by 0, or of a root or logarithm out of its range."""
    if any(
        each.has(*_UNDEFINED) or (each.is_number and each.is_real is False) for each in formulas
    ):
        raise NoFormulaError("the value is undefined")


def denominators(formula: Expr) -> tuple[Expr, ...]:
    """What the formula divides by, other than numbers."""
    below = {p.base for p in formula.atoms(Pow) if p.exp.is_negative and p.free_symbols}
    return tuple(sorted(below, key=str))


def require_small(base: Expr, exponent: Expr = S.One) -> None:
    """Refuse a power that would take long to work out."""
    numbers = base.atoms(Rational)
    bits = max((max(abs(n.p), n.q).bit_length() for n in numbers), default=0)
    size = abs(exponent.as_coeff_Add()[0]) if not exponent.is_number else abs(exponent)
    if size > MAX_EXPONENT or bits * size > _MAX_BITS:
        raise BudgetSpentError("a power or a number is too large")
