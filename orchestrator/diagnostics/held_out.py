"""From one fitted model per split to an `Assessment`."""

from collections.abc import Iterator, Mapping, Sequence
from math import nan
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils import get_tags

from orchestrator.defaults.metrics import imbalance
from orchestrator.diagnostics.assessment import Assessment
from orchestrator.diagnostics.measures import Answers, Measure, measures_of, score_all
from orchestrator.evaluation.cache import safe_copy
from orchestrator.evaluation.folds import FoldRows, slice_features
from orchestrator.evaluation.pooling import widen
from orchestrator.evaluation.sklearn_private import response_methods, take_rows
from orchestrator.inputs.scorers import positive_label
from orchestrator.inputs.setup import CVSetup
from orchestrator.results.parameters import label
from orchestrator.results.records import Rows, Split


def assess(
    setup: CVSetup, splits: Sequence[Split], models: Sequence[Any], extra: Any = None, train: bool = True
) -> Assessment:
    """Each model was fitted on its split's training rows, and with `train` is scored on those too.

    `extra` is a `scoring` of further metrics.
    """
    X, classes = setup.data.X, _classes(setup, models)
    measures = measures_of(setup, extra, classes)
    methods = _methods(models, classes, measures)
    tested, rows = [], []
    for fold, (split, model) in enumerate(zip(splits, models, strict=True)):
        row: dict[str, float] = {"fold": fold, "n_train": split.n_train, "n_test": len(split.test)}
        parts = ("test", "train") if train else ("test",)
        for part, answers in zip(parts, _ask(setup, split, model, methods, classes), strict=False):
            row |= {f"{part}_{name}": s for name, s in score_all(measures, answers, X, model).items()}
            tested += [answers._replace(model=None, X=None)] if part == "test" else []
        rows.append(row)
    return _summarise(setup, measures, tested, rows, models[0], classes)


def assess_apart(setup: CVSetup, model: Any) -> Assessment:
    """A model that was fitted on other data, on all the rows of this setup."""
    X, classes = setup.data.X, _classes(setup, [model])
    measures = measures_of(setup, None, classes)
    answers = _answer(setup, model, X, np.arange(setup.n_rows), _methods([model], classes, measures), classes)
    scores = {f"test_{name}": score for name, score in score_all(measures, answers, X, model).items()}
    return _summarise(
        setup, measures, [answers], [{"fold": 0, "n_test": setup.n_rows, **scores}], model, classes
    )


def _summarise(
    setup: CVSetup,
    measures: Mapping[str, Measure],
    tested: Sequence[Answers],
    rows: Sequence[Mapping[str, float]],
    like: Any,
    classes: Any,
) -> Assessment:
    pooled = _pool(tested, setup.data.y)
    if len(rows) == 1:  # One model answered for all, so metrics that need the model have a value too.
        scores = {name.removeprefix("test_"): s for name, s in rows[0].items() if name.startswith("test_")}
    else:
        scores = score_all(measures, pooled, setup.data.X, like)
    if is_regressor(setup.estimator) and "r2" in scores:
        scores["q2"] = scores["r2"] if measures["r2"].wanted else scores.pop("r2")
    folds = np.repeat(np.arange(len(tested)), [len(fold.rows) for fold in tested])
    names = dict.fromkeys(name for row in rows for name in row)
    first = next((name[5:] for name in names if name.startswith("test_")), setup.metric_label)
    names.setdefault(f"test_{first}")
    return Assessment(
        predictions=_table(setup, pooled, folds).sort_by([("row", "ascending"), ("fold", "ascending")]),
        metrics=scores,
        folds=pa.table({name: [row.get(name, nan) for row in rows] for name in names}),
        metric=setup.metric_label if f"test_{setup.metric_label}" in names else first,
        classes=[] if classes is None else classes.tolist(),
        positive=_positive(setup, classes),
        weighted=setup.weights is not None,
    )


def _classes(setup: CVSetup, models: Sequence[Any]) -> Any:
    """Every class of a classifier of one target, whether or not each fold saw it; otherwise None."""
    if not setup.classifier or sparse.issparse(setup.data.y) or _flat(setup.data.y).ndim != 1:
        return None
    return np.unique(np.concatenate([np.unique(_flat(setup.data.y)), *(model.classes_ for model in models)]))


def _positive(setup: CVSetup, classes: Any) -> Any:
    """Of two classes, the one that the deciding metric is about; or else a rare one; or else the second."""
    if classes is None or len(labels := classes.tolist()) != 2:
        return None
    if (named := positive_label(setup.deciding_scorer)) in labels:
        return labels[labels.index(named)]
    skewed = imbalance(_flat(setup.data.y))
    return skewed.rare if skewed else labels[1]


def _methods(models: Sequence[Any], classes: Any, measures: Mapping[str, Measure]) -> list[str]:
    """What every fold's model can say. Decision values have no column for a class that a fold lacked."""
    methods = ["predict"] if classes is None else ["predict", "predict_proba"]
    methods = [name for name in methods if all(hasattr(model, name) for model in models)]
    asked = any(m.wanted and "decision_function" in response_methods(m.scorer) for m in measures.values())
    worthwhile = classes is not None and (asked or "predict_proba" not in methods)
    if worthwhile and all(
        hasattr(m, "decision_function") and len(m.classes_) == len(classes) for m in models
    ):
        methods.append("decision_function")
    return methods


def _ask(setup: CVSetup, split: Split, model: Any, methods: Sequence[str], classes: Any) -> Iterator[Answers]:
    """The model's answers for its test rows, then for its training rows."""
    train = split.train
    pairwise = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.pairwise
    view = slice_features(setup.data.X, FoldRows(train, (split.test, train), None), pairwise, None)
    for rows, X in zip((split.test, train), view.queries, strict=True):
        yield _answer(setup, model, X, rows, methods, classes)


def _answer(setup: CVSetup, model: Any, X: Any, rows: Rows, methods: Sequence[str], classes: Any) -> Answers:
    responses, y = {name: _dense(getattr(model, name)(safe_copy(X))) for name in methods}, setup.data.y
    if "predict_proba" in responses:
        responses["predict_proba"] = widen(responses["predict_proba"], model.classes_, classes)
    known = model.classes_ if classes is None and setup.classifier else classes
    return Answers(responses, known, None if y is None else take_rows(y, rows), rows, model, X)


def _pool(folds: Sequence[Answers], y: Any) -> Answers:
    rows = np.concatenate([fold.rows for fold in folds])
    responses = {name: np.concatenate([f.responses[name] for f in folds]) for name in folds[0].responses}
    return Answers(responses, folds[0].classes, None if y is None else take_rows(y, rows), rows)


def _table(setup: CVSetup, pooled: Answers, folds: Rows) -> pa.Table:
    columns: dict[str, Any] = {"row": pooled.rows}
    if (indexed := next((d for d in (setup.data.X, setup.data.y) if hasattr(d, "iloc")), None)) is not None:
        columns["index"] = _column(indexed.index[pooled.rows])
    columns["fold"] = folds
    for name, values in {"observed": pooled.y, "predicted": pooled.responses.get("predict")}.items():
        if values is not None:
            columns[name] = _column(_flat(values))
    for method, prefix in {"predict_proba": "probability", "decision_function": "decision"}.items():
        if method in pooled.responses:
            matrix = pooled.responses[method].reshape(len(folds), -1)
            names = pooled.classes[1:] if matrix.shape[1] == 1 else pooled.classes
            if len(names) == matrix.shape[1]:
                columns |= {f"{prefix}_{label(name)}": matrix[:, i] for i, name in enumerate(names)}
            break
    return pa.table(columns)


def _column(values: Any) -> pa.Array:
    """Several targets make a column of lists, and labels of mixed types one of text."""
    try:
        return pa.array(values.tolist() if values.ndim > 1 else values)
    except (pa.ArrowException, TypeError):
        return pa.array([label(value) for value in values])


def _dense(values: Any) -> np.ndarray:
    return np.asarray(values.toarray() if sparse.issparse(values) else values)


def _flat(values: Any) -> np.ndarray:
    array = _dense(values)
    return array[:, 0] if array.shape[1:] == (1,) else array
