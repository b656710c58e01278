"""Prints the kernels' signatures after the rehearsals, and again after calls as users make them."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import causaldsl
from causaldsl.compilation.rehearsals import SEARCHES, plan, rehearse
from causaldsl.discovery.registry import METHODS
from causaldsl.independence.registry import TESTS
from causaldsl.kernels.jit import dispatchers

ROWS = 300
MODEL = "a -> b -> c -> d\na -> c"


def signatures():
    return {
        f"{kernel.__module__}.{kernel.__name__}": sorted(map(str, dispatcher.signatures))
        for kernel, dispatcher in dispatchers.items()
    }


def forms(frame, folder):
    """One table, as users have it."""
    frame.to_csv(file := folder / "table.csv", index=False)
    locked = np.array(frame, float, order="F")
    locked.flags.writeable = False
    gappy = frame.mask(np.eye(*frame.shape, dtype=bool))
    return frame, file, gappy, locked, locked[::-1], np.array(frame, np.float32, order="C")


def use(folder):
    noise = np.random.default_rng(1).uniform(-1, 1, (ROWS, 4))
    numbers = pd.DataFrame(noise.cumsum(axis=1), columns=list("abcd"))
    levels = (numbers > 0).astype(int)
    mixed = numbers.assign(b=levels.b, d=np.digitize(numbers.d, [-0.5, 0.5]))
    for frame in numbers, levels, mixed:
        for table in forms(frame, folder):
            for method in "pc", "boss", "ges":
                causaldsl.discover(table, method)
        for table in forms(frame, folder)[:3]:
            causaldsl.falsify(causaldsl.parse(MODEL), table)
            causaldsl.independence_test(table, "a", "d", ["b"])
    for method in METHODS:
        brief = {"restarts": 2} if method in ("lv-lingam", "notears-admg") else {}
        few = numbers[list("abc")]
        known = "time t; a[t-1] -> b[t]" if METHODS[method].needs_lags else "a -> b"
        causaldsl.discover(few, method, knowledge=causaldsl.parse(known), **brief)
    causaldsl.simulate("examples/warehouse.scm", 10, units=2)
    for test in TESTS:
        for table in forms(levels if test in ("g2", "chi2") else numbers, folder)[:3]:
            causaldsl.independence_test(table, "a", "d", [] if test == "hsic" else ["b"], test)
    for method in "pc", "boss", "gsp", "notears", "notears-admg":
        causaldsl.discover(causaldsl.Covariance(numbers.cov(), ROWS), method)
    for table in numbers, levels, causaldsl.Covariance(numbers.cov(), ROWS):
        causaldsl.fit(causaldsl.parse(MODEL), table)
    for table in (
        *forms(numbers, folder)[:3],
        mixed,
        pd.DataFrame(np.random.default_rng(2).random((9000, 3)), columns=[*"abc"]),
    ):
        causaldsl.fit(causaldsl.parse("a, c -> b"), table, formulas=True)
    for method in "boss", "ges":
        causaldsl.discover(numbers, method, score=lambda y, x: 2.0 * x.shape[1])
    causaldsl.discover(levels, "dagma")
    causaldsl.discover(numbers, "notears", equal_variances=True)
    causaldsl.discover(numbers, "direct-lingam", orient="pc")
    causaldsl.discover(mixed, "pc", colliders="majority", bootstrap=2)


if __name__ == "__main__":
    for job in plan(SEARCHES).values():
        rehearse(job)
    rehearsed = signatures()
    use(Path(sys.argv[1]))
    print(json.dumps([rehearsed, signatures()]))
