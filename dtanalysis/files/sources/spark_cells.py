"""A Spark column read as a stated type, as the table reader reads a frame's."""

import math
import re
from collections.abc import Collection
from importlib import import_module
from typing import Any

from dtanalysis.core.errors import InputError
from dtanalysis.core.features import LARGEST_INTEGER, TRUTH_WORDS
from dtanalysis.core.formulas.parser import plain_number
from dtanalysis.core.labels import Vocabulary
from dtanalysis.files.tables.columns import ColumnType

_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_ISO_DAY = r"^\d{4}-\d\d-\d\d"
_ZONE = r":\d\d(\.\d+)?\s*(Z|UTC|GMT|[-+]\d\d:?(\d\d)?)$"


def spark_functions(frame: Any) -> Any:
    """`pyspark.sql.functions`, which goes by the latest session and not by the frame's own."""
    is_remote = ".connect." in type(frame).__module__
    return import_module("pyspark.sql.connect.functions" if is_remote else "pyspark.sql.functions")


def spark_column(frame: Any, heading: str) -> Any:
    """Quoted, since Spark would take a point for a step into a record."""
    return spark_functions(frame).col("`{}`".format(heading.replace("`", "``")))


def read(frame: Any, heading: str, kind: ColumnType, labels: Collection[str]) -> tuple[Any, Any]:
    """The values, and whether each cell is invalid. Text must be plain, as `1234.5` and ISO are."""
    stored, cells = dict(frame.dtypes)[heading], spark_column(frame, heading)
    F = spark_functions(frame)
    # The JVM leaves a long method uncompiled, so the commonest columns get the least code.
    if kind == "number" and stored in ("tinyint", "smallint", "int", "bigint"):
        return cells.cast("double"), F.lit(False)
    if kind == "number" and stored == "double":
        size = F.abs(cells)  # To Spark, NaN is above infinity.
        return F.when(size < math.inf, cells), size.eqNullSafe(math.inf)
    if stored in ("float", "double"):
        cells = F.when(~F.isnan(cells), cells)
    elif stored == "string":
        cells = F.when(cells != "", cells)
    text = F.trim(cells.cast("string"))
    if kind == "category" and stored.startswith("timestamp"):
        message = f'Spark cannot read the timestamps of "{heading}" as labels'
        raise InputError(message, remedy="Cast the column to text or to a date.")
    if kind == "category":
        values = _labels(F, cells, stored, labels)
    elif kind == "boolean":
        word = F.lower(text if stored == "string" else _labels(F, cells, stored, ()))
        truths = [each for each, truth in TRUTH_WORDS.items() if truth]
        values = F.when(word.isin(list(TRUTH_WORDS)), word.isin(truths))
    elif kind in ("number", "integer"):
        is_exact = stored in ("double", "boolean") or stored.endswith("int")
        values = (cells if is_exact else F.when(text.rlike(_PLAIN_NUMBER), text)).cast("double")
        is_whole = (values == F.rint(values)) & (F.abs(values) <= LARGEST_INTEGER)
        values = F.when(is_whole if kind == "integer" else F.abs(values) < math.inf, values)
    else:
        values = _times(F, cells, text, stored, kind)
    return values, cells.isNotNull() & values.isNull()


def _labels(F: Any, cells: Any, stored: str, labels: Collection[str]) -> Any:
    text = cells.cast("string")
    if stored in ("float", "double") or stored.startswith("decimal"):
        cells = text.cast("double")  # The float32 0.1 is then 0.1.
        # Spark writes ten million as 1.0E7.
        is_whole = (cells == F.rint(cells)) & (F.abs(cells) <= LARGEST_INTEGER)
        text = F.when(is_whole, cells.cast("bigint").cast("string")).otherwise(text)
    if stored in ("string", "date") or not labels:
        return text
    # A number or a truth value takes the spelling of the label that stands for it.
    vocabulary, case = Vocabulary(labels), F
    for value in (True, False) if stored == "boolean" else _numbers_in(labels):
        try:
            label = vocabulary.typed(value)
        except ValueError:
            label = None
        if isinstance(value, bool) or value % 1 or label != str(int(value)):
            case = case.when(cells == value, F.lit(label))
    return text if case is F else case.otherwise(text)


def _numbers_in(labels: Collection[str]) -> list[float]:
    """A whole number keeps every digit."""
    numbers = (int(x) if re.fullmatch("-?[0-9]{1,38}", x) else plain_number(x) for x in labels)
    return [0, 1, *(each for each in numbers if each is not None)]


def _times(F: Any, cells: Any, text: Any, stored: str, kind: ColumnType) -> Any:
    """A time with a zone is on the clock of UTC, as in the rows that Spark hands over."""
    if stored == "timestamp" and kind == "timestamp":
        return cells
    if stored == "timestamp" and kind == "date":
        return F.date_from_unix_date(F.floor(F.unix_seconds(cells) / 86_400).cast("int"))
    text = F.when(text.rlike(_ISO_DAY), text)
    local = (cells if stored.startswith(("date", "timestamp")) else text).try_cast("timestamp_ntz")
    if kind == "date":
        return local.cast("date")
    if stored != "string":
        return local
    on_clock = text.try_cast("timestamp").cast("timestamp_ntz")
    in_utc = F.convert_timezone(None, F.lit("UTC"), on_clock)
    return F.when(text.rlike(_ZONE), in_utc if kind == "timestamp" else None).otherwise(local)
