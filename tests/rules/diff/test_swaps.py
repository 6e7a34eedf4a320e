import polars as pl
import pytest

import dtanalysis as dta
from dtanalysis.files.tables import reading

ROWS = {
    "x": [1, 1, 1, 2, 2, 3, 3, 4, None],
    "bad": ["yes", "no", None, "no", "no", "yes", "no", "no", "no"],
    "loan": [10, 20, 30, 40, 50, 60, 70, 80, 90],
}
CONTRACT = {
    "stages": ["before", "after"],
    "decided_at": "before",
    "target": "bad",
    "payoffs": {"approve": {"no": "0.1 * loan", "yes": "-loan"}, "decline": {"no": 0, "yes": 0}},
}


def approving(condition, otherwise="decline"):
    rules = [{"when": condition, "then": "approve"}]
    return {"features": {"x": {"type": "integer"}}, "rules": rules, "otherwise": otherwise}


OLD, NEW = approving("x in [1, 2]"), approving("x in [2, 3]")


def test_swap_sets_have_their_rates_and_payoffs():
    difference = dta.diff(OLD, NEW, ROWS, contract=CONTRACT)
    figures = [(x.old, x.new, x.rows, x.known, x.rate, x.payoff_change) for x in difference.swaps]
    assert figures == [
        ("approve", "decline", 3, 2, 0.5, 8),
        ("decline", "approve", 2, 2, 0.5, -53),
        ("approve", "approve", 2, 2, 0, 0),
        ("(invalid)", "(invalid)", 1, 1, 0, None),
        ("decline", "decline", 1, 1, 0, 0),
    ]
    assert (difference.event, difference.to_dict()["payoff_change"]) == ("yes", -45)
    assert "changes by -45" in str(difference)


def test_batches_add_up_to_the_whole(tmp_path, monkeypatch):
    pl.DataFrame(ROWS).write_parquet(path := tmp_path / "rows.parquet")
    monkeypatch.setattr(reading, "_CELLS_A_BATCH", 3)
    whole, batched = (dta.diff(OLD, NEW, each, contract=CONTRACT) for each in (ROWS, path))
    assert whole.swaps == batched.swaps


def test_an_action_without_a_payoff_leaves_no_total():
    difference = dta.diff(OLD, approving("x == 2", "refer"), ROWS, contract=CONTRACT)
    assert difference.payoff_change is None
    assert "no payoff for" in str(difference)


def test_a_target_of_amounts_has_a_mean_and_a_score_moves_up_or_down():
    old, new = (
        {"features": OLD["features"], "outputs": {"score": {"type": "number", "formula": each}}}
        for each in ("x", "4 - x")
    )
    swaps = dta.diff(old, new, ROWS, target="loan").swaps
    assert [(x.kind, x.rows, x.rate) for x in swaps[:2]] == [("higher", 3, 20), ("lower", 3, 70)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "bad"}, "need rows"),
        ({"data": ROWS, "target": "bda"}, "bda"),
        ({"data": ROWS, "target": "bad", "positive": "maybe"}, "never"),
        ({"data": ROWS, "positive": "yes"}, "no column of outcomes"),
    ],
)
def test_slips_are_named(options, cause):
    with pytest.raises(dta.InputError, match=cause):
        dta.diff(OLD, NEW, **options)
