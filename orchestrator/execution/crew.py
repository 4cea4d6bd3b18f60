"""The thread on which Ray is started and Tune is run.

The caller's thread stays free: to fit while Ray starts, to draw progress, and to answer Ctrl-C at once.
"""

import threading
import time
from typing import TYPE_CHECKING

import sklearn
from joblib import cpu_count

from orchestrator.evaluation.surroundings import THREAD_PREFIX, Surroundings
from orchestrator.execution.forks import Forks
from orchestrator.execution.local_ray import ensure_ray, ray_is_alive, ray_status
from orchestrator.execution.options import Options, host
from orchestrator.planning.planner import Planner

if TYPE_CHECKING:
    from orchestrator.execution.experiment import Experiment

#: How many seconds the other cores must be able to take off a job before Ray pays, by `ray_status`.
_PAYS = {"none": 3.5, "own": 1.0, "theirs": 2.0}
#: Forks use the cores already, so Ray takes over from them when this many times its price is left to run.
_PATIENCE = 15
#: Nor is there any hurry, and the first shared fits overstate what is left: they run for this many prices.
_WATCHED = 3
#: Forks are made between fits. A first fit that takes longer than this is not waited for.
_FORKS_FIRST = 2.0
#: The first fits are slowed by imports and cold caches. Until this share of that price has been spent
#: inline, an estimate has to be far above it to be believed.
_SETTLING = 0.3
_POLL = 0.05
_SILENCE = 2.0
_PARTING = 1.0
_LOAN = 0.5


class Crew:
    def __init__(self, planner: Planner, options: Options, surroundings: Surroundings, forks: Forks) -> None:
        self._planner, self._options, self._surroundings = planner, options, surroundings
        self._forks, self._alone = forks, options.mode() == "ray"
        #: An optional crew starts only if that pays, and leaves the work to the caller if it cannot.
        self._optional = not self._alone and options.backend == "auto"
        self._called = False
        self._experiment: Experiment | None = None
        self._thread = threading.Thread(target=self._main, name=f"{THREAD_PREFIX}-tune", daemon=True)
        self._checked = time.monotonic()
        self._parted = False
        self._lends = self._alone and host() == "ray task"

    def start(self) -> None:
        self._thread.start()

    @property
    def called(self) -> bool:
        """Whether Ray is starting or running for this job."""
        return self._called and self._thread.is_alive()

    @property
    def in_charge(self) -> bool:
        """Whether the fits are Ray's from now on. What has killed a fork would kill the caller too."""
        staffed = self._experiment is not None and self._experiment.staffed
        return self._alone or ((staffed or self._forks.lost) and self._thread.is_alive())

    def _main(self) -> None:
        planner = self._planner
        try:
            if self._optional and not self._pays():
                return
            self._called = True
            ensure_ray(self._options.ray.address)
            from orchestrator.execution.experiment import Experiment

            if not planner.finished.is_set():
                self._experiment = Experiment(planner, self._options, self._surroundings)
                with sklearn.config_context(**self._surroundings.config):
                    self._experiment.run()
        except Exception as error:
            if not self._optional:
                planner.abort("error", error)

    def _pays(self) -> bool:
        """Wait until the work that is left would repay starting Ray. False if it ends first."""
        status, started = ray_status(), time.monotonic()
        cores = min(self._options.most_workers or 1000, 1000 if status == "theirs" else cpu_count())
        while not self._planner.finished.wait(_POLL):
            forks, waited = self._forks, time.monotonic() - started
            if forks.possible and waited < (_WATCHED * _PAYS[status] if forks.working else _FORKS_FIRST):
                continue
            doubt = max(_SETTLING * _PAYS[status] / waited, 1) ** 2
            gain = 1 / cores / _PATIENCE if forks.working else 1 - 1 / cores
            if forks.lost or self._planner.seconds_of_work() * gain > _PAYS[status] * doubt:
                return True
        return False

    def wait(self, seconds: float) -> None:
        """Pause the caller. A Ray task's CPUs are free for trials only while it waits for another task."""
        if self._lends:
            import ray

            ray.get(ray.remote(num_cpus=0)(_nap).remote())
        else:
            self._planner.finished.wait(seconds)

    def check(self) -> None:
        """Tune waits for ever on a cluster that has gone, so one that falls silent is asked if it lives."""
        experiment, now = self._experiment, time.monotonic()
        if experiment is None or now - max(experiment.heard, self._checked) < _SILENCE:
            return
        self._checked = now
        threading.Thread(target=self._ask_cluster, name=f"{THREAD_PREFIX}-check", daemon=True).start()

    def _ask_cluster(self) -> None:
        if not ray_is_alive():
            from orchestrator.execution import ray_driver

            ray_driver.stop_listening()
            self._parted = True
            self._planner.abort(
                "error", ConnectionError("The Ray cluster stopped answering during the search.")
            )

    def stop(self) -> None:
        """Wait for Tune to release its workers, but not for a Ray that is still starting or is gone."""
        if self._experiment is not None and not self._parted:
            self._parted = True
            self._thread.join(_PARTING)


def _nap() -> None:
    time.sleep(_LOAN)
