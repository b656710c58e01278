"""A long table's times, as people write them."""

import pandas as pd
import pytest
from support.series import ARROWS, series

from causaldsl import DataError, fit, parse

MODEL, ROWS = parse(ARROWS), series(0, 200)


def slope(rows, **reading):
    found = fit(MODEL, rows, **reading)
    return found.rows, round(found["a[t-2] -> b[t]"].value, 8)


def dated(frequency, spelling="%Y-%m-%d"):
    return ROWS.assign(
        when=pd.date_range("2003-01-01", periods=200, freq=frequency).strftime(spelling)
    )


@pytest.mark.parametrize(
    "rows",
    [
        dated("D"),
        dated("D", "%d/%m/%Y"),
        dated("D", "%m/%d/%Y"),
        dated("B", "%d.%m.%Y"),
        dated("ME"),
        dated("QS"),
        dated("W", "%d %b %Y"),
        dated("h", "%Y-%m-%d %H:%M"),
        ROWS.assign(Year=1800 + ROWS.index),
        dated("MS", "%YM%m"),
        dated("D", "%Y%m%d").rename(columns={"when": "date"}),
        dated("MS", "%Y%m").rename(columns={"when": "month"}),
        ROWS.assign(year=(1970 + ROWS.index / 12).to_numpy().round(2)),
        ROWS.assign(time=0.1 * ROWS.index),
    ],
)
def test_any_spelling_and_order_of_the_times_gives_the_same(rows, tmp_path):
    rows[::-1].to_csv(tmp_path / "table.csv", index=False)
    assert slope(tmp_path / "table.csv") == slope(ROWS)


def test_no_lag_reaches_across_a_gap_or_from_one_unit_to_the_next():
    halves = ROWS.assign(id=ROWS.index // 100, t=ROWS.index % 100)
    apart = ROWS.assign(day=ROWS.index + 5 * (ROWS.index >= 100))
    assert slope(halves) == slope(apart)
    assert slope(halves)[0] == 196


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS.assign(day=ROWS.index // 2), "have the same time"),
        (ROWS.assign(time=ROWS.index**1.3), "not evenly spaced"),
        (ROWS.assign(year=ROWS.index // 12, month=ROWS.index % 12), "parts of a time"),
        (ROWS.assign(day=ROWS.index.where(ROWS.index != 7)), "is blank"),
        (ROWS.assign(firm=ROWS.index % 5, fyear=ROWS.index // 5), "units and the times of a panel"),
        (ROWS.assign(obs=ROWS.index)[::-1], "counts the rows down"),
        (ROWS.drop(columns="c"), "no column for the series 'c'"),
    ],
)
def test_times_that_give_no_steps_are_refused(rows, message):
    with pytest.raises(DataError, match=message):
        slope(rows)


def test_the_index_of_a_frame_holds_times_and_units():
    days = pd.date_range("2015", periods=200)
    assert (
        slope(ROWS.set_index(days)[::-1]) == slope(ROWS.set_index(days.to_period())) == slope(ROWS)
    )
    halves = ROWS.assign(id=ROWS.index // 100, t=ROWS.index % 100)
    assert slope(halves.set_index(["t", "id"]).sort_index()) == slope(halves)
    assert slope(ROWS.drop(index=[50, 51])) == slope(ROWS.assign(t=ROWS.index).drop(index=[50, 51]))


def test_a_result_says_what_put_the_rows_in_order():
    assert "Order in time: as the rows stand" in str(fit(MODEL, ROWS))
    assert fit(MODEL, dated("D")).reading.order == "by when"
