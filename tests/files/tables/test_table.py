import csv
import os
from datetime import UTC, date, datetime, timedelta

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dtanalysis import InputError
from dtanalysis.core.contract import Declaration
from dtanalysis.files.tables.options import TableOptions
from dtanalysis.files.tables.reading import TableFiles, as_table
from dtanalysis.files.tables.writing import write_table

CLEAN = "city,zip,amount,day,paid\nGyőr,01234,1234.5,2024-01-23,true\nТверь,20001,,2024-02-03,false\nتهران,00007,-0.25,,true\n"  # noqa: E501
MEANING = {
    "city": ["Győr", "Тверь", "تهران"],
    "zip": ["01234", "20001", "00007"],
    "amount": [1234.5, None, -0.25],
    "day": [date(2024, 1, 23), date(2024, 2, 3), None],
    "paid": [True, False, True],
}
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.2", "0,2"),
    "title": "Payments, by city\n\n" + CLEAN,
    "padded title": "Payments,,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "padded cells": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "missing words": CLEAN.replace("20001,", "20001,N/A").replace("25,", "25,NA"),
    "money": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
    "persian digits": CLEAN.replace("1234.5", "۱۲۳۴٫۵"),
    "day first": CLEAN.replace("2024-01-23", "23/01/2024").replace("2024-02-03", "3/2/2024"),
    "month first": CLEAN.replace("2024-01-23", "1/23/24").replace("2024-02-03", "2/3/24"),
    "points": CLEAN.replace("2024-01-23", "2024. 01. 23.").replace("2024-02-03", "03.02.2024"),
    "months": CLEAN.replace("2024-01-23", "23-Jan-24").replace("2024-02-03", '"February 3, 2024"'),
    "capitals": CLEAN.replace("true", "TRUE").replace("false", "False"),
}


def typed(path, **options):
    return as_table(path, TableOptions(**options)).typed().to_dict(as_series=False)


@pytest.mark.parametrize("how", SAVED)
def test_a_table_means_the_same_however_it_was_saved(write, how):
    assert typed(write("t.csv", SAVED[how])) == MEANING


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv", "t.tsv"])
def test_a_written_table_reads_back(tmp_path, name):
    frame = pl.DataFrame(MEANING)
    write_table(tmp_path / name, [frame[:1], frame[1:]])
    assert typed(tmp_path / name) == MEANING


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("a,b\n1,2\n\n3,4\n5,6\nten,7\n", 6, '"ten" in column "a" is not a finite number'),
        ('a,b\n1,"x\ny"\n2,z\n3,z\ninf,z\n', 6, '"inf" in column "a"'),
        ("a,b\n1,03/04/2026\n", 2, 'date_order="dmy")` or `TableOptions(date_order="mdy"'),
        ('a,b\n1,7\n2,"1,234"\n', 3, "could be 1234.0 or 1.234"),
        ("a;b\n1;1.234\n", 2, "decimal="),
        ("a,b,a\n1,2,3\n", 1, '"a" is repeated, in columns 1 and 3'),
        ("a,b\n1,2\n3\n4,5\n", 3, "has 1 cell,"),
        ("a,b\n1,2\n3,4,5\n4,5\n", 3, "has 3 cells"),
        ('a,b\n1,2\n3,"open\n4,5\n6,7\n', 3, "never closed"),
        ("a,,c\n1,2,3\n", 1, "column 2 has no heading"),
        ("x\n1,5\n2,5\n", 2, "separator="),
        ("", None, "empty"),
        ("a,b\n1,£2\n".encode("cp1252"), 2, "encoding="),
    ],
)
def test_a_fault_has_its_line_and_cause(write, content, line, words):
    with pytest.raises(InputError) as caught:
        typed(write("t.csv", content))
    assert words in str(caught.value)
    assert caught.value.place.line == line


def test_options_and_other_columns_settle_what_is_ambiguous(write):
    path = write("t.csv", "a;b\n1.234;03/04/2026\n")
    assert typed(path, decimal="comma", date_order="mdy") == {"a": [1234], "b": [date(2026, 3, 4)]}
    path = write("t.csv", "a;b\n1,234;0,5\n")
    assert typed(path) == {"a": [1.234], "b": [0.5]}
    assert as_table(path).read("a", "number").values.to_list() == [1.234]
    assert typed(write("t.csv", "a,b\n1,café\n".encode("cp1252")), encoding="cp1252")["b"] == [
        "café"
    ]


def test_na_is_a_value_only_where_declared(write):
    table = as_table(write("t.csv", "country,n\nNA,1\nHU,2\n"))
    assert table.typed()["country"].to_list() == [None, "HU"]
    declared = {"country": Declaration(values=("NA", "HU"))}
    assert table.typed(declared)["country"].to_list() == ["NA", "HU"]


def test_labels_that_look_like_numbers_stay_labels(write):
    rows = "".join(
        f"{label},12345678901234567{at % 9}\n" for at, label in enumerate(["0", "1", "3+"] * 9)
    )
    assert as_table(write("t.csv", "children,id\n" + rows)).typed().dtypes == [pl.String] * 2


def test_an_empty_line_in_a_single_column_is_a_missing_value(write):
    assert typed(write("t.csv", "x\n1\n\n3\n")) == {"x": [1, None, 3]}


@pytest.mark.parametrize("content", ["a,b\n", "a,b"])
def test_headings_alone_are_a_table_without_rows(write, content):
    assert typed(write("t.csv", content)) == {"a": [], "b": []}


def test_a_zoned_time_keeps_its_day_and_its_instant(write):
    table = as_table(
        write("t.csv", "at,n\n2024-01-03T23:30:00-05:00,1\n2024-01-04 1:00 PM UTC,2\n")
    )
    assert table.read("at", "date").values.to_list() == [date(2024, 1, 3), date(2024, 1, 4)]
    assert table.typed()["at"].dt.date()[0] == date(2024, 1, 3)
    assert table.read("at", "timestamp").values.to_list() == [
        datetime(2024, 1, 4, 4, 30, tzinfo=UTC),
        datetime(2024, 1, 4, 13, tzinfo=UTC),
    ]


def test_pandas_columns_keep_their_meaning():
    frame = pd.DataFrame(
        {
            "mixed": pd.Series([1, "x", None], dtype=object),
            "code": [1.0, float("nan"), 2.0],
            "kind": pd.Categorical(["NA", "", None]),
        }
    )
    table = as_table(frame)
    assert table.read("mixed", "number").invalid.to_list() == [False, True, False]
    assert table.read("code", "category").values.to_list() == ["1", None, "2"]
    assert table.read("kind", "category").values.to_list() == ["NA", None, None]


def test_batches_cover_a_long_file_and_know_their_lines(write):
    path = write("t.csv", "n,text\n\n" + "".join(f"{n},{'x' * 90}\n" for n in range(100_000)))
    batches = [table for table, _ in TableFiles(path).batches()]
    assert len(batches) > 1
    assert sum(table.row_count for table in batches) == 100_000
    last = batches[-1]
    assert int(last.frame["n"][0]) == last.first_row == last.place(0).line - 3


@given(st.lists(st.lists(st.text('a1 ,"\n\r', max_size=4), min_size=2, max_size=2), max_size=6))
def test_cells_come_back_as_the_csv_module_wrote_them(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "random.csv"
    with path.open("w", newline="") as output:
        csv.writer(output).writerows([["a", "b"], *rows])
    table = as_table(path, TableOptions(separator=",", header_line=1), keep_empty_rows=True)
    assert [list(row) for row in table.frame.fill_null("").rows()] == rows


def test_a_number_stored_in_a_sheet_keeps_its_value_beside_text(tmp_path):
    rows = [("x", "wait"), (1.234, timedelta(hours=30)), ("2,5", None), ("NA", None), (3, None)]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    for options in ({}, {"decimal": "comma"}):
        assert typed(tmp_path / "in.xlsx", **options)["x"] == [1.234, 2.5, None, 3]
    table = as_table(tmp_path / "in.xlsx")
    write_table(tmp_path / "out.xlsx", [table.frame], table)
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values) == rows


def test_a_csv_is_written_back_as_it_came(write, tmp_path):
    content = ';zip;note\n0;01234; padded \n1;1,50;"a;b"\n'
    table = as_table(write("in.csv", content))
    write_table(tmp_path / "out.csv", [table.frame], table)
    assert (tmp_path / "out.csv").read_text() == content


def test_dates_in_both_orders_are_refused_also_across_batches(write):
    filler = f"01/01/2026,{'x' * 200}\n" * 50_000
    path = write("t.csv", f"day,x\n25/01/2026,a\n03/04/2026,a\n{filler}01/25/2026,a\n")
    with pytest.raises(InputError, match="date_order="):
        as_table(path).read("day", "date")
    with pytest.raises(InputError, match="date_order="):
        for table, _ in TableFiles(path).batches():
            table.read("day", "date")


def test_a_late_decimal_comma_does_not_leave_earlier_batches_misread(write):
    path = write("t.tsv", "n\tx\n1.234\ta\n" + f"7\t{'x' * 200}\n" * 50_000 + "2,5\ta\n")
    with pytest.raises(InputError, match="decimal="):
        for table, _ in TableFiles(path).batches():
            table.read("n", "number")


def test_a_century_is_not_guessed(write):
    table = as_table(write("t.csv", "born\n1/23/29\n1/23/69\n1/23/85\n04-15-55\n2024-01-31\n"))
    column = table.read("born", "date")
    assert column.values.dt.year().to_list() == [2029, None, 1985, None, 2024]
    assert column.invalid.sum() == 2


def test_pandas_bins_and_sparse_columns_are_read():
    frame = pd.DataFrame(
        {"bin": pd.cut([1, 9, 99], [0, 5, 10]), "zip": pd.arrays.SparseArray([501, 0, 0])}
    )
    table = as_table(frame)
    assert table.read("bin", "category").values.to_list() == ["(0, 5]", "(5, 10]", None]
    assert table.read("zip", "category", ["00501"]).values.to_list() == ["00501", "0", "0"]


def test_text_in_a_workbook_is_never_a_formula(tmp_path):
    texts = ["=1+1", "{=1+1}", "http://example.org"]
    write_table(tmp_path / "t.xlsx", [pl.DataFrame({"=A1": texts})])
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(t, "s") for t in ["=A1", *texts]]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv"])
def test_a_failed_write_leaves_the_earlier_output(write, tmp_path, name):
    def failing():
        yield pl.DataFrame({"a": [1]})
        raise InputError("a bad row")

    path = write(name, "earlier")
    with pytest.raises(InputError, match="a bad row"):
        write_table(path, failing())
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_a_heading_may_look_like_a_pattern(write, tmp_path):
    table = as_table(write("t.csv", "^a$,^b$,^c$,a\n1,x,2024-01-03,2\n,,,\n3,y,,4\n"))
    with pytest.raises(InputError, match="pattern of headings"):
        table.typed()
    assert table.read("^a$", "integer").checked().to_list() == [1, 3]
    write_table(tmp_path / "t.xlsx", [table.frame], table)
    assert as_table(tmp_path / "t.xlsx").frame.equals(table.frame)


def test_a_column_is_named_by_text():
    with pytest.raises(InputError, match='Write "1"'):
        as_table(pd.DataFrame({1: [2]})).require(1)


def test_python_values_keep_their_meaning():
    evening = datetime.fromisoformat("2024-01-03T23:30-05:00")
    table = as_table(
        {
            "label": ["a", pd.NA],
            "id": [2**60 + 1, 1.5],
            "zoned": [evening, pd.NaT],
            "numpy": [pd.Timestamp("2024-01-03").as_unit("ns").to_numpy(), None],
        }
    )
    assert table.read("label", "category").checked().to_list() == ["a", None]
    assert table.read("id", "category").checked()[0] == str(2**60 + 1)
    assert table.read("zoned", "timestamp").checked()[0] == evening
    for heading in ("zoned", "numpy"):
        assert table.read(heading, "date").checked().to_list() == [date(2024, 1, 3), None]


def test_a_decimal_comma_holds_for_later_batches_without_one(write):
    path = write("t.tsv", "n\tx\n0,5\ta\n" + f"1.234\t{'x' * 200}\n" * 50_000)
    batches = [table.read("n", "number").values for table, _ in TableFiles(path).batches()]
    assert len(batches) > 1
    assert set(pl.concat(batches)) == {0.5, 1234}


def test_an_order_taken_from_another_column_cannot_change_in_a_later_batch(write):
    filler = f"25/01/2026,03/04/2026,{'x' * 200}\n" * 50_000
    path = write("t.csv", f"a,b,x\n{filler}25/01/2026,01/25/2026,x\n")
    with pytest.raises(InputError, match="date_order="):
        for table, _ in TableFiles(path).batches():
            table.read("b", "date")


@pytest.mark.parametrize(
    ("cells", "labels", "meant"),
    [
        ("TRUE Yes NO false maybe", "yes no maybe", "yes yes no no maybe"),
        ("YES no", "yes", "yes no"),
        ("yes Yes", "yes Yes", "yes Yes"),
        ("no se", "NO SE DK FI IS", "NO SE"),
        ("Gyo\u030br Győr", "Győr", "Győr Győr"),
        ("Győr", "Gyo\u030br", "Gyo\u030br"),
        ("\u0634\u064aراز", "شیراز", "شیراز"),
        ("Rent rent", "rent", "rent rent"),
        ("Yes yes TRUE Yes No", "", "Yes Yes Yes Yes No"),
        ("Győr Gyo\u030br Győr", "", "Győr Győr Győr"),
    ],
)
def test_spellings_of_one_label_are_one_label(write, cells, labels, meant):
    table = as_table(write("t.csv", "\n".join(["a", *cells.split()])))
    declared = {"a": Declaration(values=tuple(labels.split()) or None)}
    assert table.typed(declared)["a"].to_list() == meant.split()


def test_a_near_miss_in_a_frame_is_invalid():
    with pytest.raises(InputError, match='is a near miss of "yes"'):
        as_table({"a": ["Yes"]}).read("a", "category", ["yes"]).checked()


def test_dates_may_have_persian_digits(write):
    assert typed(write("t.csv", "day\n۲۰۲۴/۰۱/۲۳\n")) == {"day": [date(2024, 1, 23)]}


def test_a_day_number_in_a_date_column_is_named_as_the_cause(write):
    with pytest.raises(InputError, match=r"t\.csv:2.*spreadsheet's day number"):
        as_table(write("t.csv", "day\n45292\n")).read("day", "date").checked()


@pytest.mark.parametrize("other", ["10", "$10"])
def test_the_text_nan_in_a_frame_is_invalid_whatever_stands_beside_it(other):
    assert as_table({"a": ["nan", other]}).read("a", "number").invalid.to_list() == [True, False]


def test_a_spreadsheet_error_is_a_stray_value_as_in_a_csv(tmp_path):
    book = openpyxl.Workbook()
    for cell in ("x", 1.5, "#N/A", 2, "#DIV/0!", 3):
        book.active.append([cell])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r't\.xlsx:5: "#DIV/0!"'):
        typed(tmp_path / "t.xlsx")


def test_a_very_long_cell_does_not_stall_the_search_for_the_separator(write):
    assert typed(write("t.csv", f"Keys\na;b\n{'x' * 900_000};1\ny;2\n"))["b"] == [1, 2]


@pytest.mark.parametrize("name", ["utf8", "utf-8-sig"])
def test_naming_the_encoding_leaves_no_byte_order_mark_in_a_heading(write, name):
    assert typed(write("t.csv", '\ufeff"a",b\n1,2\n'), encoding=name) == {"a": [1], "b": [2]}


@pytest.mark.parametrize("name", ["ansi", "hex"])
def test_an_unknown_encoding_lists_the_usual_ones(write, name):
    with pytest.raises(InputError, match="cp1252"):
        typed(write("t.csv", "a\n1\n"), encoding=name)


@pytest.mark.parametrize("option", [{"decimal": ","}, {"date_order": "DMY"}, {"header_line": -500}])
def test_an_option_that_means_nothing_is_refused(option):
    with pytest.raises(InputError):
        TableOptions(**option)


def test_one_missing_word_needs_no_list(write):
    assert typed(write("t.csv", "a\nnone\nn\n"), missing="none") == {"a": [None, "n"]}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_before_any_row_is_lost(tmp_path):
    os.mkfifo(tmp_path / "t.csv")
    with pytest.raises(InputError, match="not a pipe"):
        as_table(tmp_path / "t.csv")


FEES = [str(fee) for fee in range(100, 300)]


@pytest.mark.parametrize("word", ["unknown", "NA"])
def test_a_word_among_numbers_is_reported_in_a_frame_too(word):
    data = {"fee": [*FEES, word]}
    frame, faults = as_table(data).typed_leniently()
    assert frame["fee"].to_list() == [*range(100, 300), None]
    assert f'"{word}" in column "fee" (row 201)' in str(faults["fee"])
    assert typed(data, missing=word) == frame.to_dict(as_series=False)


@pytest.mark.parametrize("codes", [FEES, [*FEES, "00501", "unknown"], ["0", "1", "3+"] * 9])
def test_codes_in_a_frame_stay_labels(codes):
    assert typed({"code": codes}) == {"code": codes}


def test_several_different_words_among_many_numbers_are_stray(write):
    with pytest.raises(InputError, match='"tbd" in column'):
        typed(write("t.csv", "\n".join(["fee", *FEES, "tbd", "n.a.", "refused", "unknown"])))


@pytest.mark.parametrize(
    "amount", ["-1 200,50 Ft", "EUR -1200.5", "-CHF 1'200.50", "(R$ 1.200,50)", "-1200,5zł"]
)
def test_amounts_in_one_currency_are_numbers(write, amount):
    assert typed(write("t.csv", f"a;b\n{amount};x\n"))["a"] == [-1200.5]
    assert typed({"a": [amount]})["a"] == [-1200.5]


@pytest.mark.parametrize("units", [["kg"], ["EUR", "Ft"]])
def test_amounts_with_other_units_are_reported(units):
    with pytest.raises(InputError, match="numbers with units"):
        typed({"a": [f"{fee} {unit}" for fee in FEES for unit in units]})


def test_dates_with_a_word_for_year_are_not_amounts():
    days = [f"{day:02}.05.2023 г." for day in range(1, 29)]
    assert typed({"a": days})["a"] == days


def test_iso_times_in_a_frame_are_times():
    assert typed({"day": ["2024-01-03", None], "at": ["2024-01-03T06:16:41Z", None]}) == {
        "day": [date(2024, 1, 3), None],
        "at": [datetime(2024, 1, 3, 6, 16, 41), None],
    }


RECORDS = "name,a,b\nv,1,10\nw,2,20.5\nx,3,30\ny,4,40\n"


@pytest.mark.parametrize(
    "last", ["Total,10,100.5", "TOTAL:,99,", ",10,100.5", "All,10,100.5", "Source: bank records,,"]
)
def test_a_footer_is_refused_with_its_line(write, last):
    path = write("t.csv", f"{RECORDS}\n{last}\n")
    with pytest.raises(InputError, match=r"t\.csv:7: the last row is a"):
        typed(path)
    with pytest.raises(InputError, match="the last row is a"):
        typed(pd.read_csv(path))


@pytest.mark.parametrize("last", ["Total,5,50", "z,10,50", "Ann Lee,,", ",5,", "z,500,5000"])
def test_an_unusual_last_record_is_no_footer(write, last):
    assert len(typed(write("t.csv", f"{RECORDS}{last}\n"))["a"]) == 5


@pytest.mark.parametrize("cell", ["1402/04/31", "۱۴۰۲/۰۵/۲۶", "26/05/1402"])
def test_a_persian_date_is_refused_with_the_cause(write, cell):
    with pytest.raises(InputError, match=r"t\.csv:3.*Persian"):
        typed(write("t.csv", f"day\n2024-01-03\n{cell}\n"))


def test_persian_dates_in_iso_form_are_refused():
    with pytest.raises(InputError, match="Persian"):
        typed({"day": [f"1402-04-{day}" for day in range(10, 20)]})


@pytest.mark.parametrize(
    "cell",
    ["Wed, 6 Sep 2023", "06SEP2023", "06SEP2023:00:00:00", "2023. szept. 6.", "06.09.2023 \u0433."],
)
def test_more_spellings_of_a_date(write, cell):
    assert typed(write("t.csv", f"day;n\n{cell};1\n"))["day"] == [date(2023, 9, 6)]


def test_dates_without_a_century_are_reported(write):
    with pytest.raises(InputError, match="four digits"):
        typed(write("t.csv", "born\n26/05/55\n18/01/62\n"))


def test_an_accounting_dash_is_zero_and_a_plain_one_is_missing(write):
    path = write("t.csv", "a,b\n -   , $-   \n-, - \n 1.50 , $2.50 \n")
    assert typed(path) == {"a": [0, None, 1.5], "b": [0, None, 2.5]}
    assert typed(path, missing="-")["a"] == [None, None, 1.5]


def test_a_formula_without_a_saved_value_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for title, cell in (("plain", 2), ("computed", "=A2*2")):
        sheet = book.create_sheet(title)
        for each in ("x", 1, cell, 3):
            sheet.append([each])
    book.save(tmp_path / "t.xlsx")
    assert typed(tmp_path / "t.xlsx", sheet="plain") == {"x": [1, 2, 3]}
    with pytest.raises(InputError, match="cell A3 has no saved value"):
        typed(tmp_path / "t.xlsx", sheet="computed")


def test_a_byte_order_mark_is_written_back(write, tmp_path):
    table = as_table(path := write("in.csv", "\ufeffa,b\n1,é\n".encode()))
    write_table(tmp_path / "out.csv", [table.frame[:0], table.frame], table)
    assert (tmp_path / "out.csv").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (RECORDS + RECORDS, "t.csv:6: this row repeats the headings"),
        (f"{RECORDS}\ufeff{RECORDS}", "t.csv:6: this row repeats the headings"),
        (f"{RECORDS}North total,10,100.5\nz,1,1\n", "t.csv:6: this row is a total"),
        (f"{RECORDS}Total,10,100.5\n,,\n", "t.csv:6: the last row is a row of totals"),
        ("name,a\nv,4\nw,5\nTotal,9\n", "t.csv:4: the last row is a row of totals"),
        ("name,a\nv,40\nw,-25\nx,5\nTotal,20\n", "t.csv:5: the last row is a row of totals"),
        pytest.param(
            "name,a\n" + f"{'v' * 200},2\n" * 50_000 + "Total,100000\n", "totals", id="long"
        ),
    ],
)
def test_a_row_that_is_no_record_stops_a_stream(write, text, words):
    with pytest.raises(InputError, match=words):
        list(TableFiles(write("t.csv", text)).batches())


def test_records_may_look_like_totals_or_headings(write):
    assert as_table(write("t.csv", f"{RECORDS}Total Oil,7,9\nname,1,b\nz,1,1\n")).row_count == 7


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_folder_of_parts_is_one_table(write, tmp_path, suffix):
    write("_SUCCESS", "")
    write_table(tmp_path / f"part-2.{suffix}", [pl.DataFrame({"a": [1, 2], "b": ["x", "y"]})])
    write_table(tmp_path / f"part-10.{suffix}", [pl.DataFrame({"b": ["z"], "a": [3]})])
    assert typed(tmp_path) == {"a": [1, 2, 3], "b": ["x", "y", "z"]}
    assert [table.first_row for table, _ in TableFiles(tmp_path).batches()] == [0, 2]
    assert as_table(tmp_path).place(2).file.endswith(f"part-10.{suffix}")
    write_table(tmp_path / f"part-11.{suffix}", [pl.DataFrame({"a": [4], "c": ["z"]})])
    with pytest.raises(InputError, match=rf'(?s)part-11\.{suffix}: .* disagree.*"b" is absent'):
        as_table(tmp_path)
    (tmp_path / "old").mkdir()
    with pytest.raises(InputError, match="old: a folder is read as a table only if"):
        as_table(tmp_path)


def test_a_heading_takes_the_case_of_the_one_name_that_it_fits(write):
    table = as_table(write("t.csv", "AGE,Pay,PAY,Tax\n1,2,3,4\n"))
    assert table.headed_like(["age", "pay", "tax", "TAX"]).headings == ["age", "Pay", "PAY", "Tax"]


@pytest.mark.parametrize(
    ("others", "amounts"),
    [
        (['"1,2"', '"3,4,5"', "7"], [1.25, 1.125, 1.375]),
        (['"0,5"', '"1,75"', "7"], [1250, 1125, 1375]),
    ],
)
def test_only_a_column_of_numbers_shows_a_decimal_comma(write, others, amounts):
    rows = zip(["1.250", "1.125", "1.375"], others, strict=True)
    table = as_table(write("t.csv", "x,other\n" + "".join(f"{x},{y}\n" for x, y in rows)))
    assert table.typed(columns=["x"])["x"].to_list() == amounts
