"""PCA, feature selection and text vectorizers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import (
    SelectKBest,
    SelectPercentile,
    f_classif,
    f_regression,
    mutual_info_classif,
)

from tests.evaluation.shortcuts.harness import draw, fold, inputs_of, over, pick, served, serves_all, share


@pytest.mark.parametrize("solver", ["auto", "full", "covariance_eigh"])
def test_pca(rng, solver):
    model = PCA(svd_solver=solver, whiten=pick(rng, False, True))
    model.set_output(transform=pick(rng, "default", "default", "pandas"))
    options = draw(rng, form=["dense", "frame", "float32", "integer", "fortran"], columns=[6, 20, 100])
    variants = over("n_components", 1, 5, 2, 0.8, None, 101, -1, 1.5, "mle")
    assert served(model, variants, fold(rng, "real", **options)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("rows", "columns", "exact"), [(500, 60, [0, 1, 2]), (501, 60, [1, 2]), (600, 60, [0, 1, 2])]
)
def test_pca_follows_the_automatic_choice_of_solver(one_rng, rows, columns, exact):
    inputs = fold(one_rng, "real", rows=rows, columns=columns)
    assert served(PCA(), over("n_components", 47, 48, 0.5), inputs) == exact


@pytest.mark.parametrize(
    ("params", "form"),
    [
        ({"svd_solver": "randomized"}, "dense"),
        ({"svd_solver": "arpack"}, "dense"),
        ({"copy": False}, "dense"),
        ({}, "sparse"),
    ],
)
def test_pca_does_not_apply(one_rng, params, form):
    assert not share(PCA(**params), over("n_components", 1, 2), fold(one_rng, "real", form))


def test_selection(rng):
    score, kind = pick(rng, (f_classif, "strings"), (f_regression, "real"))
    inputs = fold(rng, kind, pick(rng, "dense", "frame", "sparse", "integer", "float32"))
    output = pick(rng, "default", "pandas") if isinstance(inputs.X, pd.DataFrame) else "default"
    best = SelectKBest(score).set_output(transform=output)
    assert served(best, over("k", 2, 6, "all", 0, 7, -1, 1.5), inputs) == [0, 1, 2, 3]
    assert served(SelectPercentile(score), over("percentile", 30, 100, 55.5, 101), inputs) == [0, 1, 2]


def test_sklearn_compatible_candidates_share_only_deterministic_feature_scores(one_rng):
    inputs = fold(one_rng, "binary", sklearn_compatible=True)
    assert not share(SelectKBest(mutual_info_classif), over("k", 1, 2), inputs)
    assert serves_all(SelectKBest(), over("k", 1, 2), inputs)


def corpus(rng, container=list, **options):
    words = ["the", "and", "Café", *(f"w{n}" for n in rng.permutation(150))]
    texts = [" ".join(words[n % len(words)] for n in rng.zipf(1.3, rng.integers(25))) for _ in range(70)]
    return inputs_of(container(texts[:50]), None, [container(texts[50:]), container(texts[:50])], **options)


@pytest.mark.parametrize("kind", [CountVectorizer, TfidfVectorizer])
def test_vectorizers(rng, kind):
    axes = {
        "min_df": [1, 2, 0.05],
        "max_df": [1.0, 0.5, 20],
        "max_features": [None, None, 7, 40, 10**6],
        "binary": [False, True],
    }
    if kind is TfidfVectorizer:
        axes |= {name: [True, False] for name in ("use_idf", "smooth_idf", "sublinear_tf")}
        axes["norm"] = ["l2", "l1", None]
    inputs = corpus(rng, pick(rng, list, pd.Series, np.array))
    for _ in range(2):
        fixed = draw(
            rng, ngram_range=[(1, 1), (1, 2)], lowercase=[True, False], dtype=[kind().dtype, np.float32]
        )
        fixed |= pick(
            rng,
            {},
            {"stop_words": ["the"]},
            {"analyzer": "char_wb", "ngram_range": (2, 3)},
            {"tokenizer": str.split, "token_pattern": None},
        )
        assert serves_all(kind(**fixed), [draw(rng, **axes) for _ in range(6)], inputs)


def test_vectorizers_leave_errors_to_the_plain_fit(one_rng):
    variants = [
        {"min_df": 2},
        {"min_df": 51},
        {"min_df": 9, "max_df": 3},
        {"norm": "l3"},
        {"max_features": 0},
    ]
    assert served(TfidfVectorizer(), variants, corpus(one_rng)) == [0]


def test_vectorizers_count_once_for_all_calls(one_rng):
    inputs = corpus(one_rng)
    assert serves_all(TfidfVectorizer(), over("min_df", 2), inputs)
    assert serves_all(TfidfVectorizer(), over("max_df", 0.5), inputs)
    assert len(inputs.memo.kept) == 1


@pytest.mark.parametrize(
    "params",
    [
        {"vocabulary": ["the"]},
        {"input": "filename"},
        {"dtype": np.int64},
        {"analyzer": "char", "stop_words": ["the"]},
        {"analyzer": str.split},
    ],
)
def test_vectorizers_do_not_apply(one_rng, params):
    assert not share(
        TfidfVectorizer(**params), over("min_df", 1, 2), corpus(one_rng, sklearn_compatible=True)
    )
