"""Runs a call's Tune experiment on a thread of its own, and watches over the cluster."""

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
from orchestrator.scheduling.plan import Plan
from orchestrator.scheduling.request import Costs, Packing

if TYPE_CHECKING:
    from orchestrator.executors.tune.trials import TrialTracker

#: How often the cluster's size is read, and how long Tune may stand still before the head is checked.
_SURVEY_SECONDS, _SILENCE = 0.5, 2.0
#: Requests beyond a cluster's room wait as pending trials, which is the demand that an autoscaler sees.
_SPARE_REQUESTS = 4
#: How many experiments in a row may end with an error before any of their workers is ready.
_RESTARTS = 5
#: How long a call waits for Tune to end: after Ctrl-C or an error, and otherwise.
_HASTY_PARTING, _PARTING = 1.0, 30.0
_POLL = 0.01

_log = logging.getLogger("orchestrator")


class Tune(Executor):
    """Ray is imported and started on that thread too, so that the work goes on meanwhile."""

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
        self._backend, self._most, self._asked_for = options.ray, options.most_workers, asked_for
        self.packing = Packing.ONE_CANDIDATE if self._backend.callbacks else Packing.CANDIDATES
        backend = self._backend
        self._needs_workers = bool(backend.gpus_per_trial or backend.memory_per_trial or backend.runtime_env)
        # Until the cluster is known, it may be one whose head is not to fit anything.
        self.runs_refits = self._needs_workers or bool(backend.address) or connection.users_ray_is_at_hand()
        self.room = self._wanted = 0
        self._place, self._random_state = CallerEnvironment.here(), random.getstate()
        self._connection: Connection | None = None
        self._trials: TrialTracker | None = None
        self._closing = self._had_room = self._lost = False
        self._surveyed, self._stepped = 0.0, time.monotonic()
        self._asking: threading.Thread | None = None
        self._thread = start_thread("tune", self._main, self._fail)

    def _fail(self, error: BaseException) -> None:
        self._closing = True
        self._listener.failed(self, error)

    def scale(self, workers: int) -> None:
        self._wanted = workers
        if self._trials is not None and not workers:  # The cluster is given back while the caller refits.
            self._trials.closing = True
        idle = self._asking is None or not self._asking.is_alive()
        is_running = self._trials is not None and not self._trials.closing and not self._closing
        if is_running and idle and time.monotonic() - self._stepped > _SILENCE:
            self._asking = start_thread("check", self._ask_head, self._fail)

    def _ask_head(self) -> None:
        """Tune waits for ever on a cluster that has gone."""
        from orchestrator.executors.tune import cluster

        assert self._connection is not None
        stepped, local = self._stepped, self._connection.local
        alive = local.is_running() if local else cluster.answers(self._connection.address)
        if not alive and stepped == self._stepped:
            self._lost = True
            self._fail(ConnectionError("The Ray cluster stopped answering during the search."))
        self._stepped = time.monotonic()

    def close(self, hurry: bool) -> None:
        self._closing = True
        if self._trials is not None and not self._lost:
            self._thread.join(_HASTY_PARTING if hurry else _PARTING)
            random.setstate(self._random_state)  # Tune draws from it at every turn of its loop.
        if self._connection is not None and self._lost:
            connection.close(self._connection)

    def _main(self) -> None:
        with connection.connected(self._backend) as self._connection:
            import ray

            from orchestrator.executors.tune import cluster
            from orchestrator.executors.tune.experiment import run_experiment
            from orchestrator.executors.tune.provisions import WorkerSetup
            from orchestrator.executors.tune.trials import TrialTracker

            self._own_ray, restarts = self._connection.local is not None, 0
            serializer = BatchSerializer([plan.job for plan in self._plans], self._fit_context, ray.put)
            self._provisions = WorkerSetup(
                self._backend, self._plans, self._place, self._own_ray, self._asked_for
            )
            self._growth = cluster.AutoscalerMonitor(self._connection.address)
            try:
                self._survey()
                while not self._closing:
                    if not self._wanted:  # Only the caller has work left.
                        time.sleep(_POLL)
                        continue
                    self._trials = trials = TrialTracker(self, self._listener, serializer, self._provisions)
                    try:
                        run_experiment(trials, self._backend, self._connection.folder, self._on_step)
                    except Exception as error:
                        restarts = 1 if trials.staffed else restarts + 1
                        if restarts >= _RESTARTS or self._lost:
                            raise
                        trials.lose_all(str(error.__cause__ or error))
            finally:
                serializer.clear()

    def _on_step(self) -> None:
        assert self._trials is not None
        self._trials.listening.tick()
        self._stepped = time.monotonic()
        if self._stepped - self._surveyed > _SURVEY_SECONDS and not self._closing:
            self._survey()
        spare = 0 if self._own_ray else max(self.room, _SPARE_REQUESTS)
        self._trials.wanted = min(self._wanted, self._most or self._wanted, self.room + spare)
        if self._closing:
            self._trials.closing = True

    def _survey(self) -> None:
        from orchestrator.executors.tune import cluster

        survey, first = cluster.ClusterSnapshot(self._backend.resources), not self._surveyed
        self.runs_refits = self._needs_workers or not survey.has_cpus(self._provisions.home)
        self._had_room = self._had_room or bool(survey.room)
        if not self._had_room and (self._own_ray or not self._growth.is_possible(survey)):
            self._fail(survey.refusal())
        elif not survey.room and (first or self.room):
            _log.warning("Waiting for a node with %s to join.", cluster.described(self._backend.resources))
        self.room, self.waiting_for_node = survey.room, not self._had_room
        self._surveyed = time.monotonic()
