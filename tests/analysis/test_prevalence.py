import numpy as np
import pytest
from scipy import stats

from jaxtopics import InputError
from jaxtopics.report import by_group, over_time


def test_intervals_cover_the_true_mean_of_skewed_shares():
    shares = np.random.default_rng(0).dirichlet([0.1, 0.4, 1.5], 2000 * 200)
    low, high = by_group(shares, [str(group) for group in range(2000)] * 200).interval
    covered = ((low < [0.05, 0.2, 0.75]) & (high > [0.05, 0.2, 0.75])).mean(0)
    np.testing.assert_allclose(covered, 0.95, atol=0.02)  # four standard errors


def test_groups_ignore_case_and_blanks_and_sort_numbers_by_value():
    groups = ["BBC", "bbc ", "BBC", "", "10", "9", None]
    found = by_group(np.arange(7)[:, None] / 10, groups)
    assert found.labels == ["9", "10", "BBC"] and found.num_documents.tolist() == [1, 1, 3]
    np.testing.assert_allclose(found.mean[:, 0], [0.5, 0.4, 0.1])
    assert np.isnan(found.interval[0][:, 0]).tolist() == [True, True, False]


def test_the_trend_is_the_regression_on_documents():
    rng = np.random.default_rng(1)
    days = rng.integers(0, 30, 900)
    shares = np.column_stack([rng.beta(1 + days / 9, 5), rng.beta(5, 1 + days / 9), np.full(900, 0.3)])
    trend = over_time(shares, np.datetime64("2020-01-01") + days.astype("m8[D]"), "day").trend
    design = np.column_stack([np.ones(900), days / 29])
    weights = np.linalg.pinv(design)
    residuals = shares - design @ weights @ shares
    by_day = np.eye(30)[days].T @ (weights[1, :, None] * residuals)
    plain = stats.t.ppf(0.975, 28) * np.sqrt((by_day**2).sum(0))
    np.testing.assert_allclose(trend.change, weights[1] @ shares, atol=1e-9)
    assert (trend.high - trend.change > plain).all() and (trend.high - trend.change < 0.1).all()
    assert trend.directions == ["rising", "falling", "no clear trend"]


@pytest.mark.parametrize(
    ("period", "label"),
    [("hour", "1969-12-28T23:00"), ("day", "1969-12-28"), ("week", "1969-12-22"), ("month", "1969-12"),
     ("quarter", "1969-Q4"), ("year", "1969"), ("decade", "1960s")],
)  # fmt: skip
def test_periods(period, label):
    assert over_time(np.ones((2, 1)), ["1969-12-28T23:59", "NaT"], period).labels == [label]


@pytest.mark.parametrize(
    ("unit", "span", "period"),
    [("m", 2000, "hour"), ("h", 900, "day"), ("D", 300, "week"), ("D", 1400, "month"), ("M", 5, "month"),
     ("Y", 3, "year"), ("Y", 230, "decade")],
)  # fmt: skip
def test_the_period_suits_the_dates(unit, span, period):
    dates = np.datetime64("1801", unit) + (np.arange(5000) % span).astype(f"m8[{unit}]")
    assert over_time(np.ones((5000, 1)), dates).period == period


def test_a_stray_document_makes_no_peak():
    found = over_time([[0.9]] + [[0.1]] * 50 + [[0.4]] * 50, ["1970"] + ["2020"] * 50 + ["2021"] * 50)
    assert found.labels[found.peaks[0]] == "2021"


def test_bad_columns_are_named():
    with pytest.raises(InputError, match="2 dates or groups"):
        by_group(np.ones((3, 1)), ["a", "b"])
    with pytest.raises(InputError, match="10,001 different"):
        by_group(np.ones((10_001, 1)), range(10_001))
    with pytest.raises(InputError, match="empty"):
        over_time(np.ones((1, 1)), ["NaT"])
