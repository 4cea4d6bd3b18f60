"""A worker's report on its way from one process to another."""

from collections.abc import Callable
from dataclasses import replace
from traceback import format_exception
from typing import Any

from orchestrator.evaluation.worker import Report
from orchestrator.results import pickles


def pack_report(report: Report, dumps: Callable[[Any], bytes]) -> bytes:
    """Not every exception or fitted model survives pickling, and the records must arrive regardless."""
    if report.error is not None:
        trace = "".join(format_exception(report.error))
        try:
            report.error = pickles.loads(dumps(report.error))
        except Exception:
            report.error = RuntimeError(f"{type(report.error).__name__}: {report.error}")
        report.error.add_note(f"On the worker:\n{trace}")
    try:
        return dumps(report)
    except Exception as error:
        cause = TypeError(f"The fitted model cannot be pickled, so it cannot leave its worker: {error}")
        return dumps(replace(report, fitted=None, error=cause))


def unpack_report(packed: bytes) -> Report:
    try:
        report: Report = pickles.loads(packed)
    except Exception as error:
        return Report(error=error, done=True)
    return report
