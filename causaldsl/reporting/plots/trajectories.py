"""Plots of what a process's equations give: its paths, and a response over a horizon."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from causaldsl.reporting.plots.canvas import Plot
from causaldsl.reporting.plots.curves import Curve, overlaid, stacked
from causaldsl.simulation.computation import HORIZON, Computation

if TYPE_CHECKING:
    import pandas as pd

_POINTS, _SHARES = 500, (0.05, 0.95)


def trajectory_plot(runs: Mapping[str, "pd.DataFrame"]) -> Plot | None:
    """A panel for each series of numbers. Where a point stands for several rows, it has a band."""
    panels: dict[str, list[Curve]] = defaultdict(list)
    is_pooled = False
    for label, frame in runs.items():
        stride = max(-(-frame["t"].nunique() // _POINTS), 1)
        times = frame["t"] - (frame["t"] - frame["t"].min()) % stride
        for name in frame.select_dtypes("number").columns.difference(["t", "unit"], sort=False):
            groups = frame[name].astype(float).dropna().groupby(times)
            if not len(means := groups.mean()):
                continue
            is_pooled |= (has_band := bool(groups.size().max() > 1))
            band = zip(means.index, *map(groups.quantile, _SHARES), strict=True) if has_band else ()
            points = [*zip(means.index, means, strict=True)]
            panels[str(name)].append(Curve(str(label), points, [*band]))
    caption = "Trajectories."
    if is_pooled:
        caption += " A line is a mean, and its band holds 90% of the values."
    return stacked(panels, "t", caption) if panels else None


def response_plot(result: Computation) -> Plot | None:
    """The query at each step of its horizon, for each setting of its free variables."""
    curves: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    for case in result.cases:
        at = dict(case.at)
        if HORIZON in at and case.value is not None:
            step = float(at.pop(HORIZON))
            label = ", ".join(f"{name} = {value}" for name, value in at.items())
            curves[label].append((step, case.value, 2 * case.standard_error))
    lines = [
        Curve(label, [(x, y) for x, y, _ in own], [(x, y - e, y + e) for x, y, e in own if e])
        for label, own in curves.items()
    ]
    return overlaid(lines, result.query, HORIZON, "The response over time.") if lines else None
