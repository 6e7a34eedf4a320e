"""Fits of tables that are larger than their sample, against plain sums over the whole table."""

import json
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import dtanalysis as dta
from dtanalysis.core.features import Feature
from dtanalysis.files.tables import csv
from dtanalysis.trees.storage import read_tree, tree_to_json
from tests.every_source import EVERY, held_in
from tests.trees.recount.loans import QUICK, ROWS, loans, members

ENGINES = ["csv", "parquet", "spark_connect"]
MEMORISING = {"max_depth": 25, "min_samples_leaf": 1, "pruning": "none", "sample_size": 1_500}


def outside(frame: pl.DataFrame, by: str | None, size: int = 600) -> int:
    """A late row that the sample does not hold."""
    from dtanalysis.files.sources.opening import as_source

    drawn = as_source(frame).sample(size, 0, by).positions
    return int(np.setdiff1d(np.arange(frame.height - 50), drawn)[-1])


def changed(frame: pl.DataFrame, heading: str, row: int, value) -> pl.DataFrame:
    return frame.with_columns(frame[heading].clone().scatter(row, value))


@pytest.mark.parametrize("kind", EVERY)
def test_every_source_counts_every_row(kind, request):
    frame = loans().drop("loss")
    fit = dta.fit(held_in(kind, frame, request), "bad", max_depth=5, pruning="none", **QUICK)
    tree, is_bad = fit.tree, (frame["bad"] == "yes").to_numpy()
    assert {each.type for each in tree.used_features} == {"number", "category", "date", "boolean"}
    rates = np.array([is_bad[each].mean() for each in members(tree, frame)])
    assert tree.rows.tolist() == [each.sum() for each in members(tree, frame)]
    assert tree.counts[:, 0, 1] == pytest.approx(rates * tree.rows)
    assert tree.value[:, 0, 1] == pytest.approx(rates)
    assert tree.impurity == pytest.approx(2 * rates * (1 - rates))
    assert fit.to_dict()["sample"] == {"rows": pytest.approx(600, abs=90), "of": ROWS}
    assert fit.held_out.score.rows == pytest.approx(ROWS / 4, rel=0.12)
    fresh = loans(seed=1)
    auc = roc_auc_score(fresh["bad"], fit.predict_proba(fresh)[:, 1])
    assert auc - 0.1 < fit.held_out.auc < auc + 0.02
    assert read_tree(json.loads(tree_to_json(tree))) == tree


@pytest.mark.parametrize("kind", EVERY)
def test_a_table_within_the_sample_is_fitted_as_in_memory(kind, request):
    frame = loans(300).drop("loss")
    fit = dta.fit(held_in(kind, frame, request), "bad", max_depth=3)
    expected = dta.fit(frame, "bad", max_depth=3)
    assert fit.to_dict()["sample"] is None and fit.tree.rows[0] == 300
    if not kind.startswith("spark"):  # Its rows come in another order, and so do the folds.
        assert fit.tree == expected.tree


@pytest.mark.parametrize("kind", ENGINES)
def test_a_weighted_regression(kind, request):
    frame = loans().drop("bad")
    frame = frame.with_columns(
        w=pl.int_range(pl.len()) % 4, loss=pl.when(pl.col("amount") > 1).then("loss")
    )
    fit = dta.fit(
        held_in(kind, frame, request), "loss", weight="w", search="greedy", sample_size=2_000
    )
    tree, used = fit.tree, frame.filter(pl.col("w") > 0).drop_nulls("loss")
    y, w = used["loss"].to_numpy(), used["w"].to_numpy()
    assert tree.leaf_count > 4
    for node, rows in enumerate(members(tree, used)):
        mean = np.average(y[rows], weights=w[rows])
        variance = np.average((y[rows] - mean) ** 2, weights=w[rows])
        assert (tree.rows[node], tree.weight[node]) == (rows.sum(), w[rows].sum())
        assert tree.value[node, 0, 0] == pytest.approx(mean, abs=1e-7)
        assert (tree.impurity[node], tree.spread[node, 0] ** 2) == pytest.approx([variance] * 2)
        assert tree.observed[node, 0] == pytest.approx([y[rows].mean(), y[rows].std()], abs=1e-7)
    errors, score = fit.predict(used) - y, fit.held_out.score
    assert score.value == pytest.approx(np.average(errors**2, weights=w) ** 0.5, rel=0.12)
    assert score.others["mae"] == pytest.approx(np.average(abs(errors), weights=w), rel=0.12)
    assert score.baseline == pytest.approx(y.std(), rel=0.08)
    assert score.others["r2"] == pytest.approx(1 - (score.value / score.baseline) ** 2, abs=0.01)
    [finding] = [each for each in fit.findings if each.code == "missing-target"]
    assert finding.message.endswith(f"{frame['loss'].null_count()} of 6,000")


def priced(**more):
    stages = {each: {"known_at": "start"} for each in ("income", "home", "since", "is.known")}
    features = stages | {"amount": {"known_at": "start"}} | more.pop("features", {})
    about = {"target": "bad", "stages": ["start", "end"], "decided_at": "start"}
    return {**about, "features": features, **more}


@pytest.mark.parametrize("kind", ENGINES)
def test_payoffs(kind, request):
    lend = {"yes": "-min(amount, 40) / 2", "no": "sqrt(amount) if amount > 5 else 1"}
    contract, frame = priced(payoffs={"lend": lend, "refuse": {"yes": 0, "no": -1}}), loans()
    options = QUICK | {"sample_size": 3_000}
    fit = dta.fit(held_in(kind, frame, request), contract=contract, **options)
    amount, bad = frame["amount"].to_numpy(), (frame["bad"] == "yes").to_numpy()
    lent = np.where(bad, -np.minimum(amount, 40) / 2, np.where(amount > 5, amount**0.5, 1))
    payoffs, tree = np.column_stack([lent, bad - 1.0]), fit.tree
    assert tree.leaf_count > 1
    for node, rows in enumerate(members(tree, frame)):
        means = payoffs[rows].mean(axis=0)
        assert tree.payoff[node] == pytest.approx(means)
        assert tree.impurity[node] == pytest.approx(payoffs[rows].max(axis=1).mean() - means.max())
    earned = payoffs[range(ROWS), (fit.predict(frame) == "refuse").astype(int)].mean()
    assert fit.held_out.payoff.estimate.value == pytest.approx(earned, abs=0.4)
    assert fit.held_out.payoff.baseline == pytest.approx(payoffs.mean(axis=0).max(), abs=0.1)


@pytest.mark.parametrize("criterion", ["entropy", "misclassification"])
def test_other_impurities(criterion):
    tree = dta.fit(loans().drop("loss"), "bad", criterion=criterion, **QUICK).tree
    p = (tree.counts[:, 0] / tree.rows[:, None]).clip(1e-300)
    expected = -(p * np.log2(p)).sum(axis=1) if criterion == "entropy" else p.min(axis=1)
    assert tree.impurity == pytest.approx(expected)


def test_medians_are_said_to_be_the_samples():
    frame = loans().drop("bad")
    fit = dta.fit(frame, "loss", criterion="absolute_error", max_depth=1, **QUICK)
    assert "The figures but the medians are of all 6,000" in str(fit)
    evidence = dta.extract(fit).rules.rules[0].evidence
    rows = members(fit.tree, frame)[1]
    assert evidence["mean"] == pytest.approx(frame["loss"].filter(rows).mean(), abs=0.01)


def test_a_rare_class_is_learned_and_not_inflated():
    x = np.random.default_rng(7).random(40_000)
    fit = dta.fit({"x": x, "fraud": x > 0.999}, "fraud", search="greedy", sample_size=4_000)
    assert fit.tree.threshold[0] == pytest.approx(0.999, abs=0.002)
    assert fit.tree.value[0, 0, 1] == (x > 0.999).mean()
    assert fit.held_out.ranking.rate == pytest.approx(0.001, abs=0.0007)


def test_a_class_outside_the_sample():
    codes = np.arange(30_000) % 110
    frame = pl.DataFrame({"x": codes * 0.5, "y": [f"c{each}" for each in codes]})
    frame = changed(frame, "y", outside(frame, "y", 2_000), "a")
    fit = dta.fit(frame, "y", sample_size=2_000, max_leaf_nodes=110, pruning="none")
    assert fit.tree.classes[0][0] == "a" and fit.tree.counts[0, 0, :2].tolist() == [1, 273]
    assert fit.held_out.score.value > 0.95
    with pytest.raises(dta.InputError, match="differ only in case"):
        dta.fit(frame.with_columns(pl.col("y").replace("a", "C1")), "y", sample_size=2_000)


@pytest.mark.parametrize("kind", ENGINES)
def test_a_label_and_a_gap_outside_the_sample(kind, request):
    frame = loans().drop("loss").with_columns(pl.col("income").fill_null(50))
    closed = dta.fit(frame, "bad", max_depth=3, **QUICK).tree
    assert closed.training["values"] == {"home": ["own", "rent", "zoo"]}
    row = outside(frame, "bad")
    frame = changed(changed(frame, "home", row, "Rent"), "income", row, None)
    fit = dta.fit(held_in(kind, frame, request), "bad", max_depth=3, **QUICK)
    assert "values" not in fit.tree.training
    decided = dta.extract(fit).rules.apply(frame)
    rows = {rule.name: rule.evidence["rows"] for rule in dta.extract(fit).rules.rules}
    assert dict(decided["rule"].value_counts().rows()) == rows


@pytest.mark.parametrize("kind", ["csv", "parquet", "spark"])
@pytest.mark.parametrize("heading", ["income", "w"])
def test_a_bad_cell_outside_the_sample(kind, heading, request):
    frame = loans().drop("loss").with_columns(pl.col("amount").cast(float), w=1.0)
    row = outside(frame, "bad")
    frame = changed(frame, heading, row, None if heading == "w" else np.inf)
    with pytest.raises(dta.InputError, match=f'"{heading}"') as caught:
        dta.fit(held_in(kind, frame, request), "bad", weight="w", max_depth=1, **QUICK)
    if kind != "spark":
        place = f"table.csv:{row + 2}" if kind == "csv" else f"row {row + 1}"
        assert place in str(caught.value).replace(",", "")


@pytest.mark.parametrize("kind", ["csv", "spark"])
def test_a_bad_cell_in_a_column_that_the_tree_does_not_use_changes_nothing(kind, request):
    frame = loans().drop("loss").with_columns(pl.col("amount").cast(float))
    flawed = changed(frame, "amount", outside(frame, "bad"), np.inf)
    trees = [
        dta.fit(held_in(kind, each, request), "bad", max_depth=1, **QUICK).tree
        for each in (frame, flawed)
    ]
    assert [x.heading for x in trees[0].used_features] == ["income"]
    assert trees[0] == trees[1]


@pytest.mark.parametrize("kind", ENGINES)
def test_each_category_keeps_its_own_labels(kind, request):
    a, b = np.random.default_rng(0).integers(0, 2, (2, ROWS))
    frame = pl.DataFrame({"a": np.array(["x", "y"])[a], "b": np.array(["y", "z"])[b], "y": a + b})
    tree = dta.fit(held_in(kind, frame, request), "y", task="classification", **QUICK).tree
    assert tree.categories == (("x", "y"), ("y", "z"))
    assert tree.rows.tolist() == [each.sum() for each in members(tree, frame)]


def test_gaps_outside_the_sample_are_found_in_any_of_many_features():
    from dtanalysis.files.sources.opening import as_source
    from dtanalysis.trees.recount.totals import gaps_and_labels

    names = [f"f{at}" for at in range(70)]
    gapped = {"f0": 1, "f29": 1, "f30": 2, "f69": 3}
    frame = pl.DataFrame(
        {x: [None if gapped.get(x) == row else 1.0 for row in range(5)] for x in names}
    )
    features, known = {x: Feature(x, "number") for x in names}, dict.fromkeys(names, ())
    assert gaps_and_labels(as_source(frame), features, known, lambda _: None)[0] == {*gapped}


@pytest.mark.parametrize("has_copies", [False, True])
@pytest.mark.parametrize("target", ["bad", "loss"])
def test_the_size_of_a_files_batches_changes_nothing(target, has_copies, tmp_path, monkeypatch):
    frame = pl.concat([loans(3000)] * 2) if has_copies else loans()
    frame.write_csv(path := tmp_path / "rows.csv", null_value="NA")
    whole = dta.fit(path, target, max_depth=3, **QUICK)
    monkeypatch.setattr(csv, "_BATCH_CHARACTERS", 9000)
    streamed = dta.fit(path, target, max_depth=3, **QUICK)
    assert streamed.tree.rows.tolist() == whole.tree.rows.tolist()
    assert streamed.held_out.score.rows == whole.held_out.score.rows
    assert streamed.held_out.score.value == pytest.approx(whole.held_out.score.value)
    assert ("copied-rows" in {each.code for each in whole.findings}) == has_copies


def in_parts(folder, *frames):
    for at, frame in enumerate(frames):
        frame.write_csv(folder / f"part-{at}.csv")
    return folder


@pytest.mark.parametrize("rows", [3_000, 30_000])
def test_parts_that_spell_a_label_differently_are_read_as_one_table(rows, tmp_path):
    words = pl.col("is.known").replace_strict({False: "no", True: "yes"})
    frame = loans(rows).select("bad", known=words)
    shouted = frame.tail(rows // 3).select(pl.all().str.to_uppercase())
    folder = in_parts(tmp_path, frame.head(-shouted.height), shouted)
    options = {"max_depth": 1, "pruning": "none"}
    tree, whole = (dta.fit(folder, "bad", sample_size=x, **options).tree for x in (1_000, rows))
    assert (tree.classes, tree.categories) == ((("no", "yes"),),) * 2
    assert tree.counts.tolist() == whole.counts.tolist()


def test_many_parts_of_a_sorted_table_add_up(tmp_path):
    frame = loans().drop("loss").sort("bad", "home", "income")
    fit = dta.fit(in_parts(tmp_path, *frame.iter_slices(150)), "bad", max_depth=3, **QUICK)
    is_bad = (frame["bad"] == "yes").to_numpy()
    assert fit.tree.counts[:, 0, 1].tolist() == [is_bad[x].sum() for x in members(fit.tree, frame)]
    assert fit.tree == dta.fit(frame, "bad", max_depth=3, **QUICK).tree


def test_a_table_that_repeats_itself_names_the_line_of_a_bad_cell(tmp_path):
    frame = loans(30_000).select(pl.col("amount").cast(str), "home", "bad")
    deep = {"max_depth": 4, "pruning": "none", **QUICK}
    fit = dta.fit(in_parts(tmp_path, frame), "bad", **deep)
    typed = frame.cast({"amount": int})
    assert fit.tree.rows.tolist() == [each.sum() for each in members(fit.tree, typed)]
    row = outside(frame, "bad")
    with pytest.raises(dta.InputError, match=f'part-0.csv:{row + 2}: "many"'):
        dta.fit(in_parts(tmp_path, changed(frame, "amount", row, "many")), "bad", **deep)


@pytest.mark.parametrize("seed", range(4))
def test_directions_hold_after_recounting(seed):
    random = np.random.default_rng(seed)
    a, b = random.random((2, ROWS))
    table = {"a": a, "b": b, "y": np.sin(9 * b) + 0.05 * a + random.normal(0, 1, ROWS)}
    options = {"max_depth": 6, "pruning": "none", "sample_size": 400}
    fit = dta.fit(table, "y", monotonic={"a": 1}, **options)
    assert "a" in fit.to_dict()["features"]
    grid = np.linspace(0, 1, 150)
    values = fit.predict({"a": np.tile(grid, 150), "b": np.repeat(grid, 150)}).reshape(150, 150)
    assert (np.diff(values, axis=1) >= 0).all()
    assert fit.tree.observed[:, 0, 0] == pytest.approx(
        [table["y"][each].mean() for each in members(fit.tree, table)]
    )


def test_the_least_leaf_counts_all_rows():
    fit = dta.fit(loans().drop("bad"), "loss", min_samples_leaf=300, pruning="none", **QUICK)
    assert 300 <= fit.tree.rows.min() < 700
    assert fit.tree.training["settings"]["min_samples_leaf"] == 300


def noise(count: int, times: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    columns = {each: random.random(count) for each in ("income", "amount")}
    frame = pl.DataFrame(columns | {"bad": random.random(count) < 0.5, "who": range(count)})
    return pl.concat([frame] * times)


@pytest.mark.parametrize("kind", ["csv", "spark"])
@pytest.mark.parametrize("link", ["copies", "entity", "copies across entities"])
def test_a_score_cannot_be_had_by_memory(kind, link, request):
    frame = noise(200, 30)
    if link == "entity":
        frame = frame.with_columns(pl.col("income") + pl.int_range(pl.len()) * 1e-9)
    elif link != "copies":
        frame = frame.with_columns(who=pl.int_range(pl.len()) % 400)
    contract = priced(**({} if link == "copies" else {"entity": "who"}))
    options = MEMORISING | {"max_depth": 9}
    fit = dta.fit(held_in(kind, frame, request), contract=contract, **options)
    assert (fit.predict(frame) == frame["bad"].to_numpy()).mean() > 0.8
    low, high = fit.held_out.score.estimate[1:]
    assert low < 0.55 and high - low > 0.15
    assert fit.held_out.description.endswith("of the sample") == ("across" in link)


@pytest.mark.parametrize("kind", ENGINES)
@pytest.mark.parametrize("as_number", [False, True])
def test_the_latest_rows_are_held_out(kind, as_number, request):
    x, hour = np.random.default_rng(7).random(ROWS), np.arange(ROWS)
    times = hour if as_number else [datetime(2024, 1, 1) + timedelta(hours=int(x)) for x in hour]
    frame = pl.DataFrame({"income": x, "at": times, "bad": (x > 0.5) ^ (hour >= 0.7 * ROWS)})
    fit = dta.fit(
        held_in(kind, frame, request),
        contract=priced(decision_time="at"),
        max_depth=1,
        pruning="none",
        **QUICK,
    )
    assert fit.held_out.split == "time" and fit.held_out.score.value < 0.05
    assert fit.held_out.score.rows == pytest.approx(ROWS / 4, rel=0.2)


def test_one_late_row_outside_the_sample_bars_its_column():
    frame = (
        loans().fill_null(50).with_columns(at=pl.col("since"), seen=pl.col("since") - timedelta(2))
    )
    frame = changed(frame, "seen", outside(frame, "bad"), date(2030, 1, 1))
    contract = priced(decision_time="at", features={"income": {"timestamp": "seen"}})
    reason = dta.fit(frame, contract=contract, **QUICK).left_out["income"]
    assert reason == "it arrived after the decision in 1 of 6,000 rows"


def test_intervals_are_those_of_the_rows():
    fit = dta.fit(loans(40_000).drop("loss"), "bad", **QUICK)
    (value, low, high), rows = fit.held_out.score.estimate, fit.held_out.score.rows
    assert high - low == pytest.approx(3.92 * (value * (1 - value) / rows) ** 0.5, rel=0.01)
    x = np.arange(40_000) % 2
    assert dta.fit({"x": x, "y": x}, "y", **QUICK).held_out.score.estimate.low > 0.999


def test_an_optimal_tree_of_a_sample_is_not_proven():
    frame = loans().drop("loss")
    fit = dta.fit(frame, "bad", search="optimal", sample_size=300)
    search = fit.tree.training["search"]
    assert not search["proven"] and "sample" in search["reason"]
    assert search["loss"] == pytest.approx((fit.predict(frame) != frame["bad"].to_numpy()).sum())


def test_the_default_search_and_its_explanations():
    frame, shares = loans().drop("loss"), []
    fit = dta.fit(frame, "bad", sample_size=600, progress=shares.append)
    assert shares == sorted(shares) and shares[-1] == 1
    assert dta.fit(frame.lazy(), "bad", sample_size=600).tree == fit.tree
    split = dta.explain_split(fit, frame)
    assert split.as_trained and "on a sample of" in str(split)
    assert "of the sample" in str(dta.pruning_curve(fit))


def test_rows_that_change_between_readings_are_refused():
    frame, calls = loans().drop("loss"), iter(range(100))
    shrinking = frame.lazy().map_batches(lambda rows: rows[next(calls) :], streamable=True)
    with pytest.raises(dta.InputError, match="when it was read again"):
        dta.fit(shrinking, "bad", **QUICK)


@pytest.mark.parametrize("size", [0, 99, 0.5, None])
def test_a_bad_sample_size(size):
    with pytest.raises(dta.InputError, match="sample_size"):
        dta.fit(loans(50), "bad", sample_size=size)
