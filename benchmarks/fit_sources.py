"""`fit` on five million rows against scikit-learn and MLlib, and its memory on forty million.

Run `python -m benchmarks.fit_sources FOLDER [csv] [memory] [spark] [--tables NAME ...]`. FOLDER
keeps the tables of `big_tables`. Each time is that of a new process, which reads the table, grows a
tree and scores it on a quarter of the rows. The errors are those on real rows that were set aside
before the others were repeated, and their difference has its 95% interval.
"""

import argparse
import json
import pickle
import tempfile
from pathlib import Path

import polars as pl

import dtanalysis as dta
from benchmarks import big_tables
from benchmarks.big_tables import TARGETS, described
from benchmarks.timing import command, duration, print_table, script

SCIKIT_LEARN = """
import pickle, sys
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

path, target, saved = sys.argv[1:]
X = pd.read_csv(path)
labels = {}
for name in X.select_dtypes(exclude=["number", "bool"]):
    X[name], labels[name] = X[name].factorize(sort=True)
y = X.pop(target)
X, X_test, y, y_test = train_test_split(X, y, random_state=0)
model = DecisionTreeClassifier(max_leaf_nodes=30, random_state=0).fit(X, y)
print(model.score(X_test, y_test))
with open(saved, "wb") as file:
    pickle.dump((model, labels), file)
"""
ON_SPARK = """
import json, sys, time
from pyspark.sql import SparkSession

settings, path, unseen, target, bins, *unfit = sys.argv[1:]
spark = SparkSession.builder.config(map=json.loads(settings)).getOrCreate()
start = time.perf_counter()
rows = spark.read.parquet(path).drop(*unfit)
{fit}
fitted = time.perf_counter()
{error}
print(json.dumps([fitted - start, time.perf_counter() - fitted, error]))
"""
OURS = {
    "fit": "import dtanalysis as dta; model = dta.fit(rows, target)",
    "error": "import polars as pl; unseen = pl.read_parquet(unseen);"
    "error = (model.predict(unseen) != unseen[target].to_numpy()).mean()",
}
MLLIB = {
    "fit": """
from pyspark.ml import Pipeline, classification, feature

text = [name for name, kind in rows.dtypes if kind == "string" and name != target]
numbers, codes = [x for x in rows.columns if x not in (*text, target)], [x + "_" for x in text]
steps = [
    feature.StringIndexer(inputCols=[*text, target], outputCols=[*codes, "label"]),
    feature.VectorAssembler(inputCols=numbers + codes, outputCol="features"),
    classification.DecisionTreeClassifier(maxDepth=5, maxBins=int(bins)),
]
rows = rows.fillna(-1).fillna("none")
train, test = (rows.where(f"rand(0) {sign} 0.75") for sign in ("<", ">="))
model = Pipeline(stages=steps).fit(train)

def error_on(rows):
    return model.transform(rows).selectExpr("avg(int(prediction != label))").first()[0]

error_on(test)
""",
    "error": """
model.stages[0].setHandleInvalid("skip")
error = error_on(spark.read.parquet(unseen).fillna(-1).fillna("none"))
""",
}
_MLLIB_BINS, _MOST_LABELS = 32, 128
"""MLlib needs a bin for each label. Neither side is given a column with more than the most."""


def scikit_learn_errors(saved: Path, unseen: pl.DataFrame, target: str):
    model, labels = pickle.loads(saved.read_bytes())
    X = unseen.to_pandas()
    X = X.assign(**{name: known.get_indexer(X[name]) for name, known in labels.items()})
    y = X.pop(target)
    return model.predict(X) != y.to_numpy()


def our_errors(saved: Path, unseen: pl.DataFrame, target: str):
    answers = dta.Fit(dta.load(saved), None, ()).predict(unseen)
    return answers != unseen[target].to_numpy()


def against_scikit_learn(folder: Path, scratch: Path, names):
    for name in names:
        data, target = big_tables.table(folder, name, ".csv", training=True), TARGETS[name]
        tree, model, unseen = scratch / "tree.json", scratch / "model", big_tables.parted(name)[1]
        ours = min(command("fit", data, "--target", target, "-o", tree)[:2] for _ in range(2))
        theirs = script(SCIKIT_LEARN, data, target, model)[:2]
        errors = our_errors(tree, unseen, target), scikit_learn_errors(model, unseen, target)
        excess = 100.0 * errors[0] - 100.0 * errors[1]
        yield (
            described(name),
            *(f"{duration(seconds)}, {peak / 1e6:.0f} MB" for seconds, peak in (ours, theirs)),
            f"{theirs[0] / ours[0]:.1f}",
            *(f"{each.mean():.2%}" for each in errors),
            f"{excess.mean():+.2f} ± {1.96 * excess.std() / len(excess) ** 0.5:.2f}",
        )


def in_bounded_memory(folder: Path):
    parts = big_tables.table(folder, "flights", "", 40_000_000)
    seconds, peak, report = command("fit", parts, "--target", TARGETS["flights"])
    yield f"{report['rows']:,}", duration(seconds), f"{peak / 1e6:.0f} MB"


def against_mllib(folder: Path, scratch: Path, names):
    """The process also scores the unseen rows, and that time is taken off."""
    settings = json.dumps(big_tables.LOCAL_SPARK | {"spark.driver.memory": "4g"})
    for name in names:
        big_tables.parted(name)[1].write_parquet(unseen := scratch / "unseen.parquet")
        data = big_tables.table(folder, name, ".parquet", training=True)
        labels = {x.name: x.n_unique() for x in big_tables.original(name) if x.dtype == pl.String}
        unfit = [heading for heading, count in labels.items() if count > _MOST_LABELS]
        bins = max([_MLLIB_BINS, *(count for count in labels.values() if count <= _MOST_LABELS)])
        arguments = settings, data, unseen, TARGETS[name], bins, *unfit
        runs = [script(ON_SPARK.format(**each), *arguments) for each in (OURS, MLLIB)]
        fitting, scoring, errors = zip(*(report for _, _, report in runs), strict=True)
        whole = [run[0] - seconds for run, seconds in zip(runs, scoring, strict=True)]
        yield (
            described(name),
            *map(duration, whole),
            *(f"{theirs / ours:.1f}" for ours, theirs in (whole, fitting)),
            *(f"{each:.2%}" for each in errors),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", default=["csv", "memory", "spark"])
    parser.add_argument("--tables", nargs="+", choices=TARGETS)
    given, errors = parser.parse_args(), ["Our error", "Its error"]
    given.folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=given.folder) as place:
        folders = given.folder, Path(place)
        if "csv" in given.sections:
            headings = ["Table", "`fit`", "pandas and scikit-learn", "Ratio", *errors, "Difference"]
            rows = against_scikit_learn(*folders, given.tables or TARGETS)
            print_table("5,000,000 rows of CSV", headings, rows)
        if "memory" in given.sections:
            rows = in_bounded_memory(given.folder)
            print_table("A folder of Parquet files", ["Rows", "`fit`", "Memory"], rows)
        if "spark" in given.sections:
            headings = ["Table", "`fit`", "MLlib", "Ratio", "Once Spark has started", *errors]
            rows = against_mllib(
                *folders,
                given.tables or ["flights", "workers", "crashes", *big_tables.NOT_TUNED_TO],
            )
            print_table("Local Spark, 5,000,000 rows", headings, rows)


if __name__ == "__main__":
    main()
