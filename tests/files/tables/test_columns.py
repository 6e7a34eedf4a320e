"""Conventions that a column shows, or takes from the rest of its file."""

from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest

from dtanalysis import InputError, TableOptions
from dtanalysis.files.tables.data_quality import lost_code
from dtanalysis.files.tables.reading import TableFiles, as_table
from dtanalysis.files.tables.writing import write_table


def read(path, kind, **options):
    return as_table(path, TableOptions(**options)).read("x", kind).checked().to_list()


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("x\tshare\n2.400\t0,5\n75\t1,25\n", [2400, 75]),
        ('x,share\n2.400,"0,5"\n75,"1,25"\n', [2400, 75]),
        ("x\tshare\n2.400\t0.5\n75\t1.25\n", [2.4, 75]),
        ("x\tshare\n2.400\t0,5\n7.5\t1,25\n", [2.4, 7.5]),
        ("x\tcodes\n2.400\t4,1,7\n75\t2,9,3\n", [2.4, 75]),
        ("x\tshare\n2,400\t0.5\n75\t1.25\n", [2400, 75]),
        ("x\tn\n2.400 €\t1\n75 €\t2\n", [2400, 75]),
        ("x\tn\n$2,400\t1\n$75\t2\n", [2400, 75]),
        ("x\tn\n$2.400\t1\n$7.5\t2\n", [2.4, 7.5]),
    ],
)
def test_a_lone_mark_before_three_digits(write, text, numbers):
    assert read(path := write("t.txt", text), "number") == numbers
    assert as_table(path).typed()["x"].to_list() == numbers


@pytest.mark.parametrize("text", ["x\tn\n2.400 €\t1\n", "x\ta\tb\n2.400\t0,5\t0.5\n"])
def test_a_mark_that_nothing_settles_is_refused(write, text):
    with pytest.raises(InputError, match=r"could be 2\.4 or 2400"):
        read(write("t.txt", text), "number")


def test_a_late_decimal_comma_in_another_column_stops_a_stream(write):
    path = write(
        "t.tsv", "x\tshare\tnote\n" + f"2.400\t1\t{'n' * 200}\n" * 50_000 + "3.100\t0,5\tn\n"
    )
    with pytest.raises(InputError, match="decimal="):
        for table, _ in TableFiles(path).batches():
            table.read("x", "number")


@pytest.mark.parametrize("mark", "/-.")
def test_a_short_year_may_come_first(write, mark):
    path = write("t.csv", f"x,n\n23{mark}06{mark}09,1\n")
    with pytest.raises(InputError, match="could be 2009-06-23 or 2023-06-09"):
        read(path, "date")
    assert read(path, "date", date_order="ymd") == [date(2023, 6, 9)]
    assert read(path, "date", date_order="dmy") == [date(2009, 6, 23)]


@pytest.mark.parametrize(
    ("rows", "first"),
    [
        ("23/06/09,a\n14/02/85,b", date(2009, 6, 23)),
        ("23/06/09,a\n85/02/14,b", date(2023, 6, 9)),
        ("23/06/09,25/12/2020", date(2009, 6, 23)),
        ("06/23/09,a", date(2009, 6, 23)),
        ("23-Jun-09,a", date(2009, 6, 23)),
        ("9 Sept 2023,a", date(2023, 9, 9)),
        ('"Tues, Sept. 5, 2023",a', date(2023, 9, 5)),
    ],
)
def test_dates_that_show_their_order(write, rows, first):
    assert read(write("t.csv", f"x,other\n{rows}\n"), "date")[0] == first


def test_a_doubtful_century_does_not_prove_that_the_year_is_first(write):
    with pytest.raises(InputError, match="date_order="):
        read(write("t.csv", "x,n\n15/03/30,1\n"), "date")


def test_a_stated_order_holds_for_dates_with_points(write):
    path = write("t.csv", "x,n\n05.06.2023,1\n")
    assert read(path, "date") == [date(2023, 6, 5)]
    assert read(path, "date", date_order="mdy") == [date(2023, 5, 6)]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
@pytest.mark.parametrize(
    ("marker", "cells", "kind"),
    [
        ("-99", pl.Series([-99, 9]), "integer"),
        ("-99", pl.Series([-99, 9]), "category"),
        ("-99", pl.Series([-99.0, 9.5]), "number"),
        ("-99.0", pl.Series([-99, 9]), "number"),
        ("99.9", pl.Series([99.9, 9], dtype=pl.Float32), "number"),
        ("-99", pl.Series([Decimal("-99.00"), Decimal("9.50")]), "number"),
        ("9999-12-31", pl.Series([date(9999, 12, 31), date(2024, 1, 1)]), "date"),
        ("1970-01-01", pl.Series([datetime(1970, 1, 1), datetime(2024, 1, 1, 9)]), "date"),
    ],
)
def test_a_marker_for_missing_holds_in_every_format(tmp_path, name, marker, cells, kind):
    if name == "t.xlsx" and cells.dtype == pl.Float32:
        cells = cells.cast(pl.String).cast(pl.Float64)
    write_table(tmp_path / name, [pl.DataFrame({"x": cells, "n": [1, 2]})])
    assert [each is None for each in read(tmp_path / name, kind, missing=marker)] == [True, False]


def test_codes_that_become_one_number_are_reported(write):
    table = as_table(write("t.csv", "x,y\n714.3,1.50\n714.30,2.5\n"))
    merged, apart = (lost_code(table, column) for column in table.typed())
    assert ('"714.3" and "714.30"' in merged.message, apart) == (True, None)
