from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dtanalysis.files.tables.reading import as_table
from dtanalysis.files.tables.writing import write_table

NEPAL = pd.to_datetime(["2024-06-01T02:00+05:45"])
COLUMNS = {
    "zone": (pa.array(NEPAL), "2024-06-01 02:00:00.000000+0545"),
    "wide": (pa.array([Decimal("1.50")], pa.decimal256(50, 2)), "1.50"),
    "length": (pa.array([-timedelta(hours=26, minutes=5)]), "-26:05:00"),
    "list": (pa.array([["a", "é"]]), '["a", "é"]'),
    "record": (pa.array([{"on": date(2024, 6, 1)}]), '{"on": "2024-06-01"}'),
    "bytes": (pa.array([b"\xff"]), "ff"),
    "month": (pa.array(pd.period_range("2024-06", periods=1, freq="M")), "2024-06"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_of_any_type_reaches_a_text_file_and_a_sheet(tmp_path, name):
    column, text = COLUMNS[name]
    pq.write_table(pa.table({"n": [1], name: column}), tmp_path / "in.parquet")
    table = as_table(tmp_path / "in.parquet")
    for output in ("out.csv", "out.xlsx", "out.parquet"):
        write_table(tmp_path / output, [table.frame], table)
        assert as_table(tmp_path / output).read("n", "integer").checked().to_list() == [1]
    assert as_table(tmp_path / "out.csv").frame[name].to_list() == [text]


def test_a_zone_with_minutes_keeps_its_day(tmp_path):
    (frame := pd.DataFrame({"at": NEPAL})).to_parquet(tmp_path / "t.parquet")
    for data in (frame, pa.table(frame), frame.to_dict("records"), tmp_path / "t.parquet"):
        assert as_table(data).read("at", "date").checked().to_list() == [date(2024, 6, 1)]
        assert as_table(data).read("at", "timestamp").checked()[0] == NEPAL[0]


def test_int96_times_keep_their_year(tmp_path):
    times = [datetime(1600, 1, 1), datetime(2024, 6, 1), datetime(9999, 12, 31)]
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"at": times}), tmp_path / "t.parquet", **old)
    assert as_table(tmp_path / "t.parquet").frame["at"].to_list() == times


def test_a_time_of_day_is_a_number_of_hours():
    assert as_table({"at": [time(9, 30)]}).typed()["at"].to_list() == [9.5]
