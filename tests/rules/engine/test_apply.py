import json
import math
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from dtanalysis.core.errors import InputError
from dtanalysis.files.tables import reading
from dtanalysis.files.tables.options import TableOptions
from dtanalysis.rules.engine import batch
from dtanalysis.rules.engine.apply import apply_to_file
from dtanalysis.rules.io.reading import rule_set_from_text as read
from tests.oracles.rule_sets import build

APPLICANTS = {
    "income": [30000.0, math.nan, 50000.0],
    "debt": [15000, 1, 1],
    "home": ["rent", "owner", "owner"],
    "Missed payments": [0, 0, 0],
}
RESULTS = ["refer", "refer", "approve"]
COLLECTING = """
features: {x: {type: number, optional: true, max: 9}}
hit: collect
rules:
- {when: x > 1, then: {label: 'a"', day: 2024-01-03}}
- {when: x > 2, then: {label: b, day: 2024-01-04}}
"""


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_a_frame_comes_back_as_its_own_kind(loans, kind):
    frame = kind(APPLICANTS)
    decided = loans.apply(frame)
    assert type(decided) is type(frame)
    assert frame.shape == (3, 4)
    assert pl.DataFrame(decided).columns == [*APPLICANTS, "result", "rule"]
    assert pl.DataFrame(decided)["result"].to_list() == RESULTS


def test_a_pandas_frame_keeps_its_index_and_its_other_columns(loans):
    frame = pd.DataFrame(APPLICANTS | {5: [object(), {}, None]}, index=[7, 7, 1])
    decided = loans.apply(frame.astype({"home": "category", "debt": "Int64"}))
    assert decided["result"].to_dict() == {7: "refer", 1: "approve"}
    assert decided[5].equals(frame[5])


def test_pandas_results_keep_their_types_beside_invalid_rows():
    rules = read("features: {x: {type: number}}\nrules: [{then: {n: 1, b: true, d: 2024-01-03}}]")
    decided = rules.apply(pd.DataFrame({"x": [1, None]}), keep_invalid=True)
    assert decided.loc[0, ["n", "b", "d"]].tolist() == [1, True, date(2024, 1, 3)]
    assert decided.loc[1, ["n", "b", "d", "rule"]].isna().all()
    lists = read(COLLECTING).apply(pd.DataFrame({"x": [2, 2]}))
    assert lists["label"].tolist() == [['a"'], ['a"']]


def test_invalid_rows_stop_the_run_and_are_named_by_row_and_column(loans):
    frame = pl.DataFrame(
        APPLICANTS | {"Missed payments": [0.0, 0.5, 0.0], "home": ["rent", "boat", None]}
    )
    with pytest.raises(InputError, match="2 of 3 rows") as caught:
        loans.apply(frame)
    assert 'row 2: "Missed payments" is 0.5, not a whole number' in str(caught.value)
    assert 'row 3: "home" is missing' in str(caught.value)
    kept = loans.apply(frame, keep_invalid=True)
    assert kept["result"].to_list() == ["refer", None, None]
    assert kept["invalid"].is_null().to_list() == [True, False, False]
    assert kept["invalid"][1].count(";") == 1


def test_a_broken_policy_and_a_failed_formula_give_their_reasons():
    rules = read("""
features: {x: {type: number}, y: {type: number, formula: 1 / x}}
rules: [{when: y > 0, then: a}, {when: x > 5, then: a}]
""")
    assert rules.apply({"x": [0, -1, 9, 1]}, keep_invalid=True)["invalid"].to_list() == [
        "y = 1 / x does not give a finite number",
        "no rule matches",
        '"rule 1" and "rule 2" both match, but the hit policy is unique',
        None,
    ]


def test_an_absent_column_is_an_error_even_for_an_optional_feature(loans):
    frame = pd.DataFrame(APPLICANTS).rename(columns={"income": "Income"})
    with pytest.raises(InputError, match='Did you mean "Income"'):
        loans.apply(frame, keep_invalid=True)


def test_a_column_is_never_overwritten(loans):
    decided = loans.apply(APPLICANTS)
    with pytest.raises(InputError, match="overwrite"):
        loans.apply(decided)
    assert loans.apply(decided, prefix="new_").columns[-2:] == ["new_result", "new_rule"]


def test_booleans_are_numbers_only_for_an_indicator():
    text = "features: {x: {type: number}}\nrules: [{when: x > CUT, then: a}]\notherwise: b"
    frame = {"x": [True, False]}
    assert read(text.replace("CUT", "0.5")).apply(frame)["result"].to_list() == ["a", "b"]
    with pytest.raises(InputError, match="not a finite number"):
        read(text.replace("CUT", "5")).apply(frame)


def test_no_rows_no_rules_and_no_features(loans):
    assert loans.apply(pl.DataFrame(APPLICANTS).clear()).shape == (0, 6)
    assert read(COLLECTING).apply(pl.DataFrame({"x": [1.0]}).clear()).shape == (0, 4)
    for text in ("rules: []\notherwise: a", "rules: [{then: a}]"):
        decided = read(f"features: {{}}\n{text}").apply(pd.DataFrame({"id": [1, 2]}))
        assert decided["result"].tolist() == ["a", "a"]


def test_many_labels_are_told_apart():
    labels = [f"label number {each}" for each in range(6000)]
    rules = build(
        {
            "features": {"x": {"type": "category"}},
            "rules": [{"when": f"x in {labels[::2]}", "then": True}],
            "otherwise": False,
        }
    )
    assert rules.apply({"x": labels})["result"].to_list() == [True, False] * 3000


def test_compiled_lookup_with_crowded_and_far_flung_thresholds(monkeypatch):
    monkeypatch.setattr(batch, "CELLS_WORTH_COMPILING", 0)
    for cuts in (
        np.geomspace(1e-300, 1e300, 99),
        [-1.7e308, 0.0, 1.7e308],
        1 + np.arange(9) * 2**-52,
    ):
        rules = [{"when": f"x >= {float(cut)!r}", "then": 1} for cut in cuts]
        counter = build({"features": {"x": {"type": "number"}}, "hit": "count", "rules": rules})
        x = np.concatenate([np.nextafter(cuts, -np.inf), cuts, np.nextafter(cuts, np.inf)])
        expected = (x[:, None] >= np.array(cuts)).sum(axis=1)
        assert counter.apply({"x": x})["result"].to_list() == expected.tolist()


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_lists_in_files(tmp_path, write, suffix):
    output = tmp_path / f"out{suffix}"
    apply_to_file(read(COLLECTING), write("in.csv", "x\n1\n2\n3\n10\n"), output, keep_invalid=True)
    written = reading.as_table(output).frame
    cells = [
        x if suffix == ".parquet" or x is None else json.loads(x)
        for x in written["label"].to_list()
    ]
    assert cells == [[], ['a"'], ['a"', "b"], None]


def test_batches_add_up_and_a_late_invalid_row_leaves_the_old_output(loans, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_CELLS_A_BATCH", 40)
    data, output, shares = tmp_path / "in.parquet", tmp_path / "out.parquet", []
    frame = pl.concat([pl.DataFrame(APPLICANTS)] * 15)
    frame.write_parquet(data, row_group_size=10)
    applied = apply_to_file(loans, data, output, on_progress=shares.append)
    assert (applied.rows, applied.by_rule["otherwise"]) == (45, 15)
    assert len(shares) > 1 and shares[-1] == 1
    frame[43, "debt"] = -1
    frame.write_parquet(data, row_group_size=10)
    with pytest.raises(InputError, match='row 44: "debt"'):
        apply_to_file(loans, data, output)
    assert pl.read_parquet(output)["result"].to_list() == RESULTS * 15


def test_a_row_of_empty_cells_is_kept_where_it_is_a_valid_record(write, tmp_path):
    rules = read("""
features: {x: {type: number, optional: true}, y: {type: number, optional: true}}
rules: [{when: x is missing, then: a}]
otherwise: b
""")
    assert apply_to_file(rules, write("in.csv", "x,y\n1,2\n,\n3,4\n"), tmp_path / "o.csv").rows == 3


@pytest.mark.parametrize("kind", ["number", "integer", "category"])
def test_a_heading_may_look_like_a_pattern(write, tmp_path, kind):
    rules = read(f"""
features: {{x: {{type: {kind}, column: ^a$}}}}
rules: [{{when: x == 1, then: one}}]
otherwise: other
""")
    assert rules.apply({"^a$": [1, 2], "a": [2, 1]})["result"].to_list() == ["one", "other"]
    apply_to_file(
        rules, write("in.csv", "^a$,a\n1,2\n,1\n"), tmp_path / "out.csv", keep_invalid=True
    )
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[1] == "1,2,one,rule 1,"
    assert "is missing" in lines[2]


def test_a_path_keeps_the_empty_records_that_a_streamed_file_keeps(write, tmp_path):
    rules = read("""
features: {a: {type: number, optional: true}, b: {type: number, optional: true}}
rules: [{when: a is missing, then: absent}]
otherwise: present
""")
    path = write("in.csv", "a,b\n1,2\n,\n3,4\n")
    assert rules.apply(path)["result"].to_list() == ["present", "absent", "present"]
    assert apply_to_file(rules, path, tmp_path / "out.csv").rows == 3


def test_apply_takes_the_options_for_reading_a_file(tmp_path):
    rules = read("features: {x: {type: category}}\nrules: [{when: x == 'да', then: 1}]")
    (path := tmp_path / "rows.csv").write_text("x\nда\n", "cp1251")
    assert rules.apply(path, table_options=TableOptions(encoding="cp1251"))["result"][0] == 1


ZIPS = """
features: {zip: {type: category}}
hit: first
rules: [{when: 'zip in ["00501", "10001"]', then: near}]
otherwise: far
"""


@pytest.mark.parametrize(
    ("cells", "tidied"), [("501 00501 501.0 94103", {"zip": 2}), ("00501 10001 10001 094103", {})]
)
def test_labels_that_were_tidied_are_counted(tmp_path, cells, tidied):
    (tmp_path / "rules.yaml").write_text(ZIPS)
    (tmp_path / "in.csv").write_text("\n".join(["zip", *cells.split()]))
    applied = apply_to_file(tmp_path / "rules.yaml", tmp_path / "in.csv", tmp_path / "out.csv")
    assert (applied.tidied, applied.by_rule) == (tidied, {"rule 1": 3, "otherwise": 1})


def test_once_any_rule_set_has_repaid_the_compiled_loops_all_use_them(monkeypatch):
    monkeypatch.setattr(batch.Engine, "cells_seen", 0)
    spec = {"features": {"x": {"type": "number"}}, "rules": [{"then": 1}]}
    one, other = build(spec).engine, build(spec).engine
    assert not one._is_worth_compiling(batch.CELLS_WORTH_COMPILING - 2)
    assert not other._is_worth_compiling(1)
    assert one._is_worth_compiling(1)
    assert other._is_worth_compiling(1)
