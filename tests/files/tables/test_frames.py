import subprocess
import sys
from datetime import date, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_series_equal

from dtanalysis.files.tables.frames import as_frame, to_pandas, to_polars, to_series
from dtanalysis.files.tables.reading import as_table

TIMES = pd.Series(pd.to_datetime(["2024-03-31 00:30", None, "2024-10-27 23:30"]))
TEXT = ["b", None, "a"]
COLUMNS = [
    pd.Series(TEXT, dtype=object),
    pd.Series(TEXT, dtype=pd.StringDtype("python")),
    pd.Series(TEXT, dtype=pd.StringDtype("python", np.nan)),
    pd.Series(TEXT, dtype=pd.StringDtype("pyarrow")),
    pd.Series(TEXT, dtype="category"),
    pd.Series([7, None, 3], dtype="Int64").astype("category"),
    pd.Series([2**62 + 1, None, 0], dtype="Int64"),
    pd.Series([1, None, 0], dtype="UInt8"),
    pd.Series([0.1, None, 0], dtype="Float32"),
    pd.Series([True, None, False], dtype="boolean"),
    pd.Series([0.5, np.nan, np.inf]),
    pd.Series([1, 2, 3], dtype="int16"),
    pd.Series([date(2024, 1, 3), None, date(1900, 1, 1)]),
    TIMES,
    TIMES.dt.as_unit("s"),
    TIMES - TIMES[0],
    *(
        TIMES.dt.tz_localize(zone)
        for zone in ("UTC", "Europe/Budapest", timezone(timedelta(hours=-5)))
    ),
]


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.dtype))
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -2)])
def test_a_pandas_column_converts_as_it_does_through_arrow(column, rows):
    assert_series_equal(to_series(column.iloc[rows]), pl.from_pandas(column.iloc[rows]))


@pytest.mark.parametrize("zone", [timezone(timedelta(hours=5, minutes=30)), "dateutil/Asia/Tokyo"])
def test_a_zone_that_polars_cannot_name_keeps_each_day(zone):
    table = as_table(pd.DataFrame({"at": TIMES.dt.tz_localize(zone)}))
    assert table.read("at", "date").checked().to_list() == [
        date(2024, 3, 31),
        None,
        date(2024, 10, 27),
    ]


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [(TEXT, "str"), ([None, None], "str"), ([2**62 + 1, None], "Int64"), ([True, None], "boolean")],
)
@pytest.mark.parametrize("storage", ["python", "pyarrow"])
def test_results_come_back_in_the_types_of_pandas(cells, dtype, storage):
    series = pl.Series(cells, dtype=pl.String if dtype == "str" else None)
    with pd.option_context("mode.string_storage", storage):
        pd.testing.assert_series_equal(pd.Series(to_pandas(series)), pd.Series(cells, dtype=dtype))


def test_every_kind_of_table_has_the_same_columns():
    frame = pl.DataFrame({"home": TEXT, "age": [30, 41, 52]})
    tables = [frame.lazy(), frame.to_pandas(), frame.to_arrow(), frame.to_dicts(), frame.to_dict()]
    for table in tables:
        assert as_frame(table)[:3] == (["home", "age"], 3, 2)
        assert to_polars(table).equals(frame)


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = None
import numpy as np, pandas as pd
import dtanalysis as dta

random = np.random.default_rng(0)
X = pd.DataFrame({
    "home": random.choice(["own", "rent"], 400).tolist(),
    "grade": pd.Categorical(random.choice(["a", "b", None], 400)),
    "years": pd.array(random.choice([1, 2, 5, None], 400), "Int64"),
    "known": pd.array(random.choice([True, False, None], 400), "boolean"),
    "day": pd.Timestamp("2024-01-01 00:30", tz="Asia/Tokyo")
    + pd.to_timedelta(random.integers(0, 9, 400), "D"),
})
votes = [X.home == "own", X.grade == "a", X.years > 1, X.known, X.day.dt.day > 4]
y = np.where(sum(each.fillna(False).astype(int) for each in votes) >= 3, "good", "bad").tolist()
data = X.assign(outcome=y)

estimator = dta.TreeClassifier().fit(X, data.outcome)
assert estimator.predict(X).tolist() == y
rules = dta.extract_rules(estimator, X)
assert set(rules.used_columns) == set(X)
decided = rules.apply(X, keep_invalid=True)
assert decided.result.tolist() == y and decided.result.dtype == X.home.dtype
assert decided[list(X)].equals(X)
assert dta.extract_rules(dta.fit(data, "outcome"), data).apply(X).result.eq(y).mean() > 0.8
leaky = dta.audit(rules, data.assign(copy=pd.Categorical(y)), target="outcome")
assert any("copy" in each.features for each in leaky.findings)
"""


def test_pandas_frames_need_no_pyarrow():
    done = subprocess.run([sys.executable, "-c", WITHOUT_PYARROW], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
