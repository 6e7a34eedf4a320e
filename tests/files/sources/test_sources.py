from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb
import narwhals as nw
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dtanalysis as dta
from dtanalysis.core.errors import InputError
from dtanalysis.files.sources.columns import Cells, Fingerprint, InSample, Position, Stored
from dtanalysis.files.sources.opening import as_source
from dtanalysis.files.tables import csv, reading
from dtanalysis.files.tables.reading import as_table
from dtanalysis.rules.engine.decisions import Decisions
from tests.every_source import EVERY, FILES, LOCAL, held_in

COUNT = 6000
_random = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "id": range(COUNT),
        "pay": pl.Series(_random.integers(0, 400, COUNT) / 4).scatter(range(0, COUNT, 97), None),
        "home": _random.choice(["rent", "own"], COUNT),
        "day": [date(2024, 1, 1) + timedelta(at % 300) for at in range(COUNT)],
        "at": [datetime(2024, 1, 1) + timedelta(minutes=at) for at in range(COUNT)],
        "bad": [at % 200 == 7 for at in range(COUNT)],
    }
)
RULES = dta.RuleSet.from_dict(
    {
        "features": {"pay": {"type": "number"}, "home": {"type": "category"}},
        "hit": "first",
        "rules": [
            {"name": "low", "when": "pay < 30", "then": "no"},
            {"name": "rents", "when": 'home == "rent"', "then": "ask"},
        ],
        "otherwise": "yes",
    }
)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reading, "_CELLS_A_BATCH", 5000)
    monkeypatch.setattr(csv, "_BATCH_CHARACTERS", 40_000)


@pytest.mark.parametrize("kind", EVERY)
def test_queries_give_what_the_frame_in_memory_does(kind, request):
    source = as_source(held_in(kind, ROWS, request))
    assert (source.headings, source.row_count) == (ROWS.columns, COUNT)
    rows = source.select(
        Decisions(RULES, "by_"),
        Cells("pay", "number"),
        Cells("home", "number", name="wrong", invalid="is_wrong"),
        *(Cells(*each) for each in [("day", "date"), ("at", "timestamp"), ("bad", "boolean")]),
        Fingerprint(["home", "day"], "copy"),
        Position("row"),
    )
    rows = rows.with_columns(nw.col("by_invalid", "is_wrong", "bad").cast(nw.Int64))
    sums = nw.len(), nw.col("pay", "bad").sum(), nw.col("day", "at").max()
    by_rule, totals = source.collect(
        rows.filter(nw.col("by_invalid") == 0).group_by("by_rule").agg(*sums).sort("by_rule"),
        rows.select(nw.col("by_invalid", "is_wrong").sum(), nw.col("copy", "row").n_unique()),
    )
    valid = RULES.apply(ROWS.drop_nulls()).group_by(by_rule="rule")
    expected = valid.agg(pl.len(), pl.col("pay", "bad").sum(), pl.col("day", "at").max())
    assert_frame_equal(by_rule, expected.sort("by_rule"), check_dtypes=False)
    assert totals.row(0) == (ROWS["pay"].null_count(), COUNT, ROWS.n_unique(["home", "day"]), COUNT)


@pytest.mark.parametrize("kind", EVERY)
def test_a_sample_keeps_a_rare_class_and_its_weights_undo_that(kind, request):
    source = as_source(held_in(kind, ROWS, request))
    sample = source.sample(500, seed=1, by="bad")
    drawn = sample.table.typed()
    assert 400 < drawn.height < 750 and drawn["bad"].sum() == 30 and sample.row_count == COUNT
    assert sample.weights.sum() == pytest.approx(COUNT)
    assert sample.weights[drawn["bad"].to_numpy()].sum() == pytest.approx(30)
    assert_frame_equal(drawn, ROWS[drawn["id"]], check_dtypes=False)
    rows = source.select(Cells("id", "integer"), InSample(sample, "drawn"))
    [marked] = source.collect(rows.filter(nw.col("drawn")))
    assert sorted(marked["id"]) == sorted(drawn["id"])
    ids = [source.sample(500, seed, "bad").table.typed()["id"] for seed in (1, 2)]
    assert ids[0].equals(drawn["id"]) and not ids[1].equals(drawn["id"])
    if kind in LOCAL:
        assert ids[0].equals(as_source(ROWS).sample(500, 1, "bad").table.frame["id"])


@pytest.mark.parametrize("kind", EVERY)
def test_a_small_table_is_its_own_sample_and_batches_hold_every_row(kind, request):
    source = as_source(held_in(kind, ROWS.head(900), request))
    sample = source.sample(900, seed=0, by="home")
    assert sample.is_whole
    assert_frame_equal(sample.table.typed().sort("id"), ROWS.head(900), check_dtypes=False)
    batches = [each.typed(columns=["id", "at"]) for each in source.batches(["id", "at"])]
    assert_frame_equal(pl.concat(batches).sort("id"), ROWS[:900, ["id", "at"]], check_dtypes=False)


@pytest.mark.parametrize("kind", EVERY)
def test_a_source_without_rows_still_has_its_columns(kind, request):
    source = as_source(held_in(kind, ROWS.clear(), request))
    assert source.sample(10, 0, by="bad").table.headings == ROWS.columns
    assert [each.row_count for each in source.batches()] == [0]


def test_many_distinct_values_are_no_classes():
    sample = as_source(ROWS).sample(500, 0, by="id")
    assert len(set(sample.weights)) == 1
    assert sample.positions.tolist() == as_source(ROWS).sample(500, 0).positions.tolist()


@pytest.mark.parametrize("kind", FILES)
def test_a_sampled_row_knows_its_place(kind, request):
    path = held_in(kind, ROWS, request)
    sample, whole = as_source(path).sample(50, 0), as_table(path)
    places = [sample.table.place(at) for at in range(sample.table.row_count)]
    assert places == [whole.place(at) for at in sample.positions]


def test_queries_share_one_pass_and_report_its_progress(request):
    source, shares = as_source(held_in("csv", ROWS, request)), []
    rows = source.select(Stored("home"), Stored("bad"), progress=shares.append)
    source.collect(rows.group_by("home").agg(nw.len()), rows.group_by("bad").agg(nw.len()))
    assert len(shares) > 3 and shares == sorted(shares) and shares[-1] == 1


def test_the_readers_error_comes_out_of_a_query(write):
    source = as_source(write("t.csv", "a,b\n" + "1,2\n" * 30_000 + "1,2,3\n1,2\n"))
    with pytest.raises(InputError, match=r"t\.csv:30002: this row has 3 cells"):
        source.collect(source.select(Stored("a")).select(nw.len()))


@pytest.mark.parametrize("engine", ["polars", "DuckDB", "Arrow", "spark", "spark_connect"])
def test_a_failing_engine_names_the_cause(engine, request):
    cause = "rent|own"
    if engine == "polars":
        data = ROWS.lazy().with_columns(pl.col("home").cast(pl.Int64))
    elif engine == "DuckDB":
        data = duckdb.connect().from_arrow(ROWS.to_arrow()).project("CAST(home AS INT) AS home")
    elif engine == "Arrow":
        data, cause = held_in("arrow", ROWS, request), "part-1.parquet"
        Path(data.files[1]).write_text("cut short")
    else:
        data, engine = held_in(engine, ROWS, request).selectExpr("int(home) AS home"), "Spark"
    with pytest.raises(InputError, match=rf"(?s){engine} could not give the rows.*({cause})"):
        as_source(data).sample(100, 0, by="home")
