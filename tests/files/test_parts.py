from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from dtanalysis import InputError
from dtanalysis.files.tables.reading import as_table

ROWS = pl.DataFrame(
    {
        "x": [1, 2, 3, 4],
        "year": [2023, 2023, 2024, None],
        "shop": ["a/b=c", "007", "Köln Süd", "007"],
        "day": [date(2024, 1, at) for at in (1, 2, 3, 4)],
    }
)


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "year=*", "*/*/*/*"])
def test_hive_partitions_are_columns(tmp_path, pattern):
    for row in ROWS.iter_slices(1):
        _, year, shop, day = row.row(0)
        shop = shop.replace("/", "%2F").replace("=", "%3D")
        folder = tmp_path / f"year={year or '__HIVE_DEFAULT_PARTITION__'}/shop={shop}/day={day}"
        folder.mkdir(parents=True)
        row["x"].to_frame().write_parquet(folder / "part-0.snappy.parquet")
        (folder / ".part-0.snappy.parquet.crc").touch()
    (tmp_path / "_SUCCESS").touch()
    assert_frame_equal(as_table(tmp_path / pattern).frame.sort("x"), ROWS)


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_folder_that_spark_wrote(spark, tmp_path, form):
    rows = ROWS.with_columns(shop=pl.col("shop").str.replace("Köln Süd", "c d"))
    writer = spark.createDataFrame(rows.to_arrow()).write.partitionBy("year", "shop", "day")
    writer.save(str(tmp_path / "out"), form, header=True, compression="gzip")
    assert_frame_equal(as_table(tmp_path / "out").typed().sort("x"), rows)


def test_a_name_with_brackets_is_a_file_and_an_empty_part_is_skipped(write, tmp_path):
    path = write("a[1].csv", "x,y\n1,2\n")
    write("a1.csv", "")
    assert as_table(path).row_count == as_table(tmp_path).row_count == 1


@pytest.mark.parametrize(
    ("files", "pattern", "message"),
    [
        (["_SUCCESS"], "", "this folder holds no files"),
        (["a.csv"], "*.parquet", r"\*\.parquet: no file matches"),
        (["a.csv", "k=1/b.csv"], "", r"b\.csv: the folders of this part disagree"),
        (["a.csv", "_delta_log/0.json"], "", "Delta table"),
        (["a.csv", "_delta_log/0.json"], "*.csv", "Delta table"),
        (["a.csv", "notes.md"], "", r"notes\.md: a folder is read as a table only if"),
        (["a.parquet"], "", r"a\.parquet: cannot read the table"),
    ],
)
def test_refusals(tmp_path, files, pattern, message):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x,y\n1,2\n")
    with pytest.raises(InputError, match=message):
        as_table(tmp_path / pattern)
