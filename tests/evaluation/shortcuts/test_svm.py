import numpy as np
import pytest
from sklearn.svm import SVC, SVR

from orchestrator.evaluation.shortcuts import svm
from tests.evaluation.shortcuts.harness import all_methods, draw, fold, over, pick, served, serves_all, share

FORMS = ("dense", "frame", "float32", "integer", "fortran", "duplicates")


def has_pairwise(inputs):
    return any(isinstance(value, svm.Pairwise) for value in inputs.memo.kept.values())


def needs_matrices(kernel, columns):
    if not svm.matches_libsvm(kernel, columns):
        pytest.skip("this machine's libraries round otherwise than libsvm, so no kernel matrix is used")


@pytest.mark.parametrize("matrix", [False, True])
@pytest.mark.parametrize("kind", ["binary", "strings", "real"])
def test_equals_the_plain_fit(rng, monkeypatch, kind, matrix):
    monkeypatch.setattr(svm.KernelCosts, "should_precompute", lambda *_, fits: matrix)
    options = draw(
        rng,
        kernel=["rbf", "rbf", "linear", "poly", "sigmoid"],
        degree=[0, 2, 3],
        coef0=[0, 0.5],
        shrinking=[True, False],
    )
    variants = over("C", 0.01, 1, 3.0)
    if kind == "real":
        model, variants = SVR(**options), [*variants, {"epsilon": 50}, {"epsilon": 1e9}]
    else:
        model = SVC(
            **options, **draw(rng, class_weight=[None, "balanced"], decision_function_shape=["ovr", "ovo"])
        )
    shape = draw(rng, form=FORMS, columns=[1, 5, 37, 70], weights=[False, True])
    inputs = fold(rng, kind, rows=210, methods=all_methods(model), **shape)
    for gamma in ("scale", pick(rng, "auto", 0.003, 20 if model.kernel == "rbf" else 0.1)):
        assert serves_all(model.set_params(gamma=gamma), variants, inputs)
    assert has_pairwise(inputs) == (matrix and svm.matches_libsvm(model.kernel, shape["columns"]))


@pytest.mark.parametrize(("max_bytes", "expected"), [(2**29, True), (2**19, False)])
def test_several_candidates_get_the_matrix_unless_it_is_too_large(one_rng, max_bytes, expected):
    needs_matrices("rbf", 30)
    inputs = fold(one_rng, "binary", rows=300, columns=30, max_bytes=max_bytes)
    assert serves_all(SVC(), over("C", 0.1, 1, 10, 100), inputs)
    assert has_pairwise(inputs) == expected


def test_single_candidates_get_the_distances_once_those_would_have_paid(one_rng):
    needs_matrices("rbf", 30)
    inputs, history = fold(one_rng, "binary", rows=300, columns=30), []
    for gamma in (0.01, 0.02, 0.03, 0.04):
        assert serves_all(SVC(gamma=gamma), over("C", 1), inputs)
        history.append(has_pairwise(inputs))
    assert (history[0], history[-1]) == (False, True)


def test_no_matrix_where_few_rows_are_support_vectors(one_rng):
    inputs = fold(one_rng, "binary", rows=1500, columns=2)
    inputs.X[:, 0] += 30 * inputs.y
    assert serves_all(SVC(), over("C", 1, 10, 100), inputs)
    assert not has_pairwise(inputs)


def test_the_probe_notices_other_rounding(monkeypatch):
    apply = svm.apply_kernel
    monkeypatch.setattr(svm, "apply_kernel", lambda *args: np.nextafter(apply(*args), 2))
    assert not svm.matches_libsvm.__wrapped__("rbf", 5)


def test_invalid_values_are_left_to_the_plain_fit(one_rng):
    variants = over("C", 1, 0, -1, np.nan, "1") + over("epsilon", -1, 0)
    assert served(SVR(), variants, fold(one_rng, "real")) == [0, 6]


@pytest.mark.parametrize(
    ("params", "options"),
    [
        ({"probability": True}, {}),
        ({"break_ties": True}, {}),
        ({"max_iter": 2}, {}),
        ({"gamma": -1}, {}),
        ({"kernel": "precomputed"}, {}),
        ({}, {"form": "sparse"}),
        ({}, {"methods": frozenset({"predict_proba"})}),
        ({}, {"fit_params": {"sample_weight": np.arange(80.0)}}),
    ],
)
def test_does_not_apply(one_rng, params, options):
    assert not share(SVC(**params), over("C", 1, 2), fold(one_rng, "binary", **options))


def test_missing_values_raise_as_in_the_plain_fit(one_rng):
    with pytest.raises(ValueError, match="NaN"):
        share(SVC(), over("C", 1, 2), fold(one_rng, "binary", "nan"))
