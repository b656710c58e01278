"""Overlap and balance as small, self-contained SVG pictures."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

WIDTH, MARGIN = 560, 24
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#888888"
MAX_COVARIATES, MAX_LABEL = 40, 28
# The usual limit for a standardised difference.
BALANCED = 0.1


def plots(diagnostics: Mapping[str, Any]) -> dict[str, str]:
    """Each picture under a name that is safe for a file: "overlap", "balance", "overlap-2" …"""
    found = {}
    for number, comparison in enumerate(diagnostics.get("comparisons", ()), 1):
        suffix = f"-{number}" if number > 1 else ""
        title = comparison["treatment"]
        found[f"overlap{suffix}"] = overlap_plot(comparison["overlap"], title)
        if comparison["balance"]:
            found[f"balance{suffix}"] = balance_plot(comparison["balance"], title)
    return found


def overlap_plot(overlap: Mapping[str, Any], title: str) -> str:
    """Mirrored histograms of the score: the last arm above the axis, the other below."""
    arms, edges, axis, reach = overlap["arms"], overlap["edges"], 140, 85
    tallest = max(max(arm["counts"]) / arm["rows"] for arm in arms)
    step = (WIDTH - 2 * MARGIN) / (len(edges) - 1)
    shapes = []
    for arm, side, colour in zip(reversed(arms), (-1, 1), (ORANGE, BLUE), strict=False):
        for place, count in enumerate(arm["counts"]):
            height = reach * count / arm["rows"] / tallest
            shapes.append(
                f'<rect x="{MARGIN + place * step:.1f}" y="{min(axis, axis + side * height):.1f}" '
                f'width="{step - 1:.1f}" height="{height:.1f}" fill="{colour}"/>'
            )
        label = f"{arm['arm']} ({arm['rows']:,} rows)"
        shapes.append(_text(MARGIN, axis + 4 + side * (reach + 12), label, colour=colour))
    shapes += [
        _line(MARGIN, axis, WIDTH - MARGIN, axis),
        _text(MARGIN, 262, f"{edges[0]:.3g}"),
        _text(WIDTH / 2, 262, overlap["score"], "middle"),
        _text(WIDTH - MARGIN, 262, f"{edges[-1]:.3g}", "end"),
    ]
    return _picture(f"Overlap for {title}", 276, shapes)


def balance_plot(balance: Sequence[Mapping[str, Any]], title: str) -> str:
    """Absolute standardised differences before and after weighting, the worst first."""
    rows = sorted(balance, key=lambda row: -abs(row["after"]))[:MAX_COVARIATES]
    widest = max(1.5 * BALANCED, *(abs(row[key]) for row in rows for key in ("before", "after")))
    left, top, bottom = 210, 50, 56 + 16 * len(rows)

    def across(difference: float) -> float:
        return float(left + (WIDTH - MARGIN - left) * abs(difference) / widest)

    shapes = [
        _text(left, 40, "before weighting", colour=ORANGE),
        _text(left + 130, 40, "after weighting", colour=BLUE),
        *(_line(across(at), top, across(at), bottom) for at in (0, BALANCED)),
        *(_text(across(at), bottom + 14, f"{at:.2g}", "middle") for at in (0, BALANCED, widest)),
        _text(across(widest / 2), bottom + 30, "standardised difference", "middle"),
    ]
    for place, row in enumerate(rows):
        y, name = top + 12 + 16 * place, row["covariate"]
        label = name if len(name) <= MAX_LABEL else name[: MAX_LABEL - 1] + "…"
        shapes.append(_text(left - 10, y + 4, label, "end"))
        shapes += [
            f'<circle cx="{across(row[key]):.1f}" cy="{y}" r="4" fill="{colour}"/>'
            for key, colour in (("before", ORANGE), ("after", BLUE))
        ]
    cut = f" (the worst {len(rows)} of {len(balance)})" if len(rows) < len(balance) else ""
    return _picture(f"Balance for {title}{cut}", bottom + 42, shapes)


def _escaped(text: str) -> str:
    """XML has no way to write a control character."""
    return escape("".join(c if c.isprintable() else " " for c in text))


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = "#222222") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{_escaped(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{GREY}"/>'


def _picture(title: str, height: int, shapes: Sequence[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" font-family="sans-serif" font-size="12">'
        f'<title>{_escaped(title)}</title><rect width="100%" height="100%" fill="white"/>'
        f"{_text(MARGIN, 20, title)}{''.join(shapes)}</svg>"
    )
