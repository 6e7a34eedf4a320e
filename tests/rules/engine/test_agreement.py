"""The engine, single decisions and the naive evaluator agree on random rule sets."""

import pytest

from dtanalysis.core.errors import InputError
from dtanalysis.files.tables.reading import as_table
from dtanalysis.rules.engine import batch, bitmap_index, matcher
from dtanalysis.rules.engine import record as record_module
from tests.oracles.chains import random_chain
from tests.oracles.rule_evaluator import reference
from tests.oracles.rule_sets import boundary_rows, build, frame_of, random_rule_set


def as_row(rules, record):
    try:
        decision = rules.decide(record | {"id": 1})  # Not all text, so NA is a label.
    except InputError:
        return None
    result, names = decision.result, list(rules.outputs)
    if len(names) == 1:
        result = {names[0]: result}
    elif rules.gives_lists:
        result = {name: [each[name] for each in result] for name in names}
    return {**result, "rule": decision.rule}


def assert_agreement(spec, seed):
    rules, rows = build(spec), boundary_rows(spec, seed, 50)
    expected = [reference(spec, row) for row in rows]
    assert [as_row(rules, row) for row in rows] == expected
    run = batch.evaluate(rules, as_table(frame_of(spec, rows)))
    nothing = dict.fromkeys(run.results.columns)
    assert run.results.to_dicts() == [each or nothing for each in expected]
    invalid = [row for row, each in enumerate(expected) if each is None]
    assert run.faults["row"].unique(maintain_order=True).to_list() == invalid
    assert run.invalid.nonzero()[0].tolist() == invalid
    named = [(row, rules.names[rule]) for row, rule in zip(run.rows, run.rules, strict=True)]
    assert named == [
        (row, name)
        for row, each in enumerate(expected)
        if each
        for name in ([each["rule"]] if rules.picks_one else each["rule"])
    ]


@pytest.fixture(params=["numpy", "compiled"])
def backend(request, monkeypatch):
    monkeypatch.setattr(batch.Engine, "_is_worth_compiling", lambda *_: request.param != "numpy")


def test_small_rule_sets(backend):
    for seed in range(140):
        assert_agreement(random_rule_set(seed), seed)


def test_rule_sets_of_several_shards_over_several_chunks(backend, monkeypatch):
    monkeypatch.setattr(batch, "_CHUNK_ROWS", 16)
    monkeypatch.setattr(matcher, "SHARD_SIZE", 3)
    monkeypatch.setattr(record_module, "_SHARD_SIZE", 3)
    for seed in range(200, 240):
        assert_agreement(random_rule_set(seed, rules=20), seed)


def test_full_shards(backend):
    for seed in range(300, 310):
        assert_agreement(random_rule_set(seed, rules=300), seed)


def test_conditions_with_too_many_boxes(backend, monkeypatch):
    monkeypatch.setattr(bitmap_index, "MOST_BOXES", 1)
    for seed in range(400, 460):
        assert_agreement(random_rule_set(seed), seed)


def test_chains(backend):
    for seed in range(150):
        assert_agreement(random_chain(seed), seed)


def test_a_table_and_a_record_give_the_same_reason_for_an_invalid_row():
    seen = 0
    for seed in range(150, 220):
        spec = random_chain(seed)
        rules, rows = build(spec), boundary_rows(spec, seed, 20)
        faults = batch.evaluate(rules, as_table(frame_of(spec, rows))).faults
        for row, column, _, reason in faults.iter_rows():
            if column is None:
                with pytest.raises(InputError) as refusal:
                    rules.decide(rows[row])
                assert refusal.value.message == reason
                seen += 1
    assert seen > 100
