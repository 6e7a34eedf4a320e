import pickle
import re
import runpy

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from dtanalysis.core.errors import InputError
from dtanalysis.trees.estimators import TreeClassifier, TreeRegressor

X, CLASSES = make_classification(
    400, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0
)
X = X.astype(np.float32).astype(float)
VALUES = make_friedman1(400, random_state=0)[1] + 5 * X[:, 0]
# Sums of these are exact. With others, rounding makes scikit-learn split some pure nodes.
WEIGHTS = np.random.default_rng(0).integers(32, 128, 400) / 64
LIMITS = [
    {"max_depth": 3},
    {"min_samples_leaf": 25},
    {"min_samples_leaf": 0.07},
    {"min_samples_split": 0.3},
    {"min_weight_fraction_leaf": 0.06},
    {"max_leaf_nodes": 9},
    {"max_leaf_nodes": 9, "max_depth": 3},
    {"min_impurity_decrease": 0.03},
    {"ccp_alpha": 0.03, "min_samples_leaf": 12},
]


@parametrize_with_checks([TreeClassifier(), TreeRegressor()])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def assert_alike(ours, theirs):
    assert sorted(ours.tree_.rows) == sorted(theirs.tree_.n_node_samples)
    assert np.sort(ours.tree_.impurity) == pytest.approx(np.sort(theirs.tree_.impurity), abs=1e-9)
    method = "predict_proba" if hasattr(ours, "classes_") else "predict"
    assert np.allclose(getattr(ours, method)(X), getattr(theirs, method)(X))


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("y", [CLASSES, CLASSES == 1], ids=["three", "two"])
def test_classifier_limits_mean_what_they_do_in_scikit_learn(y, criterion, limits):
    pair = TreeClassifier, DecisionTreeClassifier
    assert_alike(
        *(each(criterion=criterion, random_state=0, **limits).fit(X, y, WEIGHTS) for each in pair)
    )


@pytest.mark.parametrize("limits", [*LIMITS[:7], {"min_impurity_decrease": 0.5}, {"ccp_alpha": 1}])
@pytest.mark.parametrize("y", [VALUES, np.c_[VALUES, X[:, 1] ** 2]], ids=["one", "two"])
def test_regressor_limits_mean_what_they_do_in_scikit_learn(y, limits):
    pair = TreeRegressor, DecisionTreeRegressor
    assert_alike(*(each(random_state=0, **limits).fit(X, y, WEIGHTS) for each in pair))


@pytest.mark.parametrize(
    ("y", "parameters"),
    [
        (CLASSES, {"class_weight": "balanced"}),
        (CLASSES, {"class_weight": {0: 3, 2: 0.5}}),
        (np.c_[CLASSES, VALUES > 14], {"class_weight": [{0: 1, 1: 2, 2: 1}, {0: 1, 1: 4}]}),
        (CLASSES == 1, {"monotonic_cst": [1, -1, 0, 0, 1]}),
    ],
)
def test_class_weights_outputs_and_constraints_agree_with_scikit_learn(y, parameters):
    pair = TreeClassifier, DecisionTreeClassifier
    ours, theirs = (
        each(random_state=0, min_samples_leaf=20, **parameters).fit(X, y, WEIGHTS) for each in pair
    )
    assert ours.tree_.weight[0] == pytest.approx(theirs.tree_.weighted_n_node_samples[0])
    assert np.allclose(np.hstack(ours.predict_proba(X)), np.hstack(theirs.predict_proba(X)))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)


@pytest.mark.parametrize(
    "parameters", [{"criterion": "absolute_error"}, {"monotonic_cst": [1, -1, 0, 0, 1]}]
)
def test_medians_and_constrained_means_agree_with_scikit_learn(parameters):
    pair = TreeRegressor, DecisionTreeRegressor
    assert_alike(
        *(each(random_state=0, max_depth=3, **parameters).fit(X, VALUES, WEIGHTS) for each in pair)
    )


def test_the_pruning_path_is_that_of_scikit_learn():
    ours, theirs = (
        each(random_state=0, min_samples_leaf=10).cost_complexity_pruning_path(X, VALUES)
        for each in (TreeRegressor, DecisionTreeRegressor)
    )
    assert ours.ccp_alphas == pytest.approx(theirs.ccp_alphas)
    assert ours.impurities == pytest.approx(theirs.impurities)


@pytest.mark.parametrize("pruning", ["cv", "chi2"])
def test_pruning_removes_what_was_learned_from_noise(pruning):
    y = (X[:, 0] > 0) ^ (np.random.default_rng(0).random(400) < 0.1)
    whole = TreeClassifier(max_depth=4).fit(X, y)
    pruned = TreeClassifier(max_depth=4, pruning=pruning, significance=1e-9).fit(X, y)
    assert 2 <= pruned.get_n_leaves() < whole.get_n_leaves() / 2


def test_optimal_search_beats_greedy_and_says_that_it_finished():
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    greedy = TreeClassifier(max_depth=2).fit(X, y)
    optimal = TreeClassifier(max_depth=2, search="optimal").fit(X, y)
    assert greedy.score(X, y) < optimal.score(X, y) == 1
    assert optimal.optimal_ and not greedy.optimal_


def test_a_search_that_runs_out_of_time_warns():
    with pytest.warns(ConvergenceWarning, match="not proven optimal"):
        model = TreeClassifier(max_depth=3, search="optimal", time_limit=1e-9).fit(X, CLASSES)
    assert not model.optimal_


def test_it_works_in_a_pipeline_a_grid_search_and_ensembles():
    search = GridSearchCV(
        make_pipeline(PCA(), TreeClassifier()), {"treeclassifier__max_depth": [1, 5]}
    )
    assert search.fit(X, CLASSES).best_params_ == {"treeclassifier__max_depth": 5}
    stump = TreeClassifier(max_depth=1)
    forest = BaggingClassifier(TreeClassifier(max_features="sqrt"), 10, random_state=0)
    for ensemble in (forest, AdaBoostClassifier(stump, n_estimators=20)):
        assert ensemble.fit(X, CLASSES).score(X, CLASSES) > stump.fit(X, CLASSES).score(X, CLASSES)


def test_the_decision_path_runs_from_the_root_to_the_leaf():
    model = TreeClassifier(max_leaf_nodes=7).fit(X, CLASSES)
    for path, leaf in zip(model.decision_path(X[:30]), model.apply(X[:30]), strict=True):
        assert path.indices.tolist() == model.tree_.path(leaf)


def test_a_fitted_estimator_comes_back_from_a_pickle_a_tree_or_a_graph():
    model = TreeClassifier(max_depth=3).fit(X, np.array(["low", "mid", "high"])[CLASSES])
    copies = (
        pickle.loads(pickle.dumps(model)),
        TreeClassifier.from_tree(model.tree_),
        TreeClassifier.from_networkx(model.to_networkx()),
    )
    for copy in copies:
        assert copy.max_depth == 3
        assert (copy.predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"criterion": "gni"}, 'Did you mean "gini"'),
        ({"criterion": "squared_error"}, "not a criterion for classification"),
        ({"criterion": "payoff"}, "needs the payoff of each action"),
        ({"max_depth": 0}, "max_depth must be a whole number from 1, not 0"),
        ({"max_depth": 2.5}, "max_depth must be"),
        ({"min_samples_split": 1}, "min_samples_split must be"),
        ({"min_samples_leaf": 1.5}, "min_samples_leaf must be"),
        ({"max_features": "auto"}, "max_features must be"),
        ({"min_impurity_decrease": np.nan}, "min_impurity_decrease must be"),
        ({"ccp_alpha": -1}, "ccp_alpha must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"search": "best"}, "search must be"),
        ({"pruning": "yes"}, "pruning must be"),
        ({"class_weight": {"0": 2}}, "not a class of the target"),
        ({"class_weight": {0: -2}}, "weight of class 0"),
        ({"class_weight": "equal"}, "class_weight must be"),
        ({"monotonic_cst": [1]}, "each of the 5 features"),
        ({"monotonic_cst": {"x9": 1}}, "not a feature"),
        ({"monotonic_cst": [1, 0, 0, 0, 0]}, "a number, or two classes"),
        ({"categorical_features": ["x7"]}, "no column 'x7'"),
    ],
)
def test_a_wrong_parameter_is_named(parameters, message):
    with pytest.raises(InputError, match=message):
        TreeClassifier(**parameters).fit(X, CLASSES)


def test_in_the_example_a_rotation_and_a_forest_both_help(project, capsys):
    runpy.run_path(str(project / "examples/rotation_and_forest.py"))
    split, rotated, tree, forest = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert rotated > split and forest > tree


def test_a_pruned_tree_makes_no_claim_that_held_only_before():
    X, y = load_iris(return_X_y=True)
    model = TreeClassifier(search="optimal", max_depth=3, ccp_alpha=0.1).fit(X, y)
    assert not model.optimal_
    assert model.tree_.training["search"]["loss"] == pytest.approx((model.predict(X) != y).sum())
    assert "pruning" not in TreeClassifier(pruning="cv", ccp_alpha=0.3).fit(X, y).tree_.training


def test_an_edited_graph_loses_its_proof():
    model = TreeClassifier(search="optimal", max_depth=2).fit(*load_iris(return_X_y=True))
    graph = model.to_networkx()
    assert TreeClassifier.from_networkx(graph).optimal_
    graph.remove_nodes_from([node for node in graph if node > 2])
    assert not TreeClassifier.from_networkx(graph).optimal_
