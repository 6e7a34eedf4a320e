"""Seeded tables with honest predictors, in which the tests plant leaks."""

import numpy as np
import polars as pl

from dtanalysis.audits.leakage.scan import scan


class Table:
    """`score` is an amount that the honest columns partly explain, and `event` a cut of it."""

    def __init__(self, rows=600, seed=0):
        self.rows, self.random = rows, np.random.default_rng(seed)
        self.honest = {
            "age": self.random.integers(18, 80, rows),
            "income": self.random.lognormal(10, 0.5, rows).round(),
            "region": self.random.choice(["north", "south", "east"], rows),
            "owner": self.random.random(rows) < 0.4,
        }
        self.score = (self.honest["age"] + self.random.normal(50, 15, rows)).round(2)
        self.event = self.score > 105

    def amounts(self):
        return self.random.lognormal(4, 0.6, self.rows).round(2)

    def chance(self, share):
        return self.random.random(self.rows) < share

    def scan(self, target, **columns):
        task = "regression" if target.dtype.kind == "f" else "classification"
        frame = pl.DataFrame({**self.honest, **columns, "y": target}, nan_to_null=True)
        return scan(frame, "y", task)

    def found(self, target, **columns):
        return summary(self.scan(target, **columns))

    def blocked(self, target, **columns):
        return {each for each in self.found(target, **columns) if each[0] == "error"}


def summary(result):
    """Each error and warning as (severity, code, columns in alphabetical order)."""
    return {
        (each.severity, each.code, *sorted(each.features))
        for each in result.findings
        if each.severity != "note" and each.features
    }
