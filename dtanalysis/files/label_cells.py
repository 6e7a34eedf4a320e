"""One label as people save it in several ways: `yes`, `Yes` and `TRUE`, or `ő` in two parts."""

from collections.abc import Collection

import polars as pl

from dtanalysis.core.features import ANSWERS, MOST_OTHER_ANSWERS, PERSIAN_LETTERS


def respelled(cells: pl.Series, labels: Collection[str] = ()) -> pl.Series:
    """The cells in the spelling of `labels`, or without any, in their own commonest spelling.

    >>> respelled(pl.Series(["TRUE", "No", "maybe"]), ["yes", "no"]).to_list()
    ['yes', 'no', 'maybe']
    >>> respelled(pl.Series(["YES", "Yes", "Yes"])).to_list()
    ['Yes', 'Yes', 'Yes']
    """
    text = cells.alias("cell")
    size = text.str.len_bytes()
    if not ((size <= max(map(len, ANSWERS))) | (size > text.str.len_chars())).any():
        return cells  # Long ASCII text, such as a million identifiers, has one spelling.
    seen = text.drop_nulls().unique()
    wanted = pl.Series("label", list(labels), pl.String) if labels else seen.alias("label")
    are_answers = (~wanted.str.to_lowercase().is_in(list(ANSWERS))).sum() <= MOST_OTHER_ANSWERS
    known = pl.DataFrame([wanted, _meaning(wanted, are_answers)])
    if labels:
        # Labels that the author tells apart stay apart.
        known, seen = known.unique("meaning", keep="none"), seen.filter(~seen.is_in(list(labels)))
    elif (known := known.filter(known["meaning"].is_duplicated())).height:
        ranked = text.value_counts().sort("count", "cell", descending=True)
        known = ranked.join(known, left_on="cell", right_on="label", maintain_order="left")
        known = known.unique("meaning", keep="first").rename({"cell": "label"})
    if known.is_empty() or seen.is_empty():
        return cells
    pairs = pl.DataFrame([seen, _meaning(seen, are_answers)]).join(known, on="meaning")
    return text.replace(pairs["cell"], pairs["label"]).alias(cells.name)


def _meaning(labels: pl.Series, are_answers: bool) -> pl.Series:
    letters = labels.str.normalize("NFC").str.replace_many(PERSIAN_LETTERS).alias("meaning")
    if not are_answers:
        return letters
    return letters.str.to_lowercase().replace_strict(ANSWERS, default=None).fill_null(letters)
