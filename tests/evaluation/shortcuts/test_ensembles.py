"""Ensembles, over their size."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble as e
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from orchestrator.evaluation.shortcuts import shortcut_for
from tests.evaluation.shortcuts.harness import all_methods, draw, fold, over, pick, served, share

LABELS = ("binary", "multiclass", "strings")
DENSE = ("dense", "frame", "float32", "whole", "duplicates")


def check(rng, model, kinds, forms, rows=80):
    inputs = fold(
        rng,
        pick(rng, *kinds),
        pick(rng, *forms),
        rows,
        weights=pick(rng, False, True),
        methods=all_methods(model),
    )
    variants = over(shortcut_for(model).sub_model_parameter, 4, 1, np.int64(9), 4, 0, -1, 2.0, "3")
    assert served(model, variants, inputs) == [0, 1, 2, 3]


def test_forests(rng):
    options = draw(rng, bootstrap=[True, False], max_features=[1.0, "sqrt"], min_samples_leaf=[1, 4])
    options["random_state"] = pick(rng, 3, np.random.RandomState(1))
    weight = pick(rng, None, "balanced", "balanced_subsample")
    forms = (*DENSE, "sparse", "nan")
    check(
        rng,
        pick(rng, e.RandomForestClassifier, e.ExtraTreesClassifier)(class_weight=weight, **options),
        LABELS,
        forms,
    )
    check(
        rng, pick(rng, e.RandomForestRegressor, e.ExtraTreesRegressor)(**options), ("real", "outputs"), forms
    )


def test_bagging(rng):
    options = draw(rng, max_features=[1.0, 0.5], bootstrap=[True, False], bootstrap_features=[True, False])
    member = pick(rng, None, LogisticRegression())
    check(rng, e.BaggingClassifier(member, random_state=0, **options), LABELS, (*DENSE, "sparse"))
    check(rng, e.BaggingRegressor(random_state=0, **options), ("real", "outputs"), (*DENSE, "nan"))


def test_adaboost_also_when_it_ends_early(rng):
    options = draw(rng, learning_rate=[0.1, 1.0, 2.0], random_state=[0, 1])
    depth = pick(rng, 1, 4, None)
    check(rng, e.AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), **options), LABELS, DENSE)
    check(rng, e.AdaBoostRegressor(DecisionTreeRegressor(max_depth=depth), **options), ["real"], DENSE)


def test_gradient_boosting(rng):
    options = draw(rng, subsample=[1.0, 0.6], max_features=[None, 2], init=[None, "zero"], random_state=[0])
    loss = pick(rng, "squared_error", "huber", "quantile")
    check(rng, e.GradientBoostingClassifier(**options), LABELS, (*DENSE, "sparse"))
    check(rng, e.GradientBoostingRegressor(loss=loss, **options), ["real"], (*DENSE, "sparse"))


def test_histogram_boosting(rng):
    options = draw(rng, max_features=[1.0, 0.5], min_samples_leaf=[5, 60], max_bins=[16], random_state=[0])
    loss = pick(rng, "squared_error", "absolute_error")
    forms = ("dense", "float32", "nan", "categories")
    check(rng, e.HistGradientBoostingClassifier(**options), LABELS, forms)
    check(rng, e.HistGradientBoostingRegressor(loss=loss, **options), ["real"], forms)


def test_lightgbm(rng):
    options = draw(rng, colsample_bytree=[1.0, 0.5], min_child_samples=[5, 60], random_state=[None, 2])
    options |= pick(rng, {}, {"subsample": 0.7, "subsample_freq": 2}, {"boosting_type": "goss"})
    forms = ("dense", "float32", "sparse", "nan", "categories")
    check(rng, LGBMClassifier(verbose=-1, n_jobs=1, **options), LABELS, forms)
    check(
        rng, LGBMRegressor(verbose=-1, n_jobs=1, objective=pick(rng, None, "l1"), **options), ["real"], forms
    )


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_lightgbm_when_some_rounds_find_no_split(one_rng, kind):
    model = LGBMClassifier(colsample_bytree=0.2, min_split_gain=6, min_child_samples=3, verbose=-1, n_jobs=1)
    inputs = fold(one_rng, kind, methods=all_methods(model))
    assert served(model, over("n_estimators", 1, 3, 6, 20), inputs) == [0, 1, 2, 3]
    assert 3 < model.set_params(n_estimators=20).fit(inputs.X, inputs.y).n_estimators_ < 20


@pytest.mark.parametrize(
    "model",
    [
        e.BaggingRegressor(Ridge(copy_X=False), random_state=0),
        e.AdaBoostRegressor(make_pipeline(StandardScaler(copy=False), Ridge()), random_state=0),
    ],
)
def test_members_that_work_in_place_leave_the_fold_alone(one_rng, model):
    assert served(model, over("n_estimators", 1, 3), fold(one_rng, "real")) == [0, 1]


def test_xgboost(rng):
    options = draw(
        rng,
        subsample=[1.0, 0.6],
        colsample_bynode=[1.0, 0.5],
        num_parallel_tree=[1, 2],
        random_state=[None, 2],
    )
    options |= {"n_jobs": 1, "enable_categorical": True}
    forms = ("dense", "float32", "sparse", "nan", "categories")
    check(rng, XGBClassifier(**options), ("binary", "from zero"), forms)
    check(rng, XGBRegressor(**options), ("real", "outputs"), forms)


class OwnTree(DecisionTreeClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (e.RandomForestClassifier(warm_start=True), {}),
        (e.RandomForestClassifier(oob_score=True), {}),
        (e.RandomForestClassifier(), {"sklearn_compatible": True}),
        (e.RandomForestClassifier(), {"methods": frozenset({"decision_function"})}),
        (e.BaggingClassifier(oob_score=True), {}),
        (e.BaggingClassifier(OwnTree()), {}),
        (e.AdaBoostClassifier(), {"sklearn_compatible": True}),
        (e.GradientBoostingClassifier(n_iter_no_change=2), {}),
        (e.GradientBoostingClassifier(), {"fit_params": {"monitor": print}}),
        (e.HistGradientBoostingClassifier(early_stopping=True), {}),
        (e.HistGradientBoostingClassifier(), {"rows": 10_001}),
        (e.HistGradientBoostingClassifier(max_features=0.5), {"sklearn_compatible": True}),
        (LGBMClassifier(boosting_type="dart"), {}),
        (LGBMClassifier(boosting="dart"), {}),
        (LGBMClassifier(num_iterations=7), {}),
        (LGBMClassifier(early_stopping_rounds=2), {}),
        (LGBMClassifier(), {"fit_params": {"eval_set": []}}),
        (XGBClassifier(booster="dart"), {}),
        (XGBClassifier(booster="gblinear"), {}),
        (XGBClassifier(early_stopping_rounds=2), {}),
        (XGBClassifier(), {"fit_params": {"eval_set": []}}),
    ],
)
def test_does_not_apply(one_rng, model, options):
    assert not share(
        model, over(shortcut_for(model).sub_model_parameter, 2, 3), fold(one_rng, "binary", **options)
    )


@pytest.mark.parametrize(
    "model",
    [
        e.RandomForestClassifier(random_state=0),
        e.HistGradientBoostingClassifier(),
        LGBMClassifier(colsample_bytree=0.5, verbose=-1, n_jobs=1),
        XGBClassifier(subsample=0.5, n_jobs=1),
    ],
)
def test_sklearn_compatible_candidates_share_when_nothing_is_random(one_rng, model):
    inputs = fold(one_rng, "binary", sklearn_compatible=True, methods=all_methods(model))
    assert served(model, over(shortcut_for(model).sub_model_parameter, 2, 3), inputs) == [0, 1]


def test_every_lightgbm_alias_of_an_unsafe_parameter_is_listed():
    from lightgbm.basic import _ConfigAliases

    aliases = _ConfigAliases.get("num_iterations", "early_stopping_round", "boosting")
    assert aliases - {"n_estimators", "boosting_type"} == set(
        shortcut_for(LGBMClassifier()).unsafe_parameters
    )
