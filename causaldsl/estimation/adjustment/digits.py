"""Numbers that stand side by side."""

from collections.abc import Sequence


def told_apart(values: Sequence[float]) -> list[str]:
    """Each value to three digits, or to as many as tell the values apart, rounding error aside."""
    distinct = len({f"{value:.12g}" for value in values})
    digits = next(n for n in range(3, 13) if len({f"{v:.{n}g}" for v in values}) >= distinct)
    # Printing the rounded number again keeps 1230 from being 1.23e+03.
    return [f"{float(f'{value:.{digits}g}'):z.{max(digits, 6)}g}" for value in values]
