"""The one place that configures Tune and reads its private names."""

import atexit
import random
import sys
from collections.abc import Mapping
from typing import Any, Protocol

import ray
from ray import tune
from ray.air.execution._internal import actor_manager, event_manager
from ray.exceptions import OutOfMemoryError, RayActorError
from ray.tune import registry
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from orchestrator.execution.local_ray import ray_is_alive
from orchestrator.execution.options import Ray, host
from orchestrator.execution.quiet_tune import quiet_tune
from orchestrator.execution.shift import Shift

_MOST_TRIALS_AT_ONCE = 100_000

# These shuffle on every turn of Tune's loop, which would disturb a caller who has seeded `random`.
for _module in (actor_manager, event_manager):
    vars(_module)["random"] = random.Random()


class Foreman(Protocol):
    """What Tune's loop asks and tells. Every call comes on the thread that runs it."""

    #: What each worker is to check before it reports for work, pickled.
    needs: bytes

    def open_shift(self, shift: str) -> bool: ...
    def hear(self, shift: str, actor: Any, message: Mapping[str, Any]) -> bool: ...
    def lose(self, shift: str, error: BaseException) -> None: ...
    def tick(self) -> bool: ...


def run_tuner(foreman: Foreman, backend: Ray) -> None:
    """Run one Tune experiment, until `foreman.tick()` says that it is over."""
    with quiet_tune() as folder:
        tune.Tuner(
            tune.with_resources(Shift, tune.PlacementGroupFactory([backend.resources])),
            tune_config=tune.TuneConfig(
                search_alg=_Opener(foreman),
                scheduler=_Relay(foreman, backend),
                num_samples=sys.maxsize,
                max_concurrent_trials=_MOST_TRIALS_AT_ONCE,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name=folder.name,
                storage_path=str(folder),
                stop=_Closer(foreman),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        ).fit()


@atexit.register
def _tidy_up() -> None:
    """In place of Tune's own exit handler, which waits for ever on a cluster that has gone."""
    if host() is None and ray_is_alive():
        registry._unregister_all()


class _Attached:
    """Tune pickles its helpers into a snapshot, which nothing here ever reads back."""

    def __init__(self, foreman: Foreman) -> None:
        super().__init__()
        self.foreman = foreman

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Opener(_Attached, Searcher):
    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        return {"shift": trial_id, "needs": self.foreman.needs} if self.foreman.open_shift(trial_id) else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler has heard of it already."""

    def save(self, checkpoint_path: str) -> None:
        """A search is resumed from its own storage, not from Tune's."""


class _Closer(_Attached, tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return not self.foreman.tick()


class _Relay(_Attached, FIFOScheduler):
    def __init__(self, foreman: Foreman, backend: Ray) -> None:
        super().__init__(foreman)
        self._runtime_env = dict(backend.runtime_env or {})
        self._adapted = False

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        if not self._adapted:
            self._adapted = True
            atexit.unregister(registry._unregister_all)  # See `_tidy_up`.
            self._use_plain_actors(tune_controller._tune_controller, trial.get_trainable_cls())
            self._hear_of_losses(tune_controller._tune_controller)

    def _use_plain_actors(self, controller: Any, trainable: Any) -> None:
        # Tune gives its actors a runtime environment of its own. That leaves no way to pass the user's,
        # and keeps Ray from using the workers that it has started in advance.
        remote = ray.remote(runtime_env=self._runtime_env) if self._runtime_env else ray.remote
        controller._class_cache._cache[trainable] = remote(trainable)

    def _hear_of_losses(self, controller: Any) -> None:
        """Tune keeps a lost worker's error from its scheduler, and stops altogether at a kill for memory."""
        fail_trial, fail_task = (
            controller._process_trial_failure,
            controller._actor_manager._actor_task_failed,
        )

        def trial_failed(trial: Any, exception: Exception) -> None:
            self.foreman.lose(trial.trial_id, exception)
            fail_trial(trial, exception)

        def task_failed(tracked_actor_task: Any, exception: Exception) -> None:
            killed = isinstance(exception, OutOfMemoryError)
            fail_task(tracked_actor_task, RayActorError(error_msg=str(exception)) if killed else exception)

        controller._process_trial_failure = trial_failed
        controller._actor_manager._actor_task_failed = task_failed

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        go_on = self.foreman.hear(trial.trial_id, trial.temporary_state.ray_actor, result)
        return str(self.CONTINUE if go_on else self.STOP)
