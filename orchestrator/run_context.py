"""The path that a verb takes from its plans to their outcomes."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from orchestrator.diagnostics.failures import repeat_warnings
from orchestrator.evaluation.context import WarningCounts
from orchestrator.executors.options import Options
from orchestrator.executors.run import run
from orchestrator.results.storage import StorageError, Store, StoreReader
from orchestrator.scheduling.plan import Plan, SearchOutcome


class RunContext:
    """One call of a verb. It holds the folder, if there is one, and gives each warning once as it ends."""

    def __init__(
        self, kind: str, options: Options, opener: type[Store] = Store, started: float | None = None
    ) -> None:
        """A time budget counts from `started`, by `time.monotonic`."""
        self._started = started
        self._options, self._stack, self.warned = options, ExitStack(), WarningCounts()
        folder = options.storage
        self.store = None if folder is None else self._stack.enter_context(opener(folder, kind))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)
        repeat_warnings(self.warned)

    def attempt(self, plans: Sequence[Plan], fair: bool = False) -> list[SearchOutcome]:
        """Run the plans as one experiment. What ended any of them early is in its outcome."""
        outcomes = run(plans, self._options, self.store, fair, self._started)
        for outcome in outcomes:
            self.warned.update(outcome.warned)
        return outcomes

    def run(self, plans: Sequence[Plan], layout: Any = None) -> list[SearchOutcome]:
        """The same, but it raises what ended any of them, Ctrl-C before all else.

        `layout` is what `load` needs beside the records. A new folder gets it at once, in case the run is
        killed; an earlier one is replaced only when the folder has accepted the plans.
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
