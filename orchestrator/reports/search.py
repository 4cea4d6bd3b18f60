"""`findings` and `report`: everything worth knowing about a fitted model, from one experiment."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.base_search import SearchEstimator
from orchestrator.comparison import Comparison, compared, comparing, hold_out
from orchestrator.curves.learning import SHARES, LearningCurve, learning_plans
from orchestrator.curves.scores import landmarks, matrix
from orchestrator.curves.validation import POINTS, ValidationCurves, lines_of
from orchestrator.diagnostics.failures import tell_curve_failures
from orchestrator.diagnostics.findings import Evidence, Finding, find
from orchestrator.diagnostics.nested import Nested
from orchestrator.evaluation.steps import Step, build
from orchestrator.results.result import Result
from orchestrator.results.summary import describe
from orchestrator.run_context import RunContext
from orchestrator.subject import PLACE, Subject

_TITLE = "Tuning report"
#: The two sizes of a whole learning curve that the finding on more data compares.
_JUDGED = SHARES[2], SHARES[-1]
#: By whether the hold-out is weighted, where the search is the opposite.
_UNLIKE = {
    False: "These scores are unweighted and the cross-validated ones are weighted, so they do not compare. "
    "test=(X_test, y_test, weights) gives ones that do.",
    True: "These scores are weighted and the cross-validated ones are not, so they do not compare. "
    "test=(X_test, y_test) gives ones that do.",
}


class _Study(NamedTuple):
    evidence: Evidence
    learning: LearningCurve
    comparison: Comparison | None
    curves: ValidationCurves | None


def findings(model: Any, X: Any = None, y: Any = None, **settings: Any) -> list[Finding]:
    """What is wrong with an estimator or a fitted search, the gravest first.

    Without the training data, only what a search's own record shows is found. `settings` are those of
    `learning_curve`.
    """
    if X is None:
        return find(_recorded(_result_of(model)))
    return find(_study(Subject(model, X, y, settings), pictures=False).evidence)


def report(
    search: Any,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    test: Any = None,
    **settings: Any,
) -> Path:
    """Write one HTML file about a fitted search, a loaded `Result` or a nested CV, and return its path.

    With the training data it also has curves, predictions and more findings; with `test`, the hold-out
    score. The other arguments are those of `before_after`.
    """
    from orchestrator.plots import report as page

    nested, search = (search, search.search) if isinstance(search, Nested) else (None, search)
    result, held = _result_of(search), hold_out(search, test)
    with_data = [
        name for name, value in {"y": y, **settings}.items() if value is not None and name not in PLACE
    ]
    if X is None and with_data:
        raise ValueError(f"{with_data} can only be given together with X.")
    if X is not None and search is result:
        raise ValueError("A stored result holds no estimator to fit on X. Call report on the search itself.")
    evidence, facts = _recorded(result), dict[str, str]()
    sections: dict[str, list[Any]] = {}
    if X is not None:
        study = _study(Subject(search, X, y, settings, PLACE), pictures=True)
        evidence, sections = study.evidence, _sections(study)
        if study.comparison:
            facts["Untuned"] = f"{study.comparison.untuned_score:.5g}".replace("nan", "failed")
    if nested:
        facts["Nested"] = f"{nested.score:.5g}"
        sections["Nested cross-validation"] = _outer_folds(nested)
    if held:
        alike = held.weighted == search._weighted
        facts["On held-out rows" + ("" if alike else f", {held.weighting}")] = f"{held.score:.5g}"
        sections["Held-out rows"] = [*([] if alike else [_UNLIKE[held.weighted]]), *held.blocks()]
    blocks = page.search_sections(
        result,
        facts=facts,
        findings=[page.Finding(*finding[1:]) for finding in find(evidence)],
        extra=[page.Section(*section) for section in sections.items()],
    )
    return page.write_report(path, _TITLE, blocks, subtitle=result.about.estimator)


def _result_of(search: Any) -> Result:
    result = getattr(search, "result_", search)
    if not isinstance(result, Result):
        fix = " Call fit first." if isinstance(search, SearchEstimator) else ""
        raise TypeError(f"Expected a fitted search or its Result; got {type(search).__name__}.{fix}")
    return result


def _recorded(result: Result) -> Evidence:
    return Evidence(result.about.metric_label, result.about.direction, result=result)


def _study(setup: Subject, pictures: bool) -> _Study:
    with RunContext("study", setup.options) as context:
        splits = setup.folds(context.store)
        sizes, plans = learning_plans(setup, splits, SHARES if pictures else _JUDGED)
        if pictures:
            lines, candidates = lines_of(setup, None, splits, POINTS)
            plans += [*comparing(setup, splits), setup.listed("curves", candidates, splits)]
        else:
            plans.append(setup.listed("both", [{}, setup.best] if setup.best else [{}], splits))
        outcomes = context.run(plans)
        results = [outcome.result for outcome in outcomes]
        if (both := results[len(sizes)]).best_index is None:
            tell_curve_failures([both])
        comparison = compared(setup, splits, outcomes[len(sizes) : -1], context) if pictures else None
    marks = landmarks(setup)
    learning = LearningCurve(sizes, results[: len(sizes)], marks)
    test, train = (matrix(both, part, len(both.params)) for part in ("test", "train"))
    evidence = Evidence(
        *(setup.metric_label, setup.direction, train[-1], test[-1], test[0] if setup.best else None),
        landmarks=marks,
        curve=(sizes, learning.scores()),
        result=None if setup.source is None else setup.source.result_,
        model=build(Step("", setup.estimator, setup.best), None),
        X=setup.data.X,
        y=setup.data.y,
        splits=splits,
    )
    return _Study(evidence, learning, comparison, ValidationCurves(lines, results[-1]) if pictures else None)


def _sections(study: _Study) -> dict[str, list[Any]]:
    from orchestrator.plots import feature_scales

    evidence, learning, comparison, curves = study
    assert comparison is not None
    assert curves is not None
    caution = "These rows also chose the winner, so they flatter it; nested_cv gives a fair figure."
    return {
        "Before and after": [comparison.plot()],
        "Curves": [curves.plot(), *curves.verdict.splitlines(), learning.plot()],
        "Out-of-fold predictions": [caution, *comparison.out_of_fold.blocks()],
        "The data": [] if evidence.table is None else [feature_scales(evidence.table)],
    }


def _outer_folds(nested: Nested) -> list[Any]:
    from orchestrator.plots.report import Table

    folds = {
        "outer fold": range(len(nested.splits)),
        nested.assessment.metric: nested.scores,
        "its search's own score": nested.folds["inner_score"].to_pylist(),
        "chosen": list(map(describe, nested.best_params)),
    }
    return [
        "The search was repeated in each outer fold, and its winner tested on rows that it never saw.",
        Table(folds),
        "Over all of those predictions together:",
        *nested.assessment.blocks(),
    ]
