"""PLS, Ridge and naive Bayes."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB

from tests.evaluation.shortcuts.harness import (
    all_methods,
    draw,
    fold,
    inputs_of,
    over,
    pick,
    served,
    serves_all,
    share,
)

FORMS = ("dense", "frame", "float32", "integer", "fortran", "strided", "duplicates")


@pytest.mark.parametrize("kind", ["real", "column", "outputs"])
def test_pls(rng, kind):
    inputs = fold(rng, kind, pick(rng, *FORMS), columns=12)
    model = PLSRegression(scale=pick(rng, True, False))
    assert served(model, over("n_components", 3, 1, 12, 7, 13, 0, 2.0), inputs) == [0, 1, 2, 3]


def test_pls_leaves_a_warning_to_the_plain_fit(one_rng):
    assert not share(PLSRegression(max_iter=1), over("n_components", 1, 2), fold(one_rng, "outputs"))


def test_pls_leaves_writing_in_place_to_the_plain_fit(one_rng):
    assert not share(PLSRegression(copy=False), over("n_components", 1, 2), fold(one_rng, "real"))


@pytest.mark.parametrize("kind", ["real", "real32", "column", "outputs", "binary", "strings"])
def test_ridge(rng, kind):
    model = (
        RidgeClassifier(class_weight=pick(rng, None, "balanced"))
        if kind in ("binary", "strings")
        else Ridge()
    )
    options = draw(rng, form=FORMS, columns=[1, 9, 120], weights=[False, True])
    inputs = fold(rng, kind, methods=all_methods(model), **options)
    variants = over("alpha", 1, 0.03, np.float32(7.1), 1e6, -1, np.nan, "1")
    for intercept in (True, False):
        assert served(model.set_params(fit_intercept=intercept), variants, inputs) == [0, 1, 2, 3]


@pytest.fixture
def collinear(one_rng):
    X = np.eye(5)[one_rng.integers(5, size=90)]
    X = np.column_stack([X, X, one_rng.normal(size=90) * 100])
    return inputs_of(X, one_rng.normal(size=90), [X])


def test_ridge_is_exact_when_ill_conditioned(collinear):
    assert serves_all(Ridge(), over("alpha", 1e-8, 1.0), collinear)


def test_ridge_leaves_singular_equations_to_the_plain_fit(collinear):
    assert served(Ridge(), over("alpha", 0.0, 1e-13, 1.0), collinear) == [2]


def test_ridge_caches_its_equations_for_single_candidates(one_rng):
    inputs = fold(one_rng, "real")
    for alpha in (0.1, 10):
        assert serves_all(Ridge(), over("alpha", alpha), inputs)
    assert len(inputs.memo.kept) == 1


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (Ridge(solver="lsqr"), {}),
        (Ridge(positive=True), {}),
        (Ridge(tol=-1), {}),
        (Ridge(copy_X=False), {}),
        (Ridge(), {"form": "sparse"}),
        (Ridge(), {"max_bytes": 100}),
        (RidgeClassifier(), {"methods": frozenset({"predict_proba"})}),
    ],
)
def test_ridge_does_not_apply(one_rng, model, options):
    assert not share(model, over("alpha", 1, 2), fold(one_rng, "binary", **options))


@pytest.mark.parametrize("kind", [MultinomialNB, ComplementNB, BernoulliNB])
def test_naive_bayes(rng, kind):
    model = kind(fit_prior=pick(rng, True, False))
    inputs = fold(
        rng,
        pick(rng, "binary", "strings"),
        "whole",
        weights=pick(rng, True, False),
        methods=all_methods(model),
    )
    assert served(model, over("alpha", 0.1, 2, 0.0, np.float32(3), -1), inputs) == [0, 1, 2, 3]
