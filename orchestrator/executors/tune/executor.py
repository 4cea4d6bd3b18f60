"""The executor that runs a call as one Tune experiment, and watches the cluster meanwhile."""

import logging
import random
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from orchestrator.evaluation.context import FitContext
from orchestrator.executors.base import Executor, Listener, start_thread
from orchestrator.executors.options import Options
from orchestrator.executors.remote import BatchSerializer, CallerEnvironment
from orchestrator.executors.tune import connection
from orchestrator.executors.tune.connection import Connection
from orchestrator.scheduling.batching import Costs, Packing
from orchestrator.scheduling.plan import Plan

if TYPE_CHECKING:
    from orchestrator.executors.tune.trials import TrialTracker

#: How often the cluster's size is read.
_SNAPSHOT_SECONDS = 0.5
#: How long Tune's loop may stand still before the head is checked.
_STALL_SECONDS = 2.0
#: Requests beyond a cluster's room wait as pending trials, which is the demand that an autoscaler sees.
_MIN_SPARE_REQUESTS = 4
#: How many experiments in a row may end with an error before any of their workers is ready.
_MAX_FAILED_EXPERIMENTS = 5
#: How long `close` waits for Tune to end: normally, and after Ctrl-C or an error.
_CLOSE_SECONDS, _HURRIED_CLOSE_SECONDS = 30.0, 1.0
_POLL_SECONDS = 0.01

_log = logging.getLogger("orchestrator")


class Tune(Executor):
    """Imports Ray, connects and runs Tune on a background thread, so that other executors work meanwhile.

    `asked_for` says that the user chose Tune, as opposed to `auto` moving up to it.
    """

    name = "ray"
    costs = Costs(report=0.003, batch=0.012, restart=2.5)

    def __init__(
        self,
        listener: Listener,
        plans: Sequence[Plan],
        fit_context: FitContext,
        options: Options,
        asked_for: bool,
    ) -> None:
        self._listener, self._plans, self._fit_context = listener, plans, fit_context
        self._max_workers, self._asked_for = options.max_workers, asked_for
        self._backend = backend = options.ray
        self.packing = Packing.ONE_CANDIDATE if backend.callbacks else Packing.CANDIDATES
        self._needs_workers = bool(backend.gpus_per_trial or backend.memory_per_trial or backend.runtime_env)
        # Until the cluster is known, assume that its head may have no CPUs for a refit.
        self.runs_refits = self._needs_workers or bool(backend.address) or connection.user_has_ray()
        self.capacity = self._wanted_workers = 0
        self._caller = CallerEnvironment.capture()
        self._random_state = random.getstate()
        self._connection: Connection | None = None
        self._tracker: TrialTracker | None = None
        self._closing = self._had_room = self._cluster_lost = False
        self._last_snapshot = 0.0
        self._last_step = time.monotonic()
        self._head_check: threading.Thread | None = None
        self._thread = start_thread("tune", self._main, self._fail)

    def _fail(self, error: BaseException) -> None:
        self._closing = True
        self._listener.failed(self, error)

    def scale(self, workers: int) -> None:
        self._wanted_workers = workers
        if self._tracker is not None and not workers:  # Give the cluster back while the caller refits.
            self._tracker.closing = True
        is_checking = self._head_check is not None and self._head_check.is_alive()
        is_running = self._tracker is not None and not self._tracker.closing and not self._closing
        if is_running and not is_checking and time.monotonic() - self._last_step > _STALL_SECONDS:
            self._head_check = start_thread("check", self._check_head, self._fail)

    def _check_head(self) -> None:
        """Fail if the cluster has gone. Tune itself would wait for ever."""
        from orchestrator.executors.tune import cluster

        assert self._connection is not None
        last_step, local = self._last_step, self._connection.local
        alive = local.is_running() if local else cluster.is_reachable(self._connection.address)
        if not alive and last_step == self._last_step:
            self._cluster_lost = True
            self._fail(ConnectionError("The Ray cluster stopped answering during the search."))
        self._last_step = time.monotonic()

    def close(self, hurry: bool) -> None:
        self._closing = True
        if self._tracker is not None and not self._cluster_lost:
            self._thread.join(_HURRIED_CLOSE_SECONDS if hurry else _CLOSE_SECONDS)
            random.setstate(self._random_state)  # Tune draws from it at every turn of its loop.
        if self._connection is not None and self._cluster_lost:
            connection.close(self._connection)

    def _main(self) -> None:
        with connection.connected(self._backend) as self._connection:
            import ray

            from orchestrator.executors.tune.cluster import AutoscalerMonitor
            from orchestrator.executors.tune.experiment import run_experiment
            from orchestrator.executors.tune.trials import TrialTracker
            from orchestrator.executors.tune.worker_setup import WorkerSetup

            self._own_ray = self._connection.local is not None
            serializer = BatchSerializer([plan.job for plan in self._plans], self._fit_context, ray.put)
            self._setup = WorkerSetup(
                self._backend, self._plans, self._caller, self._own_ray, self._asked_for
            )
            self._autoscaler = AutoscalerMonitor(self._connection.address)
            failures = 0
            try:
                self._read_cluster()
                while not self._closing:
                    if not self._wanted_workers:  # Only the caller has work left.
                        time.sleep(_POLL_SECONDS)
                        continue
                    self._tracker = tracker = TrialTracker(self, self._listener, serializer, self._setup)
                    try:
                        run_experiment(tracker, self._backend, self._connection.folder, self._on_step)
                    except Exception as error:
                        failures = 1 if tracker.had_worker else failures + 1
                        if failures >= _MAX_FAILED_EXPERIMENTS or self._cluster_lost:
                            raise
                        tracker.on_experiment_error(str(error.__cause__ or error))
            finally:
                serializer.clear()

    def _on_step(self) -> None:
        """Runs at every turn of Tune's loop."""
        assert self._tracker is not None
        self._tracker.clock.tick()
        self._last_step = time.monotonic()
        if self._last_step - self._last_snapshot > _SNAPSHOT_SECONDS and not self._closing:
            self._read_cluster()
        spare = 0 if self._own_ray else max(self.capacity, _MIN_SPARE_REQUESTS)
        wanted = min(self._wanted_workers, self.capacity + spare)
        self._tracker.wanted_workers = min(wanted, self._max_workers or wanted)
        if self._closing:
            self._tracker.closing = True

    def _read_cluster(self) -> None:
        """Update `capacity`, and fail if no node can ever run a trial."""
        from orchestrator.executors.tune import cluster

        snapshot = cluster.ClusterSnapshot(self._backend.resources)
        is_first = not self._last_snapshot
        self.runs_refits = self._needs_workers or not snapshot.has_cpus(self._setup.driver_node_id)
        self._had_room = self._had_room or bool(snapshot.capacity)
        if not self._had_room and (self._own_ray or not self._autoscaler.may_add_node(snapshot)):
            self._fail(snapshot.no_room_error())
        elif not snapshot.capacity and (is_first or self.capacity):
            resources = cluster.format_resources(self._backend.resources)
            _log.warning("Waiting for a node with %s to join.", resources)
        self.capacity, self.waiting_for_node = snapshot.capacity, not self._had_room
        self._last_snapshot = time.monotonic()
