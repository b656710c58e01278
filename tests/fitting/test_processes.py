import numpy as np
import pytest
import statsmodels.api as sm
from support.series import ARROWS, COHORT, cohort, series

from causaldsl import UsageError, fit, parse, simulate

ROWS = series(0, 2_000)


def test_the_estimates_and_errors_are_those_of_least_squares_on_the_lags():
    found = fit(parse(ARROWS), ROWS)
    causes = sm.add_constant(np.column_stack([ROWS.a[:-2], ROWS.b[1:-1]]))
    twin = sm.OLS(ROWS.b[2:].to_numpy(), causes).fit()
    ours = [found[name] for name in ("intercept(b[t])", "a[t-2] -> b[t]", "b[t-1] -> b[t]")]
    assert [each.value for each in ours] == pytest.approx(twin.params, abs=1e-6)
    assert [each.standard_error for each in ours] == pytest.approx(twin.bse, rel=0.002)
    assert (len(found.parameters), found.problems, found.goodness.cfi) == (14, (), None)
    assert simulate(found.model, 20_000).c.std() == pytest.approx(ROWS.c.std(), rel=0.06)


def test_a_table_given_the_last_step_is_counted():
    chain = parse("time t; x[t] ~ Bernoulli(0.2 + 0.6*x[t-1])")
    found = fit(parse("time t; x[t-1] -> x[t]"), simulate(chain, 5_000))
    assert found["P(x[t] = 1 | x[t-1] = 1)"].value == pytest.approx(0.8, abs=0.03)
    assert len(found.parameters) == 4


def test_noise_that_remembers_its_past_widens_the_errors():
    found = fit(parse("time t; observed a[t]"), ROWS)
    assert found["intercept(a[t])"].standard_error == pytest.approx(1 / (0.4 * 2_000**0.5), rel=0.2)
    assert "a[t] depends on its past" in found.problems[0]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("latent u; u[t-1] -> u[t] -> a[t]", "lasts from step to step"),
        ("a[t-1] <-> d[t]", "within one step"),
    ],
)
def test_a_past_that_the_table_does_not_screen_off_is_refused(more, message):
    with pytest.raises(UsageError, match=message):
        fit(parse(f"{ARROWS}; {more}"), ROWS)


def test_events_are_refused():
    with pytest.raises(UsageError, match="estimate gives the risks"):
        fit(parse(COHORT), cohort(100))
