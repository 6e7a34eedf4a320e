"""A made-up table, and the settings under which it is sampled."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from dtanalysis.trees.prediction import find_leaves

ROWS = 6_000
QUICK = {"sample_size": 600, "search": "greedy"}


def loans(rows: int = ROWS, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    income, home = random.normal(50, 15, rows).round(1), random.choice(["own", "rent", "zoo"], rows)
    day, known = random.integers(0, 400, rows), random.random(rows) < 0.5
    risk = 0.05 + 0.4 * (income < 45) + 0.25 * (home == "rent") + 0.15 * known + 0.15 * (day > 200)
    return pl.DataFrame(
        {
            "income": pl.Series(np.where(random.random(rows) < 0.05, np.nan, income)).fill_nan(
                None
            ),
            "home": home,
            "since": [date(2020, 1, 1) + timedelta(int(each)) for each in day],
            "is.known": known,
            "amount": random.integers(1, 50, rows),
            "bad": np.where(random.random(rows) < risk, "yes", "no"),
            "loss": 1e6 + 10 * risk + random.normal(0, 1, rows).round(3),
        }
    )


def members(tree, frame):
    leaves = find_leaves(tree, frame)
    return [tree.subtree(node)[leaves] for node in range(tree.node_count)]
