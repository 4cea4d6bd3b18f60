"""`RunContext`: runs a call's plans, with its folder open and its warnings gathered."""

import time
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Self

from orchestrator.evaluation.context import WarningCounts, counting_warnings
from orchestrator.executors.options import Options
from orchestrator.executors.resume_check import check_stored_folds
from orchestrator.executors.run import run
from orchestrator.results.redaction import redact
from orchestrator.results.storage import StorageError, Store, StoreReader
from orchestrator.scheduling.plan import Plan, SearchOutcome
from orchestrator.wording import without_numbers


class RunContext:
    """The `with` block of one call. It locks the storage folder, and gives each warning once as it ends.

    `kind` is the kind of run that the folder holds. A time budget counts from `started`, by `time.monotonic`.
    """

    def __init__(
        self, kind: str, options: Options, store_type: type[Store] = Store, started: float | None = None
    ) -> None:
        self._options, self._started = options, started
        self._stack = ExitStack()
        self.warnings = WarningCounts()
        self._checked: set[str] = set()
        folder = options.storage
        self.store = None if folder is None else self._stack.enter_context(store_type(folder, kind))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)
        _warn_once_each(self.warnings)

    def counting_warnings(self) -> AbstractContextManager[None]:
        """Count the warnings of the caller's own work with those of the fits."""
        return counting_warnings(self.warnings)

    def check_resume(self, plans: Sequence[Plan]) -> None:
        """Refuse plans whose stored results the user's code does not give any more. This writes nothing.

        `attempt` does it too, so only a call that writes to the folder before then needs to.
        """
        if self.store:
            began = time.monotonic()
            stored = [
                plan for plan in plans if plan.name not in self._checked and self.store.holds(plan.name)
            ]
            self._checked.update(plan.name for plan in plans)
            self.warnings.update(check_stored_folds(stored, self._options, self.store))
            if self._started is not None:  # Repeating a call is not to use up its time budget.
                self._started += time.monotonic() - began

    def attempt(self, plans: Sequence[Plan], fair: bool = False) -> list[SearchOutcome]:
        """Run the plans together. An error that ended one of them is in its outcome, and is not raised.

        With `fair` they share the workers' time and one deadline, instead of running in turn.
        """
        self.check_resume(plans)
        outcomes = run(plans, self._options, self.store, fair, self._started)
        for outcome in outcomes:
            self.warnings.update(outcome.warned)
        return outcomes

    def run(self, plans: Sequence[Plan], layout: Any = None) -> list[SearchOutcome]:
        """Run the plans together, and raise what ended any of them, Ctrl-C before any other error.

        `layout` is the JSON that `load` needs beside the searches. A new folder gets it at once, in case the
        run is killed. An earlier one is replaced only when the folder has accepted the plans.
        """
        store = None if layout is None else self.store
        if store:
            try:
                StoreReader(store.folder).json("layout")
            except StorageError:
                store.save_json("layout", layout)
        outcomes = self.attempt(plans)
        if store:
            store.save_json("layout", layout)
        if errors := [outcome.error for outcome in outcomes if outcome.error is not None]:
            raise min(errors, key=lambda error: isinstance(error, Exception))
        return outcomes


def _warn_once_each(given: WarningCounts) -> None:
    """Warnings of one category that differ only in their numbers count as the same."""
    first_text: dict[tuple[type[Warning], str], str] = {}
    counts = WarningCounts()
    for (category, text), count in given.items():
        kind = category, without_numbers(text)
        first_text.setdefault(kind, text)
        counts[kind] += count
    for kind, count in counts.most_common():
        category, text = kind[0], redact(first_text[kind])
        # A category may have a constructor of its own, whose arguments only its author knows.
        warning = category.__new__(category)
        Warning.__init__(warning, text if count == 1 else f"{text.rstrip()} [{count} times]")
        warnings.warn(warning, stacklevel=4)
