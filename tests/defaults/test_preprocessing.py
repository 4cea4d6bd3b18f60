import numpy as np
import pandas as pd
import pytest

from orchestrator.defaults.preprocessing import describe_preprocessing, needs_preprocessing, preprocessor

X = pd.DataFrame(
    {
        "size": [np.nan, *range(79)],
        "colour": ["red", "blue"] * 40,
        "shop": [f"s{number % 40}" for number in range(80)],
    }
)
Y = np.arange(80) % 2


@pytest.mark.parametrize(
    ("table", "expected"), [(X[["size"]][1:], False), (X[["size"]], True), (X[["colour"]], True)]
)
def test_only_text_or_missing_values_need_preprocessing(table, expected):
    assert needs_preprocessing(table) == expected


def test_new_rows_with_unseen_or_missing_values_become_numbers():
    fitted = preprocessor(X, 2, seed=0).fit(X[1:], Y[1:])
    assert np.isfinite(fitted.transform(X[:2].assign(size=np.nan, colour="new", shop="new"))).all()


def test_a_seed_makes_the_target_encoding_repeat():
    first, second = (preprocessor(X, None, seed=3).fit_transform(X, np.arange(80.0)) for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_the_description_names_each_treatment():
    assert describe_preprocessing(preprocessor(X, 2, seed=0), X) == (
        "Preprocessing, fitted inside each fold, scales 1 numeric column; fills 1 missing number with "
        "medians; one-hot encodes 'colour'; target encodes 'shop'."
    )


def test_with_many_classes_nothing_is_target_encoded():
    assert "one-hot encodes 'colour', 'shop'" in describe_preprocessing(preprocessor(X, 21, seed=0), X)
