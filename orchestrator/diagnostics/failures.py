"""Errors and warnings about failed fits. Each distinct cause is shown once, with a count."""

import warnings
from collections import Counter
from collections.abc import Iterable

import numpy as np
from sklearn.exceptions import FitFailedWarning

from orchestrator.results.redaction import redact
from orchestrator.results.result import Result
from orchestrator.results.summary import has_no_finite_score
from orchestrator.wording import without_numbers

_MOST_SHOWN = 10


def is_over(result: Result) -> bool:
    """Whether a search came to its own end."""
    return result.stop_reason not in ("unfinished", "interrupted", "error")


def warn_of_failures(result: Result) -> None:
    """Raise if nothing can win; otherwise warn, in the words that scikit-learn's searches use."""
    folds, about = result.folds, result.about
    failed = folds["status"].to_numpy(zero_copy_only=False) != "complete"
    errors = folds["error"].to_pylist()
    fit_errors = [errors[row] for row in np.flatnonzero(failed)]
    metric_errors = [error for error, lost in zip(errors, failed, strict=True) if error and not lost]
    if len(fit_errors) == len(errors) > 0:
        raise ValueError(
            f"\nAll the {len(errors)} fits failed.\nIt is very likely that your model is misconfigured.\n"
            "You can try to debug the error by setting error_score='raise'.\n\n"
            + _details(fit_errors, "fits")
        )
    if result.best_index is None and has_no_finite_score(result):
        raise ValueError(f"No candidate has a finite {about.metric_label} score: all are infinite or NaN.")
    if result.best_index is None:
        cause = next(filter(None, errors), None) or next(iter(about.warnings), "its scores were NaN.")
        raise ValueError(
            f"No candidate has a {about.metric_label} score on every fold. The first cause: {redact(cause)}"
        )
    if fit_errors:
        warnings.warn(
            f"\n{len(fit_errors)} fits failed out of a total of {len(errors)}.\n"
            "The score on these train-test partitions for these parameters will be set to "
            f"{about.error_score}.\nIf these failures are not expected, you can try to debug them by "
            f"setting error_score='raise'.\n\n{_details(fit_errors, 'fits')}",
            FitFailedWarning,
            stacklevel=3,
        )
    if metric_errors:
        warnings.warn(
            "Scoring failed. The score on this train-test partition for these parameters will be set to "
            f"{about.error_score}. {_details(metric_errors, 'folds')}",
            stacklevel=3,
        )


def warn_of_curve_failures(results: Iterable[Result]) -> None:
    """A curve can do without some of its points. Raise if it has none; otherwise warn once."""
    results = list(results)
    errors = [error for result in results for error in result.folds["error"].drop_null().to_pylist()]
    if all(result.best_index is None for result in results):
        cause = _details(errors, "folds") if errors else "The scores were NaN or infinite."
        raise ValueError(f"No point has a score on every fold. {cause}")
    if errors:
        warnings.warn(
            f"Some points have no score. {_details(errors, 'folds')}", FitFailedWarning, stacklevel=3
        )


def _details(errors: list[str], what: str) -> str:
    examples: dict[str, str] = {}
    counts = Counter[str]()
    for error in errors:
        cause, _, trace = error.partition("\n")
        examples.setdefault(kind := without_numbers(cause), trace or cause)
        counts[kind] += 1
    return "Below are more details about the failures:\n" + "\n".join(
        f"{'-' * 80}\n{count} {what} failed with the following error:\n{redact(examples[kind])}"
        for kind, count in counts.most_common(_MOST_SHOWN)
    )
