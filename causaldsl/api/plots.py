"""Plots of what unfolds over time."""

from collections.abc import Mapping

import pandas as pd

from causaldsl.errors import UsageError
from causaldsl.estimation.diagnostics import RegimeDiagnostics
from causaldsl.estimation.result import Estimate
from causaldsl.reporting.plots.canvas import Plot
from causaldsl.reporting.plots.curves import survival_plot
from causaldsl.reporting.plots.trajectories import response_plot, trajectory_plot
from causaldsl.simulation.computation import Computation


def plot(subject: pd.DataFrame | Mapping[str, pd.DataFrame] | Computation | Estimate) -> Plot:
    """Plot trajectories, a response over a horizon, or survival curves.

    Parameters
    ----------
    subject
        What `simulate` gives for a process, or several such tables by their labels; what `compute`
        gives with a `horizon`; or an estimate of the risk of an event.

    Returns
    -------
    Plot
        The plot, which gives SVG and TikZ.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.load("examples/warehouse.scm")
    >>> runs = {"as it is": causaldsl.simulate(model, 60)}
    >>> runs["mindful"] = causaldsl.simulate(model, 60, do="mindful")
    >>> causaldsl.plot(runs).svg[:4]
    '<svg'
    """
    found = None
    if isinstance(subject, Computation):
        found = response_plot(subject)
    elif isinstance(subject, Estimate) and isinstance(subject.details, RegimeDiagnostics):
        found = survival_plot(subject.details, subject.level)
    elif isinstance(subject, pd.DataFrame | Mapping):
        runs = {"": subject} if isinstance(subject, pd.DataFrame) else subject
        if runs and all(isinstance(each, pd.DataFrame) and "t" in each for each in runs.values()):
            found = trajectory_plot(runs)
    if found is None:
        raise UsageError(
            "plot takes a process's simulation, with its column t; a computation with a horizon; "
            "or an estimate of the risk of an event"
        )
    return found
