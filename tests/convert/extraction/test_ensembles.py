"""Whole ensembles against each library's own predictions."""

import json
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn import ensemble as sk
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import dtanalysis as dta
from dtanalysis.convert.importers.xgboost import XGBoostModel
from dtanalysis.rules.io.writing import rule_set_to_yaml
from tests.convert.extraction.probing import edge_rows, loans

FRAME, SCORE = loans(300)
NUMBERS = FRAME.drop(columns="job")
TARGETS = {
    "two": (SCORE.quantile(0.7) < SCORE).to_numpy(int),
    "three": pd.qcut(SCORE, [0, 0.2, 0.5, 1], labels=False).to_numpy(),
    "named": pd.qcut(SCORE, 3, labels=["so so", "bad", "good"]).to_numpy(str),
    "truth": (SCORE.median() < SCORE).to_numpy(),
    "amount": SCORE.abs().to_numpy(),
    "share": SCORE.rank(pct=True).to_numpy(),
    "pair": np.column_stack([SCORE, SCORE**2]),
    "one": np.zeros(len(SCORE), int),
}
LIGHT = {"n_estimators": 5, "num_leaves": 5, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
X = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
SMALL = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
HIST = {"max_iter": 4, "max_leaf_nodes": 5}
BAGGED = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}


def light(kind, **settings):
    return getattr(lightgbm, f"LGBM{kind}")(**LIGHT | settings)


def xgb(kind, **settings):
    return getattr(xgboost, f"XGB{kind}")(**X | settings)


MODELS = [
    (light("Classifier"), "truth"),
    (light("Classifier", sigmoid=0.7), "two"),
    (light("Classifier"), "named"),
    (light("Classifier", objective="multiclassova", sigmoid=2), "three"),
    (light("Classifier", objective="multiclass", num_class=2), "two"),
    (light("Classifier", objective="cross_entropy"), "two"),
    (light("Classifier", boosting_type="dart", drop_rate=0.6, skip_drop=0), "two"),
    (light("Classifier", **BAGGED), "two"),
    (light("Classifier", **BAGGED), "three"),
    (light("Classifier", zero_as_missing=True), "two"),
    (light("Classifier", min_child_samples=200), "two"),
    (light("Regressor", **BAGGED), "amount"),
    (light("Regressor", reg_sqrt=True), "amount"),
    (light("Regressor", objective="binary"), "two"),
    (light("Regressor", objective="cross_entropy_lambda"), "share"),
    (light("Regressor", objective=lambda y, raw: (raw - y, np.ones(len(y)))), "amount"),
    *((light("Regressor", objective=x), "amount") for x in ("l1", "huber", "quantile", "tweedie")),
    (xgb("Classifier"), "two"),
    (xgb("Classifier", base_score=0.2, missing=0.0), "two"),
    (xgb("Classifier"), "three"),
    (xgb("Classifier", objective="multi:softmax", base_score=0.3), "three"),
    (xgb("Classifier", multi_strategy="multi_output_tree"), "three"),
    (xgb("Classifier", booster="dart", rate_drop=0.6), "three"),
    (xgb("RFClassifier"), "three"),
    (xgb("RFRegressor"), "amount"),
    (xgb("Regressor", tree_method="exact", gamma=20), "amount"),
    (xgb("Regressor"), "pair"),
    (xgb("Regressor", multi_strategy="multi_output_tree"), "pair"),
    (xgb("Regressor", objective="reg:quantileerror", quantile_alpha=[0.45, 0.5]), "amount"),
    *((xgb("Regressor", objective=x), "two") for x in ("binary:logitraw", "binary:hinge")),
    *((xgb("Regressor", objective=x), "share") for x in ("reg:logistic", "binary:logistic")),
    *((xgb("Regressor", objective=x), "amount") for x in ("count:poisson", "survival:cox")),
    *((xgb("Regressor", objective=x), "amount") for x in ("reg:gamma", "reg:absoluteerror")),
    *((sk.RandomForestClassifier(**SMALL), y) for y in ("two", "named", "one")),
    (sk.RandomForestClassifier(**SMALL | {"max_depth": None, "max_samples": 30}), "two"),
    (sk.ExtraTreesClassifier(**SMALL, class_weight="balanced"), "three"),
    (sk.RandomForestRegressor(**SMALL), "pair"),
    (sk.ExtraTreesRegressor(**SMALL), "amount"),
    *((sk.HistGradientBoostingClassifier(**HIST), y) for y in ("truth", "named")),
    (sk.HistGradientBoostingRegressor(**HIST, loss="poisson"), "amount"),
    (sk.HistGradientBoostingRegressor(early_stopping=True, tol=0.1, n_iter_no_change=1), "amount"),
]
WITHOUT_GAPS = [
    (sk.GradientBoostingClassifier(**SMALL), "named"),
    (sk.GradientBoostingClassifier(**SMALL, loss="exponential"), "two"),
    (sk.GradientBoostingClassifier(**SMALL, init="zero"), "two"),
    (sk.GradientBoostingRegressor(**SMALL, loss="huber"), "amount"),
    (sk.GradientBoostingRegressor(n_iter_no_change=1, tol=0.3, random_state=0), "amount"),
]


def name_of(value):
    return value if isinstance(value, str) else type(value).__name__


def assert_agrees(model, rules, rows):
    """In the engine after a save and a load, and in `decide` on some of the rows."""
    saved = dta.rule_set_from_text(rule_set_to_yaml(rules))
    assert saved == rules
    found = saved.apply(rows)[list(rules.outputs)]
    if hasattr(model, "classes_"):
        assert found["result"].tolist() == model.predict(rows).tolist()
        numbers, expected = found.drop(columns="result"), model.predict_proba(rows)
    else:
        numbers, expected = found, model.predict(rows).reshape(len(rows), -1)
    np.testing.assert_allclose(numbers.to_numpy(float), expected, rtol=1e-6, atol=1e-6)
    for at in range(0, len(rows), len(rows) // 10):
        decided = rules.decide(rows.iloc[at]).result
        decided = decided if isinstance(decided, dict) else {"result": decided}
        assert decided == pytest.approx(found.iloc[at].to_dict(), abs=1e-12)


@pytest.mark.parametrize(("model", "target"), MODELS, ids=name_of)
def test_rules_predict_as_the_model_does(model, target):
    rules = dta.extract_rules(model.fit(NUMBERS, TARGETS[target]), NUMBERS, exact=True)
    assert_agrees(model, rules, edge_rows(rules, NUMBERS, repeats=3))


@pytest.mark.parametrize(("model", "target"), WITHOUT_GAPS, ids=name_of)
def test_gradient_boosting(model, target):
    rows = NUMBERS.fillna(0)
    rules = dta.extract_rules(model.fit(rows, TARGETS[target]), rows, exact=True)
    assert len(rules.tables) == model.estimators_.size
    assert_agrees(model, rules, edge_rows(rules, rows, repeats=3))


@pytest.mark.parametrize(
    "model",
    [
        light("Classifier", min_data_per_group=5, cat_smooth=1),
        xgb("Classifier", enable_categorical=True, max_cat_to_onehot=1),
        sk.HistGradientBoostingClassifier(**HIST),
    ],
    ids=name_of,
)
def test_native_categories(model):
    frame = FRAME.astype({"job": "category"})
    rules = dta.extract_rules(model.fit(frame, TARGETS["three"]), frame, exact=True)
    assert rules.features["job"].type == "category"
    rows = edge_rows(rules, FRAME, repeats=3)
    rows = rows[rows["job"] != "never seen"] if isinstance(model, xgboost.XGBModel) else rows
    assert_agrees(model, rules, rows.astype({"job": "category"}))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "last",
    [
        light("Classifier"),
        xgb("Classifier"),
        WITHOUT_GAPS[0][0],
        sk.HistGradientBoostingClassifier(**HIST),
    ],
    ids=name_of,
)
def test_pipelines(last):
    prepare = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["job"]),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
    )
    model = make_pipeline(prepare, last).fit(FRAME, TARGETS["two"])
    rules = dta.extract_rules(model, FRAME, exact=True)
    assert_agrees(model, rules, edge_rows(rules, FRAME, repeats=3))


@pytest.mark.parametrize(
    "model",
    [
        light("Classifier", n_estimators=99, learning_rate=0.9, early_stopping_round=3),
        xgb("Classifier", n_estimators=99, eta=0.9, early_stopping_rounds=3, num_parallel_tree=2),
    ],
    ids=name_of,
)
def test_early_stopping_in_memory_and_in_a_file(model, tmp_path):
    rows, y = NUMBERS.set_axis(["a", "b", "c"], axis=1), TARGETS["three"]
    is_light = isinstance(model, lightgbm.LGBMModel)
    held_out = {"eval_X": rows[200:], "eval_y": y[200:]}
    held_out = held_out if is_light else {"eval_set": [tuple(held_out.values())]}
    model.fit(rows[:200], y[:200], **held_out)
    getattr(model, "booster_", model).save_model(file := tmp_path / "model.json")
    for source in (model, file):
        rules = dta.extract_rules(source, exact=True)
        assert len(rules.tables) < 99
        assert_agrees(model, rules, rows)
    if not is_light:
        booster = model.get_booster()
        extraction = dta.extract(booster, exact=True)
        assert "all-rounds" in [each.code for each in extraction.findings]
        found = extraction.rules.apply(rows).filter(like="probability")
        np.testing.assert_allclose(found, booster.inplace_predict(rows), atol=1e-6)


@pytest.mark.parametrize("target", ["two", "three"])
def test_scores_far_beyond_what_exp_takes(target):
    model = sk.GradientBoostingClassifier(**SMALL).fit(rows := NUMBERS.fillna(0), TARGETS[target])
    model.learning_rate = 1000
    assert np.abs(model.decision_function(rows)).max() > 1000
    assert_agrees(model, dta.extract_rules(model, rows, exact=True), rows)


def test_more_trees_than_a_formula_may_nest():
    model = xgb("Regressor", n_estimators=450, max_depth=1).fit(NUMBERS, SCORE / 10)
    rules = dta.extract_rules(model, exact=True)
    assert len(rules.tables) == 450
    assert_agrees(model, rules, NUMBERS)


def test_inputs_named_as_the_policy_would_name_its_own():
    rows = NUMBERS.set_axis(["score", "tree_0", "probability"], axis=1)
    model = xgb("Classifier").fit(rows, TARGETS["two"])
    assert_agrees(model, dta.extract_rules(model, exact=True), rows)


def test_hinge_gives_a_class_alone():
    model = xgb("Classifier", objective="binary:hinge").fit(NUMBERS, TARGETS["two"])
    rules = dta.extract_rules(model, exact=True)
    assert list(rules.outputs) == ["result"]
    assert rules.apply(NUMBERS)["result"].tolist() == model.predict(NUMBERS).tolist()


def test_one_tree_gives_the_same_outputs():
    model = DecisionTreeClassifier(max_depth=3).fit(NUMBERS, TARGETS["named"])
    assert_agrees(model, dta.extract_rules(model, exact=True), NUMBERS)


class Cautious(sk.RandomForestClassifier):
    def predict(self, rows):
        return self.predict_proba(rows)[:, 1] > 0.9


@pytest.mark.parametrize(
    ("model", "target", "words"),
    [
        (sk.AdaBoostClassifier(n_estimators=2), "two", "AdaBoostClassifier"),
        (sk.BaggingRegressor(n_estimators=2), "amount", "BaggingRegressor"),
        (sk.IsolationForest(n_estimators=2), "two", "IsolationForest"),
        (LogisticRegression(), "two", "LogisticRegression"),
        (Cautious(2), "two", "Cautious"),
        (sk.GradientBoostingRegressor(**SMALL, init=LinearRegression()), "two", "LinearRegression"),
        (light("Regressor", linear_tree=True), "amount", "linear models"),
        (light("Classifier", pred_early_stop=True), "two", "pred_early_stop"),
        (light("Classifier", objective="regression"), "two", '"regression"'),
        (xgboost.XGBRegressor(booster="gblinear", n_estimators=2), "amount", "linear booster"),
        (xgb("Classifier", objective="binary:logitraw"), "two", "binary:logitraw"),
    ],
    ids=name_of,
)
def test_what_is_no_sum_of_tables_is_refused_by_name(model, target, words):
    model.fit(rows := NUMBERS.fillna(0), TARGETS[target])
    with pytest.raises(dta.InputError, match=words):
        dta.extract(model, rows, exact=True)


@pytest.mark.parametrize("model", [sk.RandomForestClassifier(2), xgb("Classifier")], ids=name_of)
def test_several_targets_of_classes_are_refused(model):
    with pytest.raises(dta.InputError, match="several targets"):
        dta.extract(model.fit(NUMBERS, TARGETS["pair"] > 5), exact=True)


@pytest.mark.parametrize(
    "options",
    [{"tree_index": 0}, {"surrogate": True}, {"merge": True}, {"positive": 1, "top": 0.1}],
)
def test_options_for_one_tree_are_refused(options):
    with pytest.raises(dta.InputError, match=next(iter(options))):
        dta.extract(xgb("Classifier").fit(NUMBERS, TARGETS["two"]), exact=True, **options)


@pytest.mark.parametrize(
    ("part", "key", "value", "words"),
    [
        ("objective", "name", "reg:novel", "reg:novel"),
        ("learner_model_param", "base_score", "[2]", "not a whole XGBoost model"),
        ("learner_model_param", "base_score", "[0.5,0.5]", "not a whole XGBoost model"),
    ],
)
def test_files_that_cannot_be_followed(part, key, value, words, tmp_path):
    booster = xgb("Classifier").fit(NUMBERS, TARGETS["two"]).get_booster()
    document = json.loads(booster.save_raw("json"))
    document["learner"][part][key] = value
    (file := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(dta.InputError, match=words):
        dta.extract(file, exact=True)


def saved_as(version, model, folder, change=lambda booster: None):
    document = json.loads(model.get_booster().save_raw("json")) | {"version": version}
    change(document["learner"]["gradient_booster"])
    (file := folder / "model.json").write_text(json.dumps(document))
    return file


@pytest.mark.parametrize("version", [[3, 3, 0], [3, 4, 0]])
def test_dart_weights_are_found_where_each_version_keeps_them(version, tmp_path):
    def lay_out(booster):
        forest = booster.pop("gbtree", booster)["model"]
        weights = booster.pop("weight_drop", None) or forest.pop("weight_drop")
        assert min(weights) < 1
        booster.update(name="gbtree", model=forest)
        (forest if version >= [3, 4] else booster)["weight_drop"] = weights

    model = xgb("Regressor", booster="dart", rate_drop=0.6).fit(NUMBERS, SCORE)
    rules = dta.extract_rules(saved_as(version, model, tmp_path, lay_out), exact=True)
    np.testing.assert_allclose(rules.apply(NUMBERS)["result"], model.predict(NUMBERS), atol=1e-5)


@pytest.mark.parametrize("form", ["pandas", "array", "file"])
@pytest.mark.parametrize(
    ("kind", "target"), [("Classifier", "three"), ("Regressor", "amount"), ("Regressor", "pair")]
)
def test_rules_that_misread_the_model_are_caught(kind, target, form, tmp_path, monkeypatch):
    rows = NUMBERS.to_numpy(float) if form == "array" else NUMBERS
    model = xgb(kind).fit(rows, TARGETS[target])
    if form == "file":
        NUMBERS.to_csv(rows := tmp_path / "rows.csv", index=False)
    model.save_model(saved := tmp_path / "model.json")
    assert "rules-differ" not in {x.code for x in dta.extract(saved, rows, exact=True).findings}

    def halved(self, read=XGBoostModel._summation):
        found = read(self)
        return replace(found, addends=[x._replace(weight=0.5) for x in found.addends])

    monkeypatch.setattr(XGBoostModel, "_summation", halved)
    with pytest.raises(dta.InputError, match="rows otherwise than the XGBoost model"):
        dta.extract(model, rows, exact=True)
    with pytest.warns(UserWarning, match="otherwise than .* another version"):
        dta.extract_rules(saved, rows, exact=True)


def quantiles(count):
    alphas = np.linspace(0.45, 0.55, count)
    return xgb("Regressor", objective="reg:quantileerror", quantile_alpha=alphas).fit(
        NUMBERS, SCORE
    )


@pytest.mark.parametrize("count", [2, 3, 9])
def test_quantiles_are_sorted_as_the_version_that_saved_them_does(count, tmp_path):
    crossing = (model := quantiles(count)).predict(NUMBERS, output_margin=True)
    assert (np.diff(crossing) < -1e-3).any()
    for version, expected in (([3, 3, 0], crossing), ([3, 4, 0], np.sort(crossing))):
        rules = dta.extract_rules(saved_as(version, model, tmp_path), exact=True)
        np.testing.assert_allclose(rules.apply(NUMBERS)[list(rules.outputs)], expected, atol=1e-5)


def test_too_many_quantiles_to_sort_are_refused(tmp_path):
    with pytest.raises(dta.InputError, match="more than 9 quantiles"):
        dta.extract(saved_as([3, 4, 0], quantiles(10), tmp_path), NUMBERS, exact=True)


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_a_booster_that_shows_signs_of_sparse_rows_is_not_taken_for_dense(method):
    flags = sparse.csr_matrix(dense := pd.get_dummies(FRAME["job"]).to_numpy(float))
    model = xgb("Regressor", tree_method=method).fit(flags, SCORE)
    frame = pd.DataFrame(dense).add_prefix("x")
    for data in (None, frame):
        with pytest.raises(dta.InputError, match="missing_marker=0"):
            dta.extract(model, data, exact=True)
    for options in ({"data": flags}, {"missing_marker": 0}):
        rules = dta.extract_rules(model, exact=True, **options)
        np.testing.assert_allclose(rules.apply(frame)["result"], model.predict(flags), rtol=1e-6)


def test_a_scaler_whose_float_type_is_unknown_is_named():
    model = make_pipeline(StandardScaler(), xgb("Regressor")).fit(NUMBERS, SCORE)
    for data, is_named in ((None, True), (NUMBERS, False)):
        codes = [each.code for each in dta.extract(model, data, exact=True).findings]
        assert ("float64-rows" in codes) == is_named
