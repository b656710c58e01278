"""How strong a hidden confounder would have to be to explain an effect away."""

from math import sqrt


def robustness_value(effect: float, scale: float) -> float:
    """The share of residual variance, of outcome and treatment alike, that removes the effect.

    The bias is at most scale * share / sqrt(1 - share), where the scale's square is the product
    of the mean squares of the outcome's residuals and of the effect's representer (Chernozhukov
    et al. 2022). In a linear model this is the robustness value of Cinelli and Hazlett (2020).
    """
    if effect <= 0:
        return 0.0
    return 2 / (1 + sqrt(1 + 4 * (scale / effect) ** 2))


def e_value(ratio: float) -> float:
    """The risk ratio, with treatment and outcome, that removes `ratio` (VanderWeele, Ding 2017)."""
    ratio = max(ratio, 1 / ratio)
    return ratio + sqrt(ratio * (ratio - 1))
