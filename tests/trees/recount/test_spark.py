"""What only Spark could get wrong in counting a tree's rows."""

import numpy as np
import polars as pl
import pytest

import dtanalysis as dta
from tests.every_source import held_in
from tests.trees.recount.loans import QUICK, ROWS, loans, members


@pytest.mark.parametrize("kind", ["spark", "spark_connect"])
def test_labels_stay_text_in_a_query(kind, request):
    labels = ["o'clock", "back\\slash", "') OR (TRUE", "${x}", "é`", "plain"]
    codes = np.random.default_rng(0).integers(0, len(labels), ROWS)
    frame = pl.DataFrame({"x": np.array(labels)[codes], "y": codes})
    tree = dta.fit(held_in(kind, frame, request), "y", task="classification", **QUICK).tree
    assert sorted(tree.rows[tree.leaves]) == sorted(np.bincount(codes))


@pytest.mark.parametrize(
    ("codes", "dtype"),
    [
        ([5, 7, 12_345_678, 20_000_000], pl.Float64),
        ([0.5, 1e-4, 250.1, 1e-7], pl.Float64),
        ([0.1, 1e-4, 3, 1.6e7], pl.Float32),
        ([0.5, 0, 2.25, 100], pl.Decimal(10, 2)),
        ([-1, 0, 1, 2**53 + 1], pl.Int64),
        ([1, 10**20, 10**20 + 1], pl.Decimal(22, 0)),
    ],
)
def test_spark_spells_a_numbers_label_as_the_sample_does(codes, dtype, request):
    which = np.random.default_rng(0).integers(0, len(codes), ROWS)
    x = pl.Series(codes, strict=False).cast(dtype)[which]
    frame = pl.DataFrame({"x": x, "y": which})
    trees = [
        dta.fit(held_in(kind, frame, request), "y", categorical=["x"], multiway=True, **QUICK).tree
        for kind in ("spark", "parquet")
    ]
    assert trees[0].categories == trees[1].categories
    assert sorted(trees[0].rows[trees[0].leaves]) == sorted(np.bincount(which))


def test_spark_names_timestamps_that_it_cannot_take_as_labels(request):
    days = pl.Series(np.arange(ROWS) % 2, dtype=pl.Int32)
    frame = pl.DataFrame({"x": days.cast(pl.Date).cast(pl.Datetime("us")), "y": days})
    with pytest.raises(dta.InputError, match='timestamps of "x" as labels'):
        dta.fit(held_in("spark", frame, request), "y", categorical=["x"], **QUICK)


def test_spark_counts_a_tree_of_great_depth(request):
    x = np.tile(np.arange(600), 100)
    rows = held_in("spark", frame := pl.DataFrame({"x": x * 1.5, "y": x % 2}), request)
    tree = dta.fit(rows, "y", max_leaf_nodes=1000, pruning="none", sample_size=36_000).tree
    assert tree.depth > 500
    assert tree.rows.tolist() == [each.sum() for each in members(tree, frame)]


@pytest.mark.parametrize("kind", ["spark", "spark_connect"])
def test_spark_takes_nan_for_missing_and_keeps_its_settings(kind, request):
    x = np.random.default_rng(0).random(ROWS)
    frame = pl.DataFrame({"x": np.where(x < 0.1, np.nan, x), "y": x < 0.5})
    rows, key = held_in(kind, frame, request), "spark.sql.codegen.hugeMethodLimit"
    before = rows.sparkSession.conf.get(key)
    tree = dta.fit(rows, "y", max_depth=1, **QUICK).tree
    assert tree.rows.tolist() == [each.sum() for each in members(tree, frame)]
    assert rows.sparkSession.conf.get(key) == before


def test_spark_keeps_the_partitions_of_a_users_own_shuffle(request):
    rows = held_in("spark", frame := loans().drop("loss", "is.known"), request)
    shuffled = rows.repartition("amount").sortWithinPartitions(*rows.columns)
    settings, key = rows.sparkSession.conf, "spark.sql.adaptive.enabled"
    settings.set(key, "false")  # Else so few rows are merged into one partition.
    try:
        tree = dta.fit(shuffled, "bad", max_depth=2, **QUICK).tree
    finally:
        settings.unset(key)
    assert tree.rows.tolist() == [each.sum() for each in members(tree, frame)]


@pytest.mark.parametrize("kind", ["spark", "spark_connect"])
@pytest.mark.parametrize("zone", [None, "UTC"])
@pytest.mark.parametrize("session_zone", ["America/Los_Angeles", "Asia/Kolkata"])
def test_the_zone_of_a_spark_session_moves_no_row(kind, zone, session_zone, request):
    minutes = np.random.default_rng(0).integers(-3000, 3000, ROWS)
    times = pl.Series(minutes * 60_000_000 - 1).cast(pl.Datetime("us")).dt.replace_time_zone(zone)
    rows = held_in(kind, frame := pl.DataFrame({"at": times, "y": minutes > 0}), request)
    settings, key = rows.sparkSession.conf, "spark.sql.session.timeZone"
    settings.set(key, session_zone)
    try:
        tree = dta.fit(rows, "y", max_depth=1, **QUICK).tree
    finally:
        settings.unset(key)
    assert sorted(tree.rows[tree.leaves]) == sorted(np.bincount(frame["y"]))
    assert tree.rows.tolist() == [each.sum() for each in members(tree, frame)]
