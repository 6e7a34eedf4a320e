"""An audit of any source counts what an audit of the same rows in memory does."""

from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

from dtanalysis.audits.counts import keys, scores
from dtanalysis.core.errors import InputError
from dtanalysis.files.tables import csv, reading
from tests.audits.loans import CONTRACT, HONEST, PAYOFFS, audited, found, loans
from tests.every_source import EVERY, held_in

TIMED = CONTRACT.replace(
    "  debt: application\n", "  debt: {known_at: application, timestamp: read_at, max_age: 30d}\n"
).replace("features:", "entity: who\ndecision_time: at\noutcome_time: closed\nfeatures:")
SMALL = {"sample_size": 400}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reading, "_CELLS_A_BATCH", 12_000)
    monkeypatch.setattr(csv, "_BATCH_CHARACTERS", 30_000)
    monkeypatch.setattr(keys, "ROWS_IN_MEMORY", 2_000)


def changed(frame, row, **cells):
    is_row = pl.int_range(pl.len()) == row
    return frame.with_columns(
        pl.when(is_row).then(pl.lit(cell)).otherwise(name).alias(name)
        for name, cell in cells.items()
    )


@cache
def book():
    """Training, test and serving rows, with one of each fault far from the start."""
    random = np.random.default_rng(0)

    def dated(rows, seed, start):
        seconds = pl.Series(random.integers(0, 200 * 86_400, rows))
        at = pl.lit(start) + pl.duration(seconds=seconds)
        return (
            loans(rows, seed)
            .drop("applied_on")
            .with_columns(
                at=at,
                read_at=at - timedelta(hours=5),
                closed=at + timedelta(10),
                who=pl.int_range(pl.len()) // 2 + 10_000 * seed,
            )
        )

    data, test = dated(3000, 1, datetime(2020, 1, 1)), dated(2000, 2, datetime(2020, 7, 15))
    data = changed(data, 2800, read_at=data["at"][2800] + timedelta(seconds=1))
    data = changed(changed(data, 2100, read_at=None), 2200, read_at=datetime(2010, 1, 1, 1))
    data = changed(changed(data, 2500, debt=None), 2600, closed=datetime(2019, 1, 1, 1))
    test = changed(changed(test, 1900, who=10_007), 1500, home="boat")
    return (
        data,
        pl.concat([test, data[100:400]]),
        dated(900, 3, datetime(2021, 3, 1)).drop("defaulted"),
    )


def counted(result):
    """All that does not rest on a sample, less the places and the shares of decisions."""
    exact = [each for each in result.checks if not each.sampled and each.check.sample_above is None]
    assert [each.reason for each in result.checks if each.status == "errored"] == []
    messages = [x.message.partition(". Used by")[0] for each in exact for x in each.findings]
    return {each.name: each.status for each in exact}, messages


def flat(document, path=()):
    if isinstance(document, dict | list):
        parts = document.items() if isinstance(document, dict) else enumerate(document)
        return {k: x for key, each in parts for k, x in flat(each, (*path, key)).items()}
    return {path: document}


def assert_same_scores(one, other, *leaving, **tolerance):
    mine, theirs = (flat(x.to_dict()["performance"]) for x in (one, other))
    mine, theirs = ({k: x[k] for k in x if k[0] not in leaving} for x in (mine, theirs))
    assert len(mine) > 10
    assert mine == pytest.approx(theirs, **tolerance)


@cache
def in_memory():
    data, test, serving = book()
    return audited(HONEST, data, TIMED, test=test, serving=serving, group="home")


@pytest.mark.parametrize("kind", [each for each in EVERY if each not in ("frame", "pandas")])
def test_every_source_gives_the_counts_of_the_table_in_memory(kind, request):
    data, test, serving = (held_in(kind, each, request) for each in book())
    result = audited(HONEST, data, TIMED, test=test, serving=serving, group="home", **SMALL)
    assert counted(result) == counted(in_memory())
    assert_same_scores(result, in_memory())
    assert result.to_dict()["groups"] == in_memory().to_dict()["groups"]
    rows = {each.code: each.evidence.get("rows") for each in result.findings}
    once = "late-value", "stale-value", "early-outcome", "undecided-rows", "unseen-category"
    assert [rows[each] for each in once] == [1] * 5
    assert (rows["duplicate-rows"], rows["shared-entity"]) == (300, 301)
    assert result.sampled["tables"] == ["data", "test data", "serving data"]
    assert [each.rows for each in result.provenance.sources[1:4]] == [3000, 2300, 900]


def test_a_finding_has_the_line_and_cells_of_its_first_row(request):
    data, test, _ = (held_in("csv", each, request) for each in book())
    result = audited(HONEST, data, TIMED, test=test, show_rows=True, **SMALL)
    firsts = {"late-value": 2800, "shared-entity": 1900, "duplicate-rows": 2000}
    for (code, row), frame in zip(firsts.items(), (*book()[:2], book()[1]), strict=True):
        [finding] = found(result, code)
        assert (finding.place.line, finding.example["debt"]) == (row + 2, frame["debt"][row])
    assert found(result, "late-value")[0].message == found(in_memory(), "late-value")[0].message


def test_the_report_and_the_json_say_what_was_sampled():
    result = audited(data=loans(3000).lazy(), contract=CONTRACT + PAYOFFS, **SMALL)
    document = result.to_dict()
    assert "target-proxy" in document["sampled"]["checks"]
    assert "undecided-rows" not in document["sampled"]["checks"]
    assert document["sampled"]["figures"] == ["payoffs"]
    assert 300 < document["inputs"][1]["sampled_rows"] < 600
    for text in (result.to_html(), result.to_markdown(), str(result)):
        assert "of the 3,000 rows of the data" in " ".join(text.split())
    assert audited(data=loans(3000).lazy()).sampled is None


@pytest.mark.parametrize("kind", ["csv", "parquet", "spark"])
def test_unreadable_cells_are_counted_in_every_batch(kind, request):
    frame = loans(3000).with_columns(pl.col("income").cast(pl.String))
    for row in (*range(0, 600, 12), 1700, 2999):
        frame = changed(frame, row, income="ask")
    source = held_in(kind, frame, request)
    [finding] = found(audited(data=source, **SMALL), "unreadable-cells")
    assert "52 cells in this column are not" in finding.message


def test_one_unreadable_outcome_stops_the_audit(request):
    frame = changed(loans(3000).with_columns(pl.col("income").cast(pl.String)), 2900, income="ask")
    with pytest.raises(InputError, match='"ask"') as raised:
        audited(None, held_in("csv", frame, request), None, target="income", **SMALL)
    assert raised.value.place.line == 2902


@pytest.mark.parametrize("kind", ["lazy", "spark"])
def test_weighted_scores_and_payoffs_of_a_column_of_scores(kind, request):
    data, test = (
        loans(2500, seed).with_columns(risk=pl.col("debt") / 100, w=pl.col("age") % 3)
        for seed in (1, 2)
    )
    options = {"scores": "risk", "features": ["debt"], "contract": CONTRACT + "weight: w\n"}
    whole = audited(None, data, test=test, **options)
    data, test = (held_in(kind, each, request) for each in (data, test))
    result = audited(None, data, test=test, **options, **SMALL)
    assert_same_scores(result, whole, "calibration")
    assert sum(x.rows for x in result.performance.calibration.bands) == sum(
        x.rows for x in whole.performance.calibration.bands
    )


def test_many_scores_are_tied_with_their_neighbours_at_little_cost(monkeypatch):
    monkeypatch.setattr(scores, "MOST_SCORES", 200)
    frame = loans(3000).with_columns(risk=pl.col("debt") / 100)
    whole, some = (audited(None, x, scores="risk", **SMALL) for x in (frame, frame.lazy()))
    assert 0 < abs(some.performance.ranking.auc.value - whole.performance.ranking.auc.value) < 1e-3


def test_a_fitted_model_scores_every_row_of_a_regression():
    from sklearn.linear_model import LinearRegression

    data, test = loans(3000, 1), loans(2000, 2)
    model = LinearRegression().fit(data.select("debt", "age").to_pandas(), data["reminders"])
    options = {"test": test.lazy(), "target": "reminders", "task": "regression", **SMALL}
    score = audited(model, data.lazy(), None, **options).performance.score
    errors = model.predict(test.select("debt", "age").to_pandas()) - test["reminders"].to_numpy()
    assert (score.rows, score.value) == (2000, pytest.approx(np.sqrt(np.mean(errors**2))))
    assert score.others["r2"] == pytest.approx(1 - np.mean(errors**2) / test["reminders"].var(0))


def test_a_leak_in_a_class_too_rare_for_a_uniform_sample_is_found():
    frame = loans(20_000).drop("reminders", "strain")
    is_rare = pl.int_range(pl.len()) % 500 == 499
    frame = frame.with_columns(defaulted=is_rare, written_off=pl.when(is_rare).then("amount"))
    result = audited(None, frame.lazy(), None, target="defaulted", **SMALL)
    assert result.verdict == "fail" and result.findings[0].features == ("written_off",)
    assert "a sample of the 20,000 rows" in result.findings[0].message


def test_a_leak_from_one_row_to_the_next_survives_sampling():
    level = np.random.default_rng(0).normal(size=6000).round(2)
    frame = pl.DataFrame({"level": level, "moved": np.diff(level, prepend=0)})
    result = audited(None, frame.lazy(), None, target="level", **SMALL)
    assert "since the row before" in found(result, "target-identity")[0].message


def test_near_copies_are_sought_among_all_the_training_rows():
    data = loans(8000, 1)
    test = pl.concat([loans(200, 2), data[7000:7100].with_columns(pl.col("amount") + 0.5)])
    whole, some = (audited(data=x, test=test, **SMALL) for x in (data, data.lazy()))
    counts = [found(x, "near-duplicate-rows")[0].evidence["rows"] for x in (whole, some)]
    assert counts[1] >= 100 and abs(counts[0] - counts[1]) <= 3


def test_entities_are_matched_across_spellings_and_batches(request):
    data = loans(3000, 1).with_columns(who=pl.format("C-{}", pl.int_range(pl.len())))
    test = loans(1000, 2).with_columns(who=pl.int_range(pl.len()) + 2998)
    data, test = (held_in("csv", each, request) for each in (data, test))
    result = audited(HONEST, data, CONTRACT + "entity: who\n", test=test, **SMALL)
    assert "2 entities, 2 of them spelled differently" in found(result, "shared-entity")[0].message


def test_classes_that_the_sample_misses_are_scored():
    frame = pl.DataFrame({"kind": [f"k{at % 900}" for at in range(2700)]}).with_columns(said="kind")
    result = audited(None, frame.lazy(), None, target="kind", scores="said", **SMALL)
    assert (result.performance.score.rows, result.performance.score.value) == (2700, 1)


def test_progress_rises_to_the_end(request):
    shares = []
    audited(data=held_in("parquet", loans(9000), request), progress=shares.append, **SMALL)
    assert shares == sorted(shares) and shares[-1] > 0.95
    assert len([each for each in shares if each < 0.8]) >= 5


def test_a_sample_too_small_to_search_is_refused():
    with pytest.raises(InputError, match="sample_size"):
        audited(sample_size=10)


def test_rows_of_few_kinds_are_measured_once_each_and_counted_in_full(request):
    frame = loans(6000).select("home", "defaulted", debt=pl.col("debt").round_sig_figs(1))
    data, test = changed(frame[:4000], 3500, debt=None), frame[4000:]
    whole = audited(HONEST, data, test=test)
    data, test = (held_in("csv", each, request) for each in (data, test))
    result = audited(HONEST, data, test=test, **SMALL)
    assert counted(result) == counted(whole)
    assert_same_scores(result, whole)
    assert found(result, "undecided-rows")[0].place.line == 3502
