import json
from datetime import datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from dtanalysis.audits.leakage import one_class
from dtanalysis.audits.leakage.scan import MECHANISMS, scan
from tests.audits.leakage.tables import Table, summary


def test_a_crash_shows_in_its_own_mechanism_only(table, monkeypatch):
    monkeypatch.setattr(one_class, "_readings", lambda *_: 1 / 0)
    result = table.scan(table.event, x=table.event)
    assert result.of("target-proxy")
    with pytest.raises(ZeroDivisionError):
        result.of("one-class-column")
    with pytest.raises(ZeroDivisionError):
        _ = result.findings


def test_a_mechanism_that_cannot_run_says_why(table):
    tiny = Table(rows=12)
    result = tiny.scan(tiny.event)
    [finding] = result.findings
    assert all(
        "fewer than 20 rows" in result.skipped(code) for code in {*MECHANISMS} - {finding.code}
    )
    assert "one value" in table.scan(np.ones(600, dtype=int)).skipped("target-proxy")
    amounts = table.scan(table.score)
    assert "no classes" in amounts.skipped("one-class-column")
    assert amounts.skipped("target-proxy") is None


@pytest.mark.parametrize("target", ["event", "score"])
def test_evidence_is_json_with_a_small_plot_that_names_no_row(table, target):
    y, other = getattr(table, target), table.amounts()
    names = np.array([f"{value:07.2f} person {row}" for row, value in enumerate(table.score)])
    findings = table.scan(y, a=table.score + other, b=other, copy=y, name=names).findings
    assert {each.code for each in findings} == {
        "target-identity",
        "target-proxy",
        "identifier-leak",
    }
    for finding in findings:
        assert "person" not in json.dumps(finding.to_dict(), allow_nan=False)
        plot = finding.evidence["plot"]
        assert len(set(plot["labels"])) == len(plot["labels"]) <= 12
        assert {len(series) for series in plot["series"].values()} == {len(plot["labels"])}
        if target == "event":
            assert sum(map(sum, plot["series"].values())) == 600


def test_a_rare_class_of_a_long_table_stays_visible():
    table = Table(rows=300_000)
    rare = table.chance(0.0002)
    result = table.scan(rare, x=np.where(rare & table.chance(0.8), table.amounts(), np.nan))
    assert result.rows < 21_000
    assert summary(result) == {("error", "one-class-column", "x")}
    assert "a sample of the 300,000 rows" in result.findings[0].message


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_columns_of_any_type_are_read(task):
    numbers = np.random.default_rng(0).permutation(80).tolist()
    frame = pl.DataFrame(
        {
            "y": [None if row == 3 else row % 40 // 2 for row in range(80)],
            "empty": [None] * 80,
            "list": [[n] if n % 2 else None for n in numbers],
            "bytes": [bytes([200 + n % 7]) for n in numbers],
            "wait": [timedelta(hours=n) for n in numbers],
            "time": [time(n % 24, n % 60) for n in numbers],
            "moment": [datetime(2024, 1, 1) + timedelta(hours=n) for n in numbers],
            "decimal": [Decimal(n) / 4 for n in numbers],
            "huge": [[np.inf, 1e308, -1e308, np.nan, 1e-308][n % 5] * (n % 3) for n in numbers],
            "label": pl.Series([str(n % 3) for n in numbers], dtype=pl.Categorical),
        }
    )
    result = scan(frame, "y", task)
    assert (result.rows, summary(result)) == (79, set())


def test_no_mechanism_crashes_on_awkward_tables():
    random = np.random.default_rng(0)

    def column(rows):
        values = random.integers(0, random.choice([1, 2, 3, 15, 1000]), rows).astype(float)
        values[random.random(rows) < random.choice([0, 0, 0.9])] = 0
        values[random.random(rows) < random.choice([0, 0, 0.3, 0.97])] = np.nan
        return np.sort(values) if random.random() < 0.2 else values

    for _ in range(120):
        rows = random.choice([25, 200])
        columns = {f"x{at}": column(rows) for at in range(random.integers(5))}
        y = column(rows) + sum(list(columns.values())[: random.integers(3)])
        task = random.choice(["classification", "regression"])
        findings = scan(pl.DataFrame({**columns, "y": y}), "y", task).findings
        json.dumps([each.to_dict() for each in findings], allow_nan=False)


def test_the_ranges_of_a_plot_can_be_told_apart(table):
    noise = table.random.normal(0, 1e-4, 600)
    [finding] = table.scan(table.event, x=1000 + noise + table.event * table.amounts()).findings
    ends = [label.split()[-1] for label in finding.evidence["plot"]["labels"][:-1]]
    assert len(set(ends)) == len(ends)
