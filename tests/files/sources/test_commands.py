"""`apply`, `diff` and `contract` on each source, against the same rows in memory."""

import os
import subprocess
import sys

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dtanalysis as dta
from dtanalysis.core.errors import InputError
from dtanalysis.files.tables.reading import as_table
from dtanalysis.rules.hit_policy import comparable
from tests.convert.exporters.cases import by_engine, hostile_case, random_case, results_case
from tests.every_source import EVERY, held_in
from tests.files.sources.test_sources import ROWS, RULES, small_batches  # noqa: F401
from tests.oracles.rule_sets import boundary_rows, build, frame_of, random_rule_set

NEW = dta.rule_set_from_text(dta.export(RULES, "yaml").replace("pay < 30", "pay < 40"))
CONTRACT = {
    "stages": ["before", "after"],
    "decided_at": "before",
    "target": "bad",
    "payoffs": {
        "yes": {"false": "0.5 * id", "true": -500},
        "ask": {"false": 5, "true": -5},
        "no": {"false": 0, "true": 0},
    },
}


def computed(result) -> pl.DataFrame:
    if hasattr(result, "toArrow"):
        return pl.DataFrame(result.toArrow())
    return result.collect() if isinstance(result, pl.LazyFrame) else pl.DataFrame(result)


@pytest.mark.parametrize("kind", EVERY)
def test_apply(kind, request, tmp_path):
    data, expected = held_in(kind, ROWS, request), RULES.apply(ROWS, keep_invalid=True)
    decided = RULES.apply(data, keep_invalid=True)
    if kind in ("lazy", "pandas", "duckdb", "spark", "spark_connect"):
        assert type(decided) is type(data)
    found = computed(decided).sort(pl.col("id").cast(pl.Int64))
    assert found.columns == expected.columns
    assert_frame_equal(found["result", "rule"], expected["result", "rule"])
    assert found["invalid"].is_null().equals(expected["invalid"].is_null())
    for name in ("out.csv", "out.parquet"):
        applied = dta.apply_to_file(RULES, data, tmp_path / name, keep_invalid=True)
        assert (applied.rows, applied.invalid) == (ROWS.height, ROWS["pay"].null_count())
        written = as_table(tmp_path / name).typed().sort(pl.col("id").cast(pl.Int64))
        written = written.with_columns(pl.col("id").cast(pl.Int64))
        compared = ["id", "home", "result", "rule", "invalid"]
        assert written.columns == expected.columns
        assert_frame_equal(written[compared], expected[compared])


@pytest.mark.parametrize("kind", EVERY)
def test_diff(kind, request):
    found = dta.diff(RULES, NEW, held_in(kind, ROWS, request), contract=CONTRACT)
    assert found.to_dict() == dta.diff(RULES, NEW, ROWS, contract=CONTRACT).to_dict()
    assert found.rows_changed == ROWS["pay"].is_between(30, 40, "left").sum()


@pytest.mark.parametrize(("kind", "count"), [("frame", 40), ("spark", 5)])
def test_diff_counts_the_rows_whose_results_differ(kind, count, request):
    for seed in range(count):
        spec = random_rule_set(seed)
        other = {**spec, "rules": spec["rules"][1:] or spec["rules"]}
        if seed % 4 == 3:
            other = {"features": spec["features"], "hit": "collect", "rules": [{"then": 1}]}
        sides, frame = [build(spec), build(other)], frame_of(spec, boundary_rows(spec, seed))
        old, new = (
            [row and comparable(list(row.values())[:-1]) for row in by_engine(rules, frame)]
            for rules in sides
        )
        found = dta.diff(*sides, held_in(kind, frame, request))
        assert found.rows_changed == sum(x != y for x, y in zip(old, new, strict=True))
        assert sum(each.rows for each in found.swaps) == frame.height


@pytest.mark.parametrize("kind", EVERY)
def test_contract(kind, request):
    rows = ROWS.with_columns(refund=pl.col("bad").cast(pl.Int64) * 7)
    draft = dta.draft_contract(held_in(kind, rows, request), "bad", sample_size=1500)
    assert (draft.leaking, draft.times) == (("refund",), ("day", "at"))
    assert list(draft.contract.features) == rows.drop("bad").columns
    assert f"a sample: {draft.sampled:,} of 6,000 rows" in draft.to_yaml()


@pytest.mark.parametrize("kind", ["spark", "spark_connect"])
def test_spark_decides_without_python(kind, request, capsys):
    RULES.apply(held_in(kind, ROWS, request)).explain()
    plan = capsys.readouterr().out
    assert "FileScan" in plan and not any(x in plan for x in ("EvalPython", "MapIn", "ExistingRDD"))


def test_a_relation_is_decided_by_duckdb_as_by_the_engine():
    cases = [(rules, frame) for rules, _, frame, _ in map(random_case, range(100, 115))]
    for rules, frame in [*cases, hostile_case(), results_case()]:
        relation = duckdb.connect().from_arrow(frame.to_arrow())
        rows = rules.apply(relation, keep_invalid=True).to_arrow_table().to_pylist()
        names = [*rules.outputs, "rule"]
        found = [None if row["invalid"] else {name: row[name] for name in names} for row in rows]
        assert found == by_engine(rules, frame)


@pytest.mark.parametrize("kind", ["lazy", "arrow", "duckdb"])
def test_a_lazy_result_fails_only_when_it_is_run(kind, request):
    decided = RULES.apply(held_in(kind, ROWS, request))
    with pytest.raises(Exception, match="invalid"):
        computed(decided)


def test_a_lazy_result_takes_further_steps():
    decided, expected = (RULES.apply(x, keep_invalid=True) for x in (ROWS.lazy(), ROWS))
    for step in (
        lambda x: x.filter(pl.col("rule") == "low", pl.col("bad")).select("id"),
        lambda x: x.head(2000).filter(pl.col("bad")),
        lambda x: x.filter(pl.col("bad")).head(7),
        lambda x: x.select(pl.len()),
        lambda x: x.join(x.group_by("rule").len(), on="rule").sort("id"),
    ):
        assert_frame_equal(step(decided).collect(), step(expected))


def test_a_lazy_result_of_a_lazy_result_needs_only_one_thread():
    program = """
import dtanalysis as dta, polars as pl
rules = dta.rule_set_from_text("{features: {x: {type: number}}, rules: [{then: a}]}")
once = rules.apply(pl.LazyFrame({"x": range(9)}))
print(rules.apply(once, prefix="again_").collect().shape)
"""
    settings = os.environ | {"POLARS_MAX_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=settings, timeout=120)
    assert printed.strip() == b"(9, 5)"


def test_another_engine_is_not_left_to_ignore_the_readers_options(request):
    with pytest.raises(InputError, match="cannot change how DuckDB reads"):
        RULES.apply(held_in("duckdb", ROWS, request), table_options=dta.TableOptions(missing=-1))


def test_the_output_cannot_be_one_of_the_parts(request, run, write):
    pattern = held_in("parquet-glob", ROWS, request)
    rules = write("rules.yaml", dta.export(RULES, "yaml"))
    outcome = run("apply", rules, pattern, "-o", pattern.replace("*", "1"), "--keep-invalid")
    assert outcome.status == 2 and "would replace an input" in outcome.err
