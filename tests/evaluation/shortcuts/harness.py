"""Runs a shortcut beside the plain fit, and makes the data to run them on."""

import warnings

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.shortcuts import shortcut_for
from orchestrator.evaluation.shortcuts.base import FoldInputs

METHODS = ("predict", "predict_proba", "decision_function")


def pick(rng, *options):
    return options[rng.integers(len(options))]


def draw(rng, **options):
    """One value for each parameter."""
    return {name: pick(rng, *values) for name, values in options.items()}


def features(rng, rows, columns, form):
    X = rng.normal(size=(rows, columns))
    if form in ("whole", "integer"):
        X = rng.integers(0, 3, size=X.shape).astype(float if form == "whole" else int)
    elif form == "tenths":
        X = rng.integers(0, 4, size=X.shape) / 10
    elif form == "duplicates":
        X = X[rng.integers(rows // 3, size=rows)]
    elif form == "nan":
        X[rng.random(X.shape) < 0.05] = np.nan
    elif form == "float32":
        X = X.astype(np.float32)
    return X


def targets(rng, X, kind):
    signal = np.nan_to_num(X) @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X))
    ranks = signal.argsort().argsort()
    return {
        "binary": ranks * 2 // len(X),
        "multiclass": ranks * 4 // len(X) * 3 - 1,
        "from zero": ranks * 3 // len(X),
        "strings": np.array(["low", "mid", "high"], dtype=object)[ranks * 3 // len(X)],
        "real": signal * 1000,
        "real32": signal.astype(np.float32),
        "column": signal[:, None],
        "outputs": np.column_stack([signal, rng.normal(size=len(X))]),
    }[kind]


def in_container(X, form):
    if form in ("frame", "categories"):
        frame = pd.DataFrame(X).add_prefix("x")
        if form == "categories":
            frame["x0"] = pd.Categorical(np.where(X[:, 0] > 0, "a", "b"), categories=["a", "b"])
        return frame
    if form == "strided":
        return np.repeat(X, 2, axis=1)[:, ::2]
    return {"sparse": sparse.csr_array, "fortran": np.asfortranarray}.get(form, np.asarray)(X)


def fold(rng, kind, form="dense", rows=80, columns=6, weights=False, test=30, **options):
    """Random inputs, on which both the test rows and the training rows are scored."""
    X = features(rng, rows + test, columns, form)
    y = targets(rng, X, kind)[:rows]
    train = in_container(X[:rows], form)
    if form == "frame" and y.ndim == 1:
        y = pd.Series(y, index=rng.permutation(rows))
    fit_params = {"sample_weight": rng.uniform(0.5, 2, rows)} if weights else {}
    return inputs_of(train, y, [in_container(X[rows:], form), train], **{"fit_params": fit_params, **options})


def inputs_of(X, y, X_scored, **options):
    kept = {}

    def memo(key, build):
        if key not in kept:
            kept[key] = build()
        return kept[key]

    memo.kept = kept
    defaults = {"fit_params": {}, "methods": frozenset({"predict"}), "memo": memo, "max_bytes": 2**29}
    return FoldInputs(X=X, y=y, X_scored=X_scored, **{**defaults, **options})


def all_methods(model):
    return frozenset(name for name in METHODS if hasattr(model, name))


def over(parameter, *values):
    """A variant for each value."""
    return [{parameter: value} for value in values]


def share(model, variants, inputs):
    """The shortcut's outputs by variant, having checked that it left its inputs alone."""
    shortcut = shortcut_for(model)
    assert shortcut, (
        f"No listed shortcut has 'package.{type(model).__name__}' in `classes`, for a proven version."
    )
    variants = [{axis: getattr(model, axis) for axis in shortcut.axes} | each for each in variants]
    data = (inputs.X, inputs.y, inputs.X_scored, inputs.fit_params)
    before = fingerprint(data)
    outputs = list(shortcut.share(clone(model), variants, inputs))
    assert fingerprint(data) == before
    assert len(dict(outputs)) == len(outputs)
    return dict(outputs)


def fingerprint(data):
    X, y, X_scored, fit_params = data
    parts = [(m.data, m.indices, m.indptr) if sparse.issparse(m) else m for m in (X, y, *X_scored)]
    return joblib.hash([parts, fit_params])


def served(model, variants, inputs):
    """The indices of the variants that get an output, having checked each against its plain fit exactly."""
    with warnings.catch_warnings(record=True) as shared:
        warnings.simplefilter("always")
        outputs = share(model, variants, inputs)
    with warnings.catch_warnings(record=True) as plain:
        warnings.simplefilter("always")
        for i, output in outputs.items():
            compare(clone(model).set_params(**variants[i]), output, inputs)
    assert {str(each.message) for each in plain} <= {str(each.message) for each in shared}
    return sorted(outputs)


def serves_all(model, variants, inputs):
    return served(model, variants, inputs) == list(range(len(variants)))


def compare(model, output, inputs):
    if shortcut_for(model).transforms:
        assert_same(output.train, model.fit_transform(safe_copy(inputs.X), inputs.y), model)
        for ours, X in zip(output.scored, inputs.X_scored, strict=True):
            assert_same(ours, model.transform(safe_copy(X)), model)
        return
    model.fit(safe_copy(inputs.X), inputs.y, **inputs.fit_params)
    np.testing.assert_array_equal(output.classes, getattr(model, "classes_", None))
    for name in inputs.methods:
        for ours, X in zip(output.responses[name], inputs.X_scored, strict=True):
            assert_same(ours, getattr(model, name)(safe_copy(X)), model)


def assert_same(ours, theirs, model):
    assert type(ours) is type(theirs)
    if sparse.issparse(theirs):
        assert ours.shape == theirs.shape
        for part in ("data", "indices", "indptr"):
            assert_same(getattr(ours, part), getattr(theirs, part), model)
    elif isinstance(theirs, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True, err_msg=repr(model))
        if shortcut_for(model).transforms:  # The next step rounds by the layout.
            assert ours.flags.f_contiguous == safe_copy(theirs).flags.f_contiguous
