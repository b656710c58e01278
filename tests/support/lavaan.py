"""Comparing `fit` with lavaan's numbers."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from causaldsl import fit, parse


class Case(NamedTuple):
    model: str
    data: pd.DataFrame
    robust: bool = False

    def fitted(self):
        model = parse(self.model, format="lavaan")
        return fit(model, self.data, robust=self.robust, modifications=True)


def lavaan_numbers(cases):
    """What lavaan.R finds for each case, by name; the message of an error if there is one."""
    with TemporaryDirectory() as name:
        folder, listed = Path(name), {}
        for number, (key, case) in enumerate(cases.items()):
            case.data.to_csv(file := folder / f"{number}.csv", index=False)
            listed[key] = {"model": case.model, "data": str(file), "robust": case.robust}
        (folder / "in").write_text(json.dumps(listed))
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, folder / "in", folder / "out"], check=True)
        return json.loads((folder / "out").read_text())


def name_of(a, operator, b):
    covariance = f"var({a})" if a == b else " <-> ".join(sorted((a, b)))
    names = {"=~": f"{a} -> {b}", "~": f"{b} -> {a}", "~~": covariance, "~1": f"intercept({a})"}
    return names.get(operator, a)


def pairs(found, theirs):
    """The name, our value and lavaan's, of each number that both give."""
    for a, operator, b, value, error, *wald, standardised in theirs["parameters"]:
        error = error or 0  # That of a constant can be the root of a tiny negative number.
        if value == error == 0:  # No edge, or an intercept that is left out.
            continue
        ours = found[name := name_of(a, operator, b)]
        yield name, ours.value, value
        yield f"error of {name}", ours.standard_error or 0, error
        if error > 1e-7:
            mine = ours.z, ours.p_value, *ours.interval
            yield from zip(
                (f"{w} of {name}" for w in ("z", "p", "low", "high")), mine, wald, strict=True
            )
        if ours.standardised is not None:
            yield f"standardised {name}", ours.standardised, standardised
    good, scaled = found.goodness, found.goodness.scaled
    measures = {"chisq": good.chi_square, "df": good.degrees_of_freedom, "srmr": good.srmr}
    if good.degrees_of_freedom:
        measures |= {"pvalue": good.p_value, **_indices(good, "")}
    if scaled:
        measures |= {"chisq.scaled": scaled.chi_square, "pvalue.scaled": scaled.p_value}
        measures |= {"chisq.scaling.factor": scaled.scaling_factor, **_indices(scaled, ".robust")}
    for name, value in theirs["measures"].items():
        if good.degrees_of_freedom or name in measures:
            yield name, measures[name], value
    indices = {each.name: each for each in found.modifications}
    for a, operator, b, index, change, standardised in theirs["modifications"]:
        if ours := indices.get(name := name_of(a, operator, b)):
            yield f"index of {name}", ours.index, index
            yield f"change of {name}", ours.change, change
            if ours.standardised_change is not None and a != b:  # lavaan gives no change there.
                yield f"standardised change of {name}", ours.standardised_change, standardised


def _indices(test, suffix):
    low, high = test.rmsea_interval or (None, None)
    named = {"cfi": test.cfi, "tli": test.tli, "rmsea": test.rmsea}
    named |= {"rmsea.ci.lower": low, "rmsea.ci.upper": high}
    return {name + suffix: value for name, value in named.items()}


def disagreements(found, theirs):
    """The numbers that differ in the third decimal or, past 10, in the fifth digit."""
    return [
        (name, ours, value)
        for name, ours, value in pairs(found, theirs)
        if ours is None or value is None or abs(ours - value) > max(5e-4, 5e-5 * abs(value))
    ]
