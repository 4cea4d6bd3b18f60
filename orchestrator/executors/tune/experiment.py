"""Runs one Tune experiment, with a searcher, a scheduler and a callback that defer to a `TrialTracker`."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.progress_reporter import TrialProgressCallback
from ray.tune.schedulers import FIFOScheduler

from orchestrator.executors.options import Ray
from orchestrator.executors.process_state import environment, ignored_warnings_of, silenced
from orchestrator.executors.tune.local_ray import no_automatic_start
from orchestrator.executors.tune.trainable import STEP_OUTPUT, WORKER_INFO, CrossValidation
from orchestrator.executors.tune.trials import TrialTracker

_MAX_CONCURRENT_TRIALS = 100_000
_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    # Older releases ignore `max_concurrent_trials` here, and one trial without a node would hold up the rest.
    "TUNE_MAX_PENDING_TRIALS_PG": str(_MAX_CONCURRENT_TRIALS),
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}

_lock = threading.Lock()
_n_experiments = 0
_quiet = ExitStack()


def run_experiment(
    tracker: TrialTracker, backend: Ray, scratch: Path | None, on_step: Callable[[], None]
) -> None:
    """Return once the tracker is closing and all trials have ended. Temporary files go under `scratch`."""
    relay = _CallbackRelay(tracker, backend.callbacks, on_step)
    with quiet_tune(), tempfile.TemporaryDirectory(prefix="orchestrator-", dir=scratch) as folder:
        name = Path(folder).name
        logs = Path(backend.log_dir or "~/ray_results").expanduser().absolute()
        tuner = tune.Tuner(
            tune.with_resources(CrossValidation, tune.PlacementGroupFactory([backend.resources])),
            tune_config=tune.TuneConfig(
                search_alg=_SearcherAdapter(tracker),
                scheduler=_SchedulerAdapter(tracker),
                num_samples=-1,
                max_concurrent_trials=_MAX_CONCURRENT_TRIALS,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name=f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{name}",
                storage_path=str(logs) if backend.callbacks else folder,
                callbacks=[relay],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                progress_reporter=tune.CLIReporter(),  # The notebook's reporter erases the cell's output.
                verbose=0,
            ),
        )
        try:
            tuner.fit()
        finally:
            relay.remove_staging_folder()


@contextmanager
def quiet_tune() -> Iterator[None]:
    """Configure and silence Tune. Its settings are process-wide, so they stay until no experiment runs."""
    global _n_experiments
    with _lock:
        if not _n_experiments:
            _quiet.enter_context(environment(_SETTINGS))
            _quiet.enter_context(ignored_warnings_of("ray"))
            _quiet.enter_context(no_automatic_start())
            for logger in ("ray.tune", "ray.air", "ray.train"):
                _quiet.enter_context(silenced(logger))
        _n_experiments += 1
    try:
        yield
    finally:
        with _lock:
            _n_experiments -= 1
            if not _n_experiments:
                _quiet.close()


class _Adapter:
    """An object that is given to Tune. It pickles as empty, since Tune's snapshots are never read back."""

    def __init__(self, tracker: TrialTracker) -> None:
        super().__init__()
        self.tracker = tracker

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _SearcherAdapter(_Adapter, tune.search.Searcher):
    """Hands Tune the candidates that our searchers have proposed."""

    def suggest(self, trial_id: str) -> Any:
        return self.FINISHED if self.tracker.closing else self.tracker.next_config(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Our searchers get their results from our own scheduler, in the order of their proposals."""

    def save(self, checkpoint_path: str) -> None:
        """A search is resumed from its own storage, not from Tune's."""


class _SchedulerAdapter(_Adapter, FIFOScheduler):
    """Lets a trial go on while its candidates have folds to run, so it is where a race stops one.

    A finished trial is parked, and is stopped only when its successor has been added. Tune then reuses its
    actor, with the data and the cache. Otherwise it would end the actor and start another.
    """

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        if (predecessor := self.tracker.on_add(trial)) is not None:
            tune_controller.stop_trial(predecessor)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        for trial in self.tracker.take_trials_to_stop():
            tune_controller.stop_trial(trial)
        return self.tracker.take_successor()

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        if (info := result.get(WORKER_INFO)) is not None:
            goes_on = self.tracker.on_worker_info(trial, info)
        else:
            goes_on = self.tracker.on_output(trial, result.get(STEP_OUTPUT))
        return str(self.CONTINUE if goes_on else self.NOOP)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self.tracker.on_trial_error(trial, Path(trial.error_file).read_text(errors="replace"))


class _CallbackRelay(_Adapter, TrialProgressCallback):
    """Replaces the pickled updates in Tune's results with scores, and calls the user's callbacks.

    Those see each candidate once, and see neither refits nor the empty trials that start workers. The base
    class keeps Tune from adding its own callback that prints progress.
    """

    def __init__(
        self, tracker: TrialTracker, callbacks: Sequence[tune.Callback], on_step: Callable[[], None]
    ) -> None:
        super().__init__(tracker)
        self._callbacks, self._on_step = callbacks, on_step
        #: The trials that the user's callbacks know of.
        self._shown: list[Trial] = []
        self._staging: Path | None = None

    def _forward(self, event: str, **info: Any) -> None:
        for callback in self._callbacks:
            self.tracker.call_user_hook(getattr(callback, event), **info)

    def setup(self, *_: Any, **info: Any) -> None:
        self._forward("setup", **info)

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._on_step()
        self._forward("on_step_begin", iteration=iteration, trials=self._shown)

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self.tracker.look_ahead()
        self._forward("on_step_end", iteration=iteration, trials=self._shown)

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._staging = Path(trial.local_experiment_path).parent
        if self._callbacks and self.tracker.has_candidates(trial):
            self._shown.append(trial)
            self._forward("on_trial_start", iteration=iteration, trials=self._shown, trial=trial)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        result.pop(WORKER_INFO, None)
        result.pop(STEP_OUTPUT, None)
        result.update(self.tracker.scores(trial))

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        if self._callbacks and self.tracker.has_candidates(trial):
            self._forward_result(iteration, trial)
            self._forward("on_trial_complete", iteration=iteration, trials=self._shown, trial=trial)
        else:
            shutil.rmtree(trial.local_path or "", ignore_errors=True)
        self.tracker.forget(trial)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        if self._callbacks and self.tracker.has_candidates(trial):
            if self.tracker.scores(trial)["status"] != "unfinished":  # Otherwise it gets another trial.
                self._forward_result(iteration, trial)
            self._forward("on_trial_error", iteration=iteration, trials=self._shown, trial=trial)
        self.tracker.forget(trial)

    def _forward_result(self, iteration: int, trial: Trial) -> None:
        # Tune's CSV logger leaves the config out.
        params = {f"param_{name}": value for name, value in trial.config.items()}
        trial.last_result.update(self.tracker.scores(trial), **params, done=True)
        info = {"iteration": iteration, "trials": self._shown, "trial": trial}
        self._forward("on_trial_result", **info, result=trial.last_result)

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        self._forward("on_experiment_end", trials=self._shown)
        if self._callbacks:
            for trial in set(trials) - set(self._shown):
                shutil.rmtree(trial.path or "", ignore_errors=True)

    def remove_staging_folder(self) -> None:
        """Remove Tune's working files, unless a callback may have kept their paths."""
        if self._staging is not None and not self._callbacks:
            shutil.rmtree(self._staging, ignore_errors=True)
            with suppress(OSError):  # Experiments begun in the same second share the parent.
                self._staging.parent.rmdir()
