"""The colours of drawings and plots: Okabe and Ito's, or tints of them, and greys.

Each use also differs in shape, weight or lightness, so that it survives printing in black.
"""

INK, FAINT, GREY, WHITE = "#1a1a1a", "#8c8c8c", "#e4e4e4", "#ffffff"
BLUE, VERMILION, GREEN, PALE_ORANGE = "#0072b2", "#d55e00", "#009e73", "#fbe3ad"


def tikz_colour(colour: str) -> str:
    """A colour such as "#0072b2" as the value of a TikZ option."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"
