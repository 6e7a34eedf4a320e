import zipfile

import openpyxl
import pytest
import xlsxwriter

from dtanalysis import InputError, TableOptions
from dtanalysis.files.tables.reading import as_table


def saved(tmp_path, rows, *merges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for merge in merges:
        book.active.merge_cells(merge)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


def test_a_merged_cell_fills_its_rows_and_a_merged_title_stays_a_title(tmp_path):
    rows = [["Shops"], ["n", "area", "rent"], [1, "east", 5], [2], [3, "west", 7], [4, "west"]]
    path = saved(tmp_path, rows, "A1:C1", "B3:B4", "C3:C4")
    filled = [(1, "east", 5), (2, "east", 5), (3, "west", 7), (4, "west", None)]
    assert as_table(path).frame.rows() == filled


def test_a_row_merged_across_the_table_is_no_record(tmp_path):
    with pytest.raises(InputError, match=r"t\.xlsx:3: this row is merged"):
        as_table(saved(tmp_path, [["a", "b"], [1, 2], ["Spring"], [3, 4]], "A3:B3"))


def test_merged_cells_of_an_open_document(tmp_path):
    def cell(text, more=""):
        kind = 'office:value-type="string"'
        return f"<table:table-cell {kind} {more}><text:p>{text}</text:p></table:table-cell>"

    rows = [
        cell("a") + cell("b"),
        cell("x") + cell("east", 'table:number-rows-spanned="2"'),
        cell("y") + "<table:covered-table-cell/>",
    ]
    spaces = " ".join(
        f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"'
        for x in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="S">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:document-content>",
        )
    assert as_table(tmp_path / "t.ods").frame.rows() == [("x", "east"), ("y", "east")]


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    book = openpyxl.load_workbook(path := saved(tmp_path, [["shown"], [1]]))
    helper = book.create_sheet("Choices", 0)
    helper.append(["hidden"])
    helper.sheet_state, book.active = "hidden", 1
    book.save(path)
    assert as_table(path).headings == ["shown"]
    assert as_table(path, TableOptions(sheet="Choices")).headings == ["hidden"]


def test_the_zero_that_stands_in_for_a_formula_is_not_its_value(tmp_path):
    def doubled(*values):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["x", "twice"])
            for row, value in enumerate(values, 1):
                sheet.write(row, 0, row - 1)
                sheet.write_formula(row, 1, f"=A{row + 1}*2", None, value)
        return as_table(tmp_path / "t.xlsx").frame["twice"].to_list()

    assert doubled(0, 2, 4) == [0, 2, 4]
    with pytest.raises(InputError, match=r"t\.xlsx: the formula in cell B2 has no saved value"):
        doubled(0, 0, 0)


def test_a_sheet_of_notes_is_passed_over_and_a_second_table_is_not(tmp_path):
    book = openpyxl.load_workbook(path := saved(tmp_path, [["a", "b"], [1, 2]]))
    book.create_sheet("About", 0).append(["Made in March"])
    book.save(path)
    assert as_table(path).headings == ["a", "b"]
    book["About"].append(["c", "d"])
    book.save(path)
    with pytest.raises(InputError, match="several sheets"):
        as_table(path)


def test_merged_cells_may_touch_but_not_overlap(tmp_path):
    rows = [["n", "a", "b"], [1, "x", "y"], [2], [3, "z", "w"], [4]]
    assert as_table(saved(tmp_path, rows, "B2:B3", "B4:B5")).frame["a"].to_list() == list("xxzz")
    with pytest.raises(InputError, match=r"t\.xlsx:3: two merged cells overlap"):
        as_table(saved(tmp_path, rows, "B2:B3", "B3:C4"))


def test_a_cell_in_the_far_corner_is_named_as_the_cause(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="Clear stray cells"):
        as_table(path)
