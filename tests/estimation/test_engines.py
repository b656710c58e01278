"""Every estimand under every estimator that takes it: pinned, true, in agreement, and covering.

engines.json has the name that each result reports, its value and its standard error.
"""

import itertools
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from support.studies import STUDIES, truth

import causaldsl as cd
from causaldsl.errors import OverlapError
from causaldsl.estimation.registry import ESTIMATOR_NAMES, ESTIMATORS
from causaldsl.estimation.waves.estimator import OWN_ESTIMATORS

PINNED = json.loads(Path(__file__).with_name("engines.json").read_text())
NAMES = ["default", *ESTIMATOR_NAMES]


def test_the_names_that_an_ide_offers_are_those_of_the_registry():
    registered = {name for entry in ESTIMATORS for name in entry.names}
    assert set(ESTIMATOR_NAMES) == registered | set(OWN_ESTIMATORS)


def option(name):
    return {"estimator": None if name == "default" else name}


@pytest.mark.slow
@pytest.mark.parametrize("shape", STUDIES)
def test_the_estimators_keep_their_values_and_agree(shape):
    study, found = STUDIES[shape], []
    for name in NAMES:
        if name not in PINNED[shape]:
            with pytest.raises(cd.CausalDslError):
                study.estimate(0, 2000, **option(name))
            continue
        result, (reported, value, error) = (
            study.estimate(0, 2000, **option(name)),
            PINNED[shape][name],
        )
        assert result.estimator == reported
        assert result.estimate == pytest.approx(value, abs=0.02 * error)
        assert result.standard_error == pytest.approx(error, rel=0.02)
        assert abs(result.estimate - truth(study)) < 3.5 * result.standard_error
        found.append(result)
    for first, second in itertools.combinations(found, 2):
        larger = max(first.standard_error, second.standard_error)
        assert abs(first.estimate - second.estimate) < 2 * larger


@pytest.mark.slow
@pytest.mark.parametrize("shape", STUDIES)
def test_default_intervals_cover_and_are_no_wider_than_the_spread_needs(shape):
    """Of 50 sets, true 95% intervals cover fewer than 43 once in 300 times.

    One small set may lack overlap by chance, and counts as a miss.
    """
    study, results = STUDIES[shape], []
    for seed in range(50):
        with suppress(OverlapError):
            results.append(study.estimate(seed, 600))
    assert len(results) >= 49
    assert sum(r.interval[0] <= truth(study) <= r.interval[1] for r in results) >= 43
    spread = np.std([result.estimate for result in results], ddof=1)
    assert 0.7 < np.median([result.standard_error for result in results]) / spread < 1.4
