"""The backends on which shared tests run. A new executor joins them by being registered."""

from typing import get_args

from orchestrator.executors.options import ExecutorName

BACKENDS = list(get_args(ExecutorName))
WORKER_BACKENDS = [name for name in BACKENDS if name != "inline"]
