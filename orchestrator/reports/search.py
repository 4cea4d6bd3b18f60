"""`findings` and `report`: what is worth knowing about a fitted model. All their fits run together."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.comparison import Comparison, assess_hold_out, comparison_of, comparison_plans
from orchestrator.config import ConfiguredSearch
from orchestrator.curves.learning import SHARES, LearningCurve, learning_plans
from orchestrator.curves.scores import chance_and_perfect, score_matrix
from orchestrator.curves.validation import POINTS, ValidationCurves, curve_layout
from orchestrator.diagnostics.evidence import Evidence
from orchestrator.diagnostics.failures import warn_of_curve_failures
from orchestrator.diagnostics.findings import find
from orchestrator.diagnostics.nested import Nested
from orchestrator.evaluation.steps import Step, build
from orchestrator.inputs.plans import listed_plan
from orchestrator.inputs.setup import RUN_SETTINGS, ModelSetup
from orchestrator.protocols import ArrayLike, Estimator
from orchestrator.reports.winner import evidence_of
from orchestrator.results.diagnosis import Diagnosis
from orchestrator.results.files import local_path
from orchestrator.results.result import Result
from orchestrator.results.summary import describe
from orchestrator.run_context import RunContext

_TITLE = "Tuning report"
#: The two sizes of a whole learning curve that the finding on more data compares.
_SIZES_FOR_FINDINGS = SHARES[2], SHARES[-1]
#: By whether the hold-out is weighted, where the search is the opposite.
_OTHER_WEIGHTING = {
    False: "These scores are unweighted and the cross-validated ones are weighted, so they do not compare. "
    "test=(X_test, y_test, weights) gives ones that do.",
    True: "These scores are weighted and the cross-validated ones are not, so they do not compare. "
    "test=(X_test, y_test) gives ones that do.",
}


class _Analysis(NamedTuple):
    """What further fits on the training data show. Findings alone need no comparison and no curves."""

    evidence: Evidence
    learning: LearningCurve
    comparison: Comparison | None
    curves: ValidationCurves | None


def findings(
    model: Estimator, X: ArrayLike | None = None, y: ArrayLike | None = None, **settings: Any
) -> list[Diagnosis]:
    """What is wrong with an estimator or a fitted search, the gravest first.

    Without the training data, only what a search's own record shows is found. `settings` are those of
    `learning_curve`.
    """
    if X is None:
        return _findings_without_data(_result_of(model))
    return find(_analyse(ModelSetup(model, X, y, settings), for_report=False).evidence)


def report(
    search: Any,
    path: str | os.PathLike[str],
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    test: Any = None,
    **settings: Any,
) -> Path:
    """Write one HTML file about a fitted search, a loaded `Result` or a nested CV, and return its path.

    With the training data it also has curves, predictions and more findings; with `test`, the hold-out
    score. The other arguments are those of `before_after`.
    """
    from orchestrator.plots import report as page

    path = local_path(path, "A report's path")
    nested = search if isinstance(search, Nested) else None
    search = nested.search if nested else search
    result = _result_of(search)
    held_out = assess_hold_out(search, test)
    with_data = [
        name for name, value in {"y": y, **settings}.items() if value is not None and name not in RUN_SETTINGS
    ]
    if X is None and with_data:
        raise ValueError(f"{with_data} can only be given together with X.")
    if X is not None and search is result:
        raise ValueError("A stored result holds no estimator to fit on X. Call report on the search itself.")
    found, facts = _findings_without_data(result), dict[str, str]()
    sections: dict[str, list[Any]] = {}
    if X is not None:
        analysis = _analyse(ModelSetup(search, X, y, settings, RUN_SETTINGS), for_report=True)
        found, sections = find(analysis.evidence), _sections(analysis)
        if analysis.comparison:
            facts["Untuned"] = f"{analysis.comparison.untuned_score:.5g}".replace("nan", "failed")
    if nested:
        facts["Nested"] = f"{nested.score:.5g}"
        sections["Nested cross-validation"] = _outer_folds(nested)
    if held_out:
        alike = held_out.weighted == search.training_data().weighted
        facts["On held-out rows" + ("" if alike else f", {held_out.weighting}")] = f"{held_out.score:.5g}"
        sections["Held-out rows"] = [
            *([] if alike else [_OTHER_WEIGHTING[held_out.weighted]]),
            *held_out.blocks(),
        ]
    blocks = page.search_sections(
        result,
        facts=facts,
        findings=[page.Finding(*finding[1:]) for finding in found],
        extra=[page.Section(*section) for section in sections.items()],
    )
    return page.write_report(path, _TITLE, blocks, subtitle=result.about.estimator)


def _result_of(search: Any) -> Result:
    result = getattr(search, "result_", search)
    if not isinstance(result, Result):
        fix = " Call fit first." if isinstance(search, ConfiguredSearch) else ""
        raise TypeError(f"Expected a fitted search or its Result; got {type(search).__name__}.{fix}")
    return result


def _findings_without_data(result: Result) -> list[Diagnosis]:
    return [
        *result.findings,
        *find(Evidence(result.about.metric_label, result.about.direction, result=result)),
    ]


def _analyse(setup: ModelSetup, for_report: bool) -> _Analysis:
    with RunContext("study", setup.config.options()) as context:
        splits = setup.folds(context.store)
        sizes, plans = learning_plans(setup, splits, SHARES if for_report else _SIZES_FOR_FINDINGS)
        if for_report:
            varied = setup.search is not None and setup.search.result_.about.axes
            lines, candidates = curve_layout(setup, None, splits, POINTS) if varied else ([], [{}])
            plans += [*comparison_plans(setup, splits), listed_plan(setup, "curves", candidates, splits)]
        else:
            plans.append(
                listed_plan(setup, "both", [{}, setup.best_params] if setup.best_params else [{}], splits)
            )
        outcomes = context.run(plans)
        results = [outcome.result for outcome in outcomes]
        if (both := results[len(sizes)]).best_index is None:
            warn_of_curve_failures([both])
        comparison = comparison_of(setup, splits, outcomes[len(sizes) : -1], context) if for_report else None
    reference_scores = chance_and_perfect(setup)
    learning = LearningCurve(sizes, results[: len(sizes)], reference_scores)
    test, train = (score_matrix(both, part, len(both.params)) for part in ("test", "train"))
    # Out-of-fold labels are at the default cut-off, and so say nothing of a model that has its own.
    tuned_cut_off = setup.search is not None and setup.search.to_config().tune_threshold
    evidence = replace(
        evidence_of(setup, splits, test[-1]),
        train=train[-1],
        held_out=comparison.out_of_fold if comparison and not tuned_cut_off else None,
        untuned=test[0] if setup.best_params else None,
        reference_scores=reference_scores,
        curve=(sizes, learning.scores()),
        result=None if setup.search is None else setup.search.result_,
        model=build(Step("", setup.estimator, setup.best_params), None),
    )
    learning = replace(learning, order_effect=evidence.order_effect)
    return _Analysis(
        evidence, learning, comparison, ValidationCurves(lines, results[-1]) if for_report else None
    )


def _sections(analysis: _Analysis) -> dict[str, list[Any]]:
    from orchestrator.plots import feature_scales

    evidence, learning, comparison, curves = analysis
    assert comparison is not None
    assert curves is not None
    caution = "These rows also chose the winner, so they flatter it; nested_cv gives a fair figure."
    if evidence.held_out is None:
        caution += " The labels are those at the default cut-off, and not at the final model's tuned one."
    return {
        "Before and after": [comparison.plot()],
        "Curves": [*([curves.plot()] if curves.lines else []), *curves.verdict.splitlines(), learning.plot()],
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
        *nested.notes,
        "The search was repeated in each outer fold, and its winner tested on rows that it never saw.",
        Table(folds),
        "Over all of those predictions together:",
        *nested.assessment.blocks(),
    ]
