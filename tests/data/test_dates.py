import numpy as np
import pytest

from jaxtopics.data.columns import parse_numbers
from jaxtopics.data.dates import parse_dates
from jaxtopics.types import InputError


@pytest.mark.parametrize(
    "cells",
    [
        ["2014-10-02", "2015-01-31"],
        ["2014/10/2", " 2015.01.31 "],
        ["02/10/2014", "31/01/2015"],
        ["10/2/14", "1/31/15"],
        ["2.10.2014", "31. 1. 2015"],
        ["Oct 2, 2014", "31 January 2015"],
        ["02-Oct-14", "Saturday, Jan. 31st 2015"],
        ["Thu Oct 02 00:00:00 +0000 2014", "Fri, 30 Jan 2015 19:00:00 EST"],
        ["2014-10-02T05:30:00+05:30", "2015-01-31T00:00:00.000Z"],
        ["10/02/2014 12:00 AM", "01/31/2015, 00:00"],
        ["20141002", "20150131000000"],
        ["41914", "42035.0"],
        ["1412208000", "1422662400000"],
        ["2014年10月2日", "２０１５-０１-３１"],
    ],
)
def test_spellings(cells):
    dates = parse_dates([*cells, "", "N/A", cells[0]])
    np.testing.assert_array_equal(
        dates, np.array(["2014-10-02", "2015-01-31", "NaT", "NaT", "2014-10-02"], "M8[s]")
    )


def test_a_period_is_its_first_day():
    dates = parse_dates(["1790", "1790.0", "2014-10", "201410", "Oct 2014", "10/2014", "2014 Q4", "Q4 2014"])
    np.testing.assert_array_equal(dates, np.array(["1790"] * 2 + ["2014-10"] * 6, "M8[s]"))


def test_an_ambiguous_order_is_asked_for():
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(InputError, match=r"'01/02/2024'.*day first or the month first"):
        parse_dates(cells)
    assert parse_dates(cells, "dmy")[1] == np.datetime64("2024-02-01")
    assert parse_dates(cells, "mdy")[1] == np.datetime64("2024-01-02")
    with pytest.raises(InputError, match="year first"):
        parse_dates(["14-10-02"])


@pytest.mark.parametrize(
    "cell", ["soon", "12", "March 3", "2014-13-01", "01/31/2015", "10:30", "9" * 30, "Oct-14"]
)
def test_what_is_no_date_is_named(cell):
    with pytest.raises(InputError, match=f"document 3 has '{cell}'"):
        parse_dates(["30/01/2015", "31/01/2015", cell])


def test_numbers():
    np.testing.assert_array_equal(parse_numbers(["1,001.5", " −2 ", "", "NA"]), [1001.5, -2, np.nan, np.nan])
    np.testing.assert_array_equal(parse_numbers(["1,5", "1,234"]), [1.5, 1.234])
    np.testing.assert_array_equal(parse_numbers(["1.250,25", "3.000", "7,5"]), [1250.25, 3000, 7.5])
    np.testing.assert_array_equal(parse_numbers(["1\u202f250.25", "3'000", "1.250"]), [1250.25, 3000, 1.25])
    with pytest.raises(InputError, match="decimals or thousands"):
        parse_numbers(["1,234", "7"])
    with pytest.raises(InputError, match="document 2 has 'good'"):
        parse_numbers(["1", "good"])
