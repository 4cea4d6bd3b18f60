import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from threadpoolctl import threadpool_limits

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

FORMS = ("dense", "frame", "float32", "whole", "integer", "tenths", "duplicates", "fortran", "sparse")


def grid(*ks):
    return [{"n_neighbors": k, "weights": weights} for k in ks for weights in ("uniform", "distance")]


@pytest.mark.parametrize("form", FORMS)
def test_equal_whatever_the_ties(rng, form):
    kind = pick(rng, "binary", "multiclass", "strings", "real", "real32", "outputs", "column")
    options = pick(rng, {}, {}, {"p": 1}, {"metric": "cosine"})
    if form != "sparse" and "metric" not in options:
        options |= pick(rng, {}, {"algorithm": "brute"}, {"algorithm": "ball_tree"}, {"p": 3})
    model = (KNeighborsClassifier if kind in ("binary", "multiclass", "strings") else KNeighborsRegressor)(
        **options
    )
    inputs = fold(rng, kind, form, columns=pick(rng, 3, 17), methods=all_methods(model))
    assert serves_all(model, grid(1, 4, 11, pick(rng, 39, 40, 80)), inputs)


def test_brute_force_breaks_ties_alike_however_it_divides_its_work(rng, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    model, kind = pick(rng, (KNeighborsClassifier, "multiclass"), (KNeighborsRegressor, "real"))
    model = model(algorithm="brute", p=pick(rng, 1, 2))
    options = draw(rng, rows=[120, 300], test=[60, 200], columns=[30])
    with config_context(pairwise_dist_chunk_size=20), threadpool_limits(pick(rng, 1, 2), "openmp"):
        assert serves_all(model, grid(2, 5), fold(rng, kind, "whole", methods=all_methods(model), **options))


def test_few_rows_of_digits_are_searched_again(monkeypatch):
    X, y = load_digits(return_X_y=True)
    inputs = inputs_of(
        X[:900], y[:900], [np.ascontiguousarray(X[900:1300])], methods=frozenset({"predict_proba"})
    )
    variants = grid(1, 3, 8, 15, 30)
    assert serves_all(KNeighborsClassifier(), variants, inputs)
    rows, search = [], KNeighborsClassifier.kneighbors
    monkeypatch.setattr(
        KNeighborsClassifier,
        "kneighbors",
        lambda self, X, *a, **k: rows.append(len(X)) or search(self, X, *a, **k),
    )
    share(KNeighborsClassifier(), variants, inputs)
    assert 400 < sum(rows) < 500


def test_invalid_values_are_left_to_the_plain_fit(one_rng):
    variants = over("n_neighbors", 3, 81, 0, 2.0, None) + over("weights", "nearest", np.sqrt, None)
    assert served(KNeighborsClassifier(), variants, fold(one_rng, "binary")) == [0, 7]


@pytest.mark.parametrize(
    ("params", "options"),
    [
        ({"metric": "precomputed"}, {}),
        ({"metric": "nan_euclidean"}, {"form": "nan"}),
        ({}, {"max_bytes": 100}),
    ],
)
def test_does_not_apply(one_rng, params, options):
    assert not share(KNeighborsClassifier(**params), grid(3), fold(one_rng, "binary", **options))
