from datetime import datetime

import numpy as np
import pytest
from babel.dates import format_date
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxtopics.metadata.cells import parse_numbers
from jaxtopics.metadata.dates import parse_dates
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
        ["Thu 02/10/2014", "00:00 31 01 2015"],
        ["2014/10/02 09:00:00 AM GMT+9", "Fri Jan 30 2015 20:30:00 GMT-0330 (Newfoundland Standard Time)"],
        ["2. Oktober 2014", "sam. 31 janv. 2015"],
        ["2 октября 2014 г.", "sáb., 31 de enero de 2015"],
        ["Reviewed in Spain on October 2, 2014", "31/Jan/2015:01:00:00 +0100"],
        ["2014/10/02 午前 12:00", "2015년 1월 31일 오전 9:00 KST"],
        ["2102014", "31012015"],
        ["201410020000", "2015013100"],
        ["2.10.14", "31.1.15"],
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


@pytest.mark.parametrize(
    ("cells", "order", "first"),
    [
        (["Tue 05/03/2024", "11:00 05/03/2024", "05 03 2024", "05032024", "05.03.24"], "dmy", "2024-03-05"),
        (["Fri 05/03/2024", "11:00 05/03/2024", "05 03 2024", "05032024", "05.03.24"], "mdy", "2024-05-03"),
        (["21.03.05", "21-Mar-05", "210305", "21/3/5"], "ymd", "2021-03-05"),
        (["12-Jan-70", "12/01/70"], "dmy", "1970-01-12"),
        (["Jan-24", "Jan '24", "janvier 2024", "202401"], "ym", "2024-01-01"),
        (["mar., 5 mar. 2024", "5 März 2024", "5 marca 2024"], None, "2024-03-05"),
        (["mar 9 gen 2024", "9 janv. 2024 (mar.)", "2024-W02-2", "20240109_1030"], None, "2024-01-09"),
        (["201410"], "dmy", "2014-10-01"),
    ],
)
def test_the_order_governs_every_spelling(cells, order, first):
    assert set(parse_dates(cells, order).astype("M8[D]")) == {np.datetime64(first)}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["21.01.01", "21.02.12", "22.03.23"], "day first or the year first"),
        (["210305", "210417"], "day first or the year first"),
        (["03.05.2024"], "day first or the month first"),
        (["201011", "201012"], "--date-order"),
        (["12-Jan-55"], "1955 or in 2055"),
        (["5 Brumaire 2024"], "not a date"),
        (["24-Jan"], "without its year"),
        (["March 24"], "not a date"),
        (["3 days ago"], "not a date"),
    ],
)
def test_nothing_is_guessed(cells, message):
    with pytest.raises(InputError, match=message):
        parse_dates(cells)


DAYS = [
    (order, mark.join({"d": "%d", "m": "%m", "y": year}[part] for part in order))
    for order in ("dmy", "mdy", "ymd")
    for mark in ("/", "-", ".", " ", "")
    for year in ("%y", "%Y")
] + [("dmy", "%d-%b-%y"), ("mdy", "%B %d, %Y"), ("ymd", "%Y %b %d")]
AROUND = ["{}", " {} ", "%a {}", "{} (%A)", "%H:%M {}", "{} %H:%M", "%A, {} at %I:%M %p", "{}, %H:%M UTC"]
PAST = st.lists(st.datetimes(datetime(1969, 1, 1), datetime(2026, 12, 31)), min_size=1, max_size=6)


@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(PAST, st.sampled_from(DAYS), st.sampled_from(AROUND))
def test_any_dates_in_one_spelling_come_back_or_are_refused(dates, spelling, around):
    (order, day), unit = spelling, "M8[m]" if "%M" in around else "M8[D]"
    cells, expected = [date.strftime(around.format(day)) for date in dates], np.array(dates, unit)
    np.testing.assert_array_equal(parse_dates(cells, order), expected)
    try:
        np.testing.assert_array_equal(parse_dates(cells), expected)
    except InputError as error:
        assert "--date-order" in str(error)


@pytest.mark.parametrize("language", "ar cs de el es fi fr hi hu id it ja ko nl pl pt ru sv tr uk zh".split())  # noqa: SIM905
@pytest.mark.parametrize("style", ["medium", "long", "full"])
def test_dates_as_each_language_writes_them(language, style):
    dates = [datetime(2020, month, 2 * month + 3) for month in range(1, 13)]
    cells = [format_date(date, style, language) for date in dates]
    np.testing.assert_array_equal(parse_dates(cells), np.array(dates, "M8[s]"))


def test_numbers():
    np.testing.assert_array_equal(parse_numbers(["1,001.5", " −2 ", "", "NA"]), [1001.5, -2, np.nan, np.nan])
    np.testing.assert_array_equal(parse_numbers(["1,5", "1,234"]), [1.5, 1.234])
    np.testing.assert_array_equal(parse_numbers(["1.250,25", "3.000", "7,5"]), [1250.25, 3000, 7.5])
    np.testing.assert_array_equal(parse_numbers(["1\u202f250.25", "3'000", "1.250"]), [1250.25, 3000, 1.25])
    with pytest.raises(InputError, match="decimals or thousands"):
        parse_numbers(["1,234", "7"])
    with pytest.raises(InputError, match="document 2 has 'good'"):
        parse_numbers(["1", "good"])
