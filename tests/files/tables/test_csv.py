"""Separators, quotation marks and the other things that make text into cells."""

import gzip

import pytest

from dtanalysis import InputError
from dtanalysis.files.tables.reading import TableFiles, as_table


def cells(path):
    frame = as_table(path).frame
    return [tuple(frame.columns), *frame.rows()]


@pytest.mark.parametrize("title", ["", "Stock list\n\n"])
@pytest.mark.parametrize(
    ("separator", "cell"),
    [(",", "red|green|blue|grey"), (",", "4;18;7;21"), ("\t", "Lee, Ann, Dr"), (";", "a,b,c,d")],
)
def test_a_list_in_a_cell_is_one_cell(write, title, separator, cell):
    rows = [("code", "tags"), *((f"k{n}", cell) for n in range(20))]
    assert cells(write("t.txt", title + "\n".join(map(separator.join, rows)))) == rows


@pytest.mark.parametrize("above", [0, 300])
@pytest.mark.parametrize(
    "items",
    [
        ['"Oak" shelf'],
        ['"Oak" and "ash"'],
        ['"long bolt', 'pipe 2"'],
        ['"long bolt', "nut", 'pipe 2"'],
        ['"long bolt', "nut"],
        ['pipe 2"', 'pipe 3"'],
    ],
)
def test_stray_quotation_marks_among_tabs_are_text(write, above, items):
    rows = [("n", "item", "shop"), *(("7", x, "north") for x in ["nut"] * above + items)]
    assert cells(write("t.tsv", "".join("\t".join(row) + "\n" for row in rows))) == rows


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"Oak" shelf', '"Oak" shelf'),
        ('"the \\"best\\" one"', 'the "best" one'),
        (' "Lyon, FR" ', "Lyon, FR"),
        ('"two\nlines"', "two\nlines"),
        ('"2"" pipe"', '2" pipe'),
    ],
)
@pytest.mark.parametrize("separator", ",\t")
def test_quoted_cells(write, written, meant, separator):
    rows = [("n", "item", "shop"), ("1", "nut", "a"), ("2", written, "b"), ("3", "nut", "c")]
    path = write("t.txt", "\n".join(map(separator.join, rows)))
    assert cells(path)[2:] == [("2", meant, "b"), ("3", "nut", "c")]


@pytest.mark.parametrize("text", ["a,b\n1,2,\n3,,\n", "a,b,\n1,2\n3,\n", "a,b\n1,2,\n\n3,,\n"])
def test_a_separator_at_the_end_of_the_rows_or_the_headings_adds_no_column(write, text):
    [(table, _)] = TableFiles(write("t.csv", text)).batches()
    assert table.frame.to_dict(as_series=False) == {"a": ["1", "3"], "b": ["2", None]}


@pytest.mark.parametrize("text", ["a,b,c\n1,2,x\n3,4,5,\n", "a,b\n" + "1,2,\n" * 200 + "3,4,5\n"])
def test_one_long_row_may_hold_a_split_cell_and_is_refused(write, text):
    with pytest.raises(InputError, match=r"this row has \d cells"):
        as_table(write("t.csv", text))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32-le", "utf-32"])
@pytest.mark.parametrize("rows", [1, 300_000])
def test_wide_characters_that_break_off_are_refused(write, encoding, rows):
    path = write("t.csv", ("a,b\n" + "1,2\n" * rows).encode(encoding) + b"\0")
    with pytest.raises(InputError, match=f"not text in the encoding {encoding}"):
        as_table(path)


def test_gzip(write):
    packed = gzip.compress("a;b\n1;é\n".encode("utf-16"))
    assert cells(write("t.csv.gz", packed)) == [("a", "b"), ("1", "é")]
    for damaged in (packed[:-12], packed[:10] + b"\xff" * 30, b"a,b\n"):
        with pytest.raises(InputError, match="cannot read the table"):
            as_table(write("t.csv.gz", damaged))
