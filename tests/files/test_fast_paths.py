"""Each short cut for long files, against the careful way."""

import csv
import io
import itertools
import os
import random

import numpy as np
import polars as pl
import pytest

import dtanalysis as dta
from dtanalysis.core.errors import NOWHERE
from dtanalysis.files import blocks, dictionary
from dtanalysis.files.tables import csv as delimited
from dtanalysis.files.tables.cell_parsers import read_iso_moments, read_moments
from dtanalysis.files.tables.columns import ColumnReader, Spelling
from dtanalysis.files.tables.decimals import lose_digits
from dtanalysis.files.tables.reading import Projection, TableFiles, as_table

CELLS = ["1", "a", "", " b", "é", '"c,d"', '"e""f"', '""', '"g\nh"', 'i"j', '"k', "l\rm", "\ufeff"]


def test_a_regular_block_is_read_as_the_standard_library_reads_it():
    chance, regular = random.Random(0), 0
    for _ in range(1500):
        width, end = chance.randint(2, 4), chance.choice(["\n", "\r\n"])
        widths = chance.choices([width, width - 1, width + 1], [20, 1, 1], k=chance.randint(1, 12))
        rows = (",".join(chance.choices(CELLS, [30] * 8 + [1] * 5, k=each)) for each in widths)
        text = end.join(rows) + chance.choice(["", end])
        content = blocks.first_line(width, ",") + text.encode()
        if not (block := blocks.regular_block(content, ",", list("abcd"[:width]), width)):
            continue
        regular += 1
        expected = list(map(tuple, csv.reader(io.StringIO(text, newline=""), strict=True)))
        assert block.row_count == len(expected)
        assert block.cells().fill_null("").rows() == expected
        assert block.cells(["b"]).fill_null("").rows() == [row[1:2] for row in expected]
        odd = np.arange(1, len(expected), 2)
        assert block.take(odd).cells().fill_null("").rows() == expected[1::2]
    assert 300 < regular < 1200


NUMBERS = [
    *("", "NA", "null", "nan", "NAN", "-nan", "inf", "-Infinity", "1e400", "-", "--1", "?", '""'),
    *(
        "+5",
        "-0",
        "007",
        " 7",
        "7 ",
        "\t7",
        '"7"',
        '" 7"',
        " ",
        "1e3",
        "1E-2",
        "1e",
        ".5",
        "5.",
        ".",
    ),
    *("1.250", '"1,250"', '"2,5"', "1_000", "0x1F", "1d", "12%", "$3", "(4)", "٣", "1.5.2", "5 6"),
    *("9007199254740993", "9007199254740993.0", "99999999999999999999", "0.1234567890123456789"),
]


@pytest.mark.parametrize("usual", ["{}", "{}.5", "{}.125"])
@pytest.mark.parametrize("options", [{}, {"missing": ["7", "?"]}, {"decimal": "comma"}])
def test_numbers_parsed_from_bytes_are_those_read_from_text(usual, options, write, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 100)
    parsed = set()

    def outcome(files, numbers):
        found = []
        for table, _ in files.batches(Projection(["x"], numbers)):
            parsed.add(table.frame["x"].dtype)
            try:
                column = table.read("x", "number")
            except dta.InputError as error:
                return str(error)
            lost = lose_digits(column.cells.alias(""), column.values.alias(""))
            found += [column.values.to_list(), column.invalid.to_list(), str(column.fault())]
            found.append(lost is not None and lost.any())
        return found

    rows = [f"a,b,c,{usual.format(at)}" for at in range(10, 60)]
    for odd in NUMBERS:
        lines = ["p,q,r,x", *rows[:25], f"a,b,c,{odd}", *rows, f"a,b,c,{odd}", *rows[25:]]
        path, reading = write("in.csv", "\n".join(lines)), dta.TableOptions(**options)
        careful, files = outcome(TableFiles(path, reading), ()), TableFiles(path, reading)
        assert outcome(files, ["x"]) == careful, odd
        if not isinstance(careful, str):
            assert outcome(files, ["x"]) == careful, odd
    assert (parsed > {pl.String}) == (usual == "{}" or "decimal" not in options)


def test_a_file_that_changes_between_passes_is_checked_again(write, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 100)
    text = "a,b\n" + "11,22\n" * 50 + "{}\n" + "11,22\n" * 50
    files, wanted = TableFiles(path := write("in.csv", text.format("33,44"))), Projection(["a"])
    assert sum(table.row_count for table, _ in files.batches(wanted)) == 101
    path.write_text(text.format("3,4,5"))
    os.utime(path, ns=(0, 0))
    with pytest.raises(dta.InputError, match=":52: this row has 3 cells"):
        list(files.batches(wanted))


def test_empty_rows_are_left_out_of_every_pass(write, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 100)
    files = TableFiles(write("in.csv", "a,b\n" + "11,22\n" * 50 + ",\n" + "11,22\n" * 50))
    for _ in range(2):
        assert sum(x.row_count for x, _ in files.batches(Projection(["b"], ["b"]))) == 100


@pytest.mark.parametrize("amounts", [[3] * 400, [-500, *[3] * 399], [3] * 390 + [-900] + [3] * 9])
def test_a_subtotal_of_many_rows(amounts, write):
    def table(total):
        rows = [*(f"shop,{x}" for x in amounts), f"Total North,{total}", "shop,1", "shop,2"]
        return write("in.csv", "\n".join(["name,amount", *rows]))

    assert as_table(table(5)).row_count == 403
    with pytest.raises(dta.InputError, match=":402: this row is a total"):
        as_table(table(sum(amounts)))


def test_a_long_column_of_many_labels_has_a_dictionary_unless_few_repeat():
    random = np.random.default_rng(0)
    cells = pl.Series(random.integers(0, 10_000, 200_000)).cast(pl.String)
    entries, codes, _ = dictionary.dictionary_of(cells)
    assert entries.gather(codes).equals(cells) and len(entries) < 20_000
    assert dictionary.dictionary_of(pl.Series(random.permutation(200_000)).cast(pl.String)) is None


def test_a_dictionary_gives_the_cells_back_whatever_collides():
    numbers = np.random.default_rng(0).zipf(1.3, 60_000)
    cells = pl.Series(numbers).cast(pl.String).scatter([5, 9], None)
    entries, codes, rows = dictionary.dictionary_of(cells)
    assert entries.n_unique() < len(entries)
    assert entries.gather(codes).equals(cells) and cells.gather(rows).equals(entries)


RULES = dta.rule_set_from_text("""
features:
  pay: {type: number}
  home: {type: category, optional: true}
  day: {type: date}
  new: {type: boolean}
hit: first
rules:
  - {name: 'low, or "new"', when: pay < 3 or new, then: 'no; never'}
  - {when: home == "rent" and day > "2024-01-20", then: ask}
otherwise: 'yes'
""")
ODD_ROWS = [
    "n,m,o,7,RENT ,2024-01-25,no",
    "n,m,o,NA,#REF!,2024-13-01,maybe",
    'n,"m|m",o,"7",own,2024-01-25,TRUE',
    'n,"m\nm",o,1.5,,2024-01-25,0',
    "n,m,o,7,rent,2024-01-25",
    "n,m,o,7,rent,2024-01-25,no,more\nn,m,o,7,rent,2024-01-25",
    ",,,,,,",
    ",,,5,rent,2024-01-25,no",
    "",
    "a,b,c,pay,home,day,new",
    "a,m,o,7,rent,2024-01-25,no",
    "Total Recall,m,o,7,rent,2024-01-25,no",
    "n,Subtotal,o,4,rent,2024-01-25,no\n" + "n,m,o,4,own,2024-01-25,no\n" * 2 + "n,Subtotal,,8,,,",
    'n,m,"0|5",1.250,own,2024-01-25,no',
    "n,m,\udce9,7,own,2024-01-25,no",
]


@pytest.mark.parametrize("odd", ODD_ROWS)
@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (";", "\r\n")])
def test_a_file_streamed_is_the_file_read_whole(odd, separator, end, write, monkeypatch):
    rows = [f"n,m,o,{x % 9},{['rent', 'own'][x % 2]},2024-01-{13 + x % 15},no" for x in range(200)]
    text = "\n".join(["a,b,c,pay,home,day,new", *rows[:100], odd, *rows[100:], ""])
    text = text.replace(",", separator).replace("|", ",").replace("\n", end)
    path = write("in.csv", text.encode(errors="surrogateescape"))

    def outcome(name):
        try:
            applied = dta.apply_to_file(RULES, path, path.with_name(name), keep_invalid=True)
        except dta.InputError as error:
            return str(error)
        return as_table(applied.output).frame.rows(), applied.by_rule, applied.tidied

    careful = outcome("whole.csv")
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 1500)
    monkeypatch.setattr(dictionary, "FEWEST_CELLS", 1)
    assert outcome("streamed.csv") == careful


@pytest.mark.parametrize("mark", ["T", " "])
def test_iso_times_are_read_as_any_others(mark):
    parts = [
        ["2024-02-29", "2023-02-29", "1969-12-31", "2999-13-01", "1402-04-31", "2024-1-3"],
        ["", *(mark + x for x in ("00:00:00", "23:59:59", "24:00:00", "10:60:00", "23:59:60"))],
        ["", ".", ".5", ".000001", ".123", ".9999999", ".123456789012"],
        ["", "Z", "+01", "-0330", "+05:45", "-00:00", "+1", " UTC", "x"],
    ]
    every = ["".join(each) for each in itertools.product(*parts)]
    for first in ("2024-01-03", f"2024-01-03{mark}10:00:00"):
        cells = pl.Series([first, None, *every])
        quick, careful = read_iso_moments(cells), read_moments(cells, "dmy")["local", "offset"]
        is_read = quick["local"].is_not_null()
        assert is_read.sum() >= (3 if len(first) == 10 else 2 * 2 * 6 * 6)
        assert quick.filter(is_read).equals(careful.filter(is_read))
    readable = pl.Series([first, None, *(x for x in every if not x.startswith("14"))])
    reader = ColumnReader("at", readable, Spelling(), lambda _: NOWHERE)
    assert reader.moments(readable).equals(read_moments(readable, "dmy")["local", "offset"])
