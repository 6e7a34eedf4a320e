"""Tables that share one index give what they give one by one, to the last bit."""

import random

import pytest

import dtanalysis as dta
from dtanalysis.files.tables.reading import as_table
from dtanalysis.rules.engine import batch
from tests.oracles import rule_sets
from tests.rules.engine.test_agreement import as_row, backend  # noqa: F401

ADDENDS = ["{}", "{}", "{}", "{}", "0.3 * {}", "abs({})", "{} / 7", "1 / {}", "2.5"]


def scorecard(seed, tables, rules):
    """Tables of every policy that picks one rule, with gaps and overlaps, in sums of many forms."""
    chance = random.Random(seed)
    given = rule_sets.random_rule_set(seed)["features"]
    features = dict(given)
    for number in range(tables):
        features[f"t{number}"] = table = {
            "type": "number",
            "hit": chance.choice(["first", "min", "max"] * tables + ["unique", "any"] * 3),
            "rules": [
                {
                    "when": rule_sets.random_condition(chance, given),
                    "then": chance.randint(-9, 9) / 10,
                }
                for _ in range(chance.randint(1, rules))
            ],
        }
        if chance.random() > 1 / tables:
            table["otherwise"] = chance.random()

    def formula():
        names = chance.sample(range(tables), chance.randint(1, tables))
        addends = [
            chance.choice(ADDENDS[: chance.choice([1, 7, 9])]).format(f"t{x}") for x in names
        ]
        return "100" + "".join(f" {chance.choice('++-')} {each}" for each in addends)

    features["score"] = {"type": "number", "formula": formula()}
    features["band"] = {
        "type": "integer",
        "rules": [{"when": "score > 100", "then": 1}],
        "otherwise": 0,
    }
    return {
        "features": features,
        "outputs": {
            "amount": {"type": "number"},
            "twice": {"type": "number", "formula": "2 * score"},
        },
        "rules": [{"when": "band == 1", "then": {"amount": formula()}}],
        "otherwise": {"amount": "t0 if score > 99 else 0"},
    }


@pytest.mark.parametrize(
    ("seeds", "tables", "rules"),
    [(range(20), 4, 3), (range(40, 44), 30, 25), (range(44, 48), 3, 120)],
)
@pytest.mark.usefixtures("backend")
def test_the_same_results_and_faults_as_table_by_table(seeds, tables, rules, monkeypatch):
    monkeypatch.setattr(batch, "_CHUNK_ROWS", 270)
    shared = valid = invalid = 0
    for seed in seeds:
        policy = dta.RuleSet.from_dict(spec := scorecard(seed, tables, rules))
        inputs = {"features": rule_sets.random_rule_set(seed)["features"]}
        rows = rule_sets.boundary_rows(inputs, seed, 300)
        table = as_table(rule_sets.frame_of(spec, rows))
        quick, plain = policy.engine.run(table), policy.engine.plain.run(table)
        assert quick.results.equals(plain.results)
        assert quick.faults.equals(plain.faults)
        expected = [None if row["rule"] is None else row for row in plain.results[:20].to_dicts()]
        assert [as_row(policy, row) for row in rows[:20]] == expected
        shared += len(policy.sums.summands)
        valid, invalid = valid + (~plain.invalid).sum(), invalid + plain.invalid.sum()
    assert shared > len(seeds) * tables / 2
    assert min(valid, invalid) > 50


def test_tables_that_something_else_reads_keep_their_columns():
    table = {"type": "number", "rules": [{"when": "x > 0", "then": 1}], "otherwise": 2}
    policy = dta.RuleSet.from_dict(
        {
            "features": {
                "x": {"type": "number"},
                "added": table,
                "tested": table,
                "computed": table | {"otherwise": "x"},
                "lacking": table | {"otherwise": None, "optional": True},
                "total": {"type": "number", "formula": "added + tested + computed + lacking"},
            },
            "outputs": {"result": {"type": "number", "optional": True}},
            "rules": [{"when": "tested > 0", "then": "total"}],
        }
    )
    assert list(policy.sums.summands) == ["added"]
    assert policy.apply({"x": [1, -1]})["result"].to_list() == [4, None]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("size", [3, 32, 64, 65, 200])
def test_an_overlap_or_a_gap_is_found_in_a_lane_of_any_width(size):
    steps = [{"when": f"x == {at}", "then": at} for at in range(size - 1)]
    features = {
        "x": {"type": "integer"},
        "bonus": {"type": "integer", "rules": [{"when": "x == 1", "then": 100}], "otherwise": 0},
        "points": {"type": "integer", "rules": [*steps, {"when": "x <= 0", "then": -1}]},
    }
    outputs = {"result": {"type": "integer", "formula": "bonus + points"}}
    policy = dta.RuleSet.from_dict({"features": features, "outputs": outputs})
    assert len(policy.sums.summands) == 2
    found = policy.apply({"x": range(-1, size)}, keep_invalid=True)
    assert found["result"].to_list() == [-1, None, 101, *range(2, size - 1), None]
    assert "both match" in found["invalid"][1]
    assert "no rule matches" in found["invalid"][-1]
