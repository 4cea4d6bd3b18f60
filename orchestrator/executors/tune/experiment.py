"""One Tune experiment: its searcher, its scheduler, and the callback that keeps its results readable."""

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
from orchestrator.executors.tune.local_ray import no_automatic_start
from orchestrator.executors.tune.process_state import environment, ignored_warnings_of, silenced
from orchestrator.executors.tune.trainable import STEP_OUTPUT, WORKER_INFO, CrossValidation
from orchestrator.executors.tune.trials import TrialTracker

_MOST_TRIALS_AT_ONCE = 100_000
_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    # Older releases ignore `max_concurrent_trials` here, and one trial without a node would hold up the rest.
    "TUNE_MAX_PENDING_TRIALS_PG": str(_MOST_TRIALS_AT_ONCE),
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}

_lock = threading.Lock()
_running = 0
_quiet = ExitStack()


def run_experiment(
    trials: TrialTracker, backend: Ray, scratch: Path | None, on_step: Callable[[], None]
) -> None:
    """Returns when `trials` has no more to suggest, and all have ended."""
    relay = _CallbackRelay(trials, backend.callbacks, on_step)
    with quiet_tune(), tempfile.TemporaryDirectory(prefix="orchestrator-", dir=scratch) as folder:
        name, logs = Path(folder).name, Path(backend.log_dir or "~/ray_results").expanduser().absolute()
        tuner = tune.Tuner(
            tune.with_resources(CrossValidation, tune.PlacementGroupFactory([backend.resources])),
            tune_config=tune.TuneConfig(
                search_alg=_SearcherAdapter(trials),
                scheduler=_SchedulerAdapter(trials),
                num_samples=-1,
                max_concurrent_trials=_MOST_TRIALS_AT_ONCE,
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
            relay.tidy_up()


@contextmanager
def quiet_tune() -> Iterator[None]:
    """Tune is configured through the process, so these settings stay while any experiment runs."""
    global _running
    with _lock:
        if not _running:
            _quiet.enter_context(environment(_SETTINGS))
            _quiet.enter_context(ignored_warnings_of("ray"))
            _quiet.enter_context(no_automatic_start())
            for logger in ("ray.tune", "ray.air", "ray.train"):
                _quiet.enter_context(silenced(logger))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _quiet.close()


class _Adapter:
    """Tune pickles its helpers into a snapshot, which nothing here ever reads back."""

    def __init__(self, trials: TrialTracker) -> None:
        super().__init__()
        self.trials = trials

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _SearcherAdapter(_Adapter, tune.search.Searcher):
    """Hands Tune the candidates that our searchers have proposed."""

    def suggest(self, trial_id: str) -> Any:
        return self.FINISHED if self.trials.closing else self.trials.next_config(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The searchers hear of results in the order of their proposals, from the planner."""

    def save(self, checkpoint_path: str) -> None:
        """A search is resumed from its own storage, not from Tune's."""


class _SchedulerAdapter(_Adapter, FIFOScheduler):
    """Lets a trial go on while its candidates have folds to run, so it is where a race stops one.

    A trial that is over is left waiting, and stopped only when its successor has been added. Tune then hands
    its actor on, with the data and the cache; otherwise it would end the actor and start another.
    """

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        if (predecessor := self.trials.added(trial)) is not None:
            tune_controller.stop_trial(predecessor)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        for trial in self.trials.to_stop():
            tune_controller.stop_trial(trial)
        return self.trials.take_successor()

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        goes_on = self.trials.heard(trial, result.get(WORKER_INFO), result.get(STEP_OUTPUT))
        return str(self.CONTINUE if goes_on else self.NOOP)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self.trials.failed(trial, Path(trial.error_file).read_text(errors="replace"))


class _CallbackRelay(_Adapter, TrialProgressCallback):
    """Puts scores in place of the packed reports, and shows the user's callbacks each candidate once.

    They do not see the empty trials that start the workers, nor refits. Its base class makes it take the
    place of the callback with which Tune prints its progress.
    """

    def __init__(
        self, trials: TrialTracker, callbacks: Sequence[tune.Callback], on_step: Callable[[], None]
    ) -> None:
        super().__init__(trials)
        self._callbacks, self._on_step = callbacks, on_step
        self._shown: list[Trial] = []
        self._staging: Path | None = None

    def _tell(self, event: str, **info: Any) -> None:
        for callback in self._callbacks:
            self.trials.call_user(getattr(callback, event), **info)

    def setup(self, *_: Any, **info: Any) -> None:
        self._tell("setup", **info)

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._on_step()
        self._tell("on_step_begin", iteration=iteration, trials=self._shown)

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self.trials.look_ahead()
        self._tell("on_step_end", iteration=iteration, trials=self._shown)

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._staging = Path(trial.local_experiment_path).parent
        if self._callbacks and self.trials.is_of_candidates(trial):
            self._shown.append(trial)
            self._tell("on_trial_start", iteration=iteration, trials=self._shown, trial=trial)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        result.pop(WORKER_INFO, None)
        result.pop(STEP_OUTPUT, None)
        result.update(self.trials.scores(trial))

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        if self._callbacks and self.trials.is_of_candidates(trial):
            self._tell_result(iteration, trial)
            self._tell("on_trial_complete", iteration=iteration, trials=self._shown, trial=trial)
        else:
            shutil.rmtree(trial.local_path or "", ignore_errors=True)
        self.trials.forget(trial)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        if self._callbacks and self.trials.is_of_candidates(trial):
            if self.trials.scores(trial)["status"] != "unfinished":  # Otherwise it gets another trial.
                self._tell_result(iteration, trial)
            self._tell("on_trial_error", iteration=iteration, trials=self._shown, trial=trial)
        self.trials.forget(trial)

    def _tell_result(self, iteration: int, trial: Trial) -> None:
        # Tune's CSV logger leaves the config out.
        params = {f"param_{name}": value for name, value in trial.config.items()}
        trial.last_result.update(self.trials.scores(trial), **params, done=True)
        about = {"iteration": iteration, "trials": self._shown, "trial": trial}
        self._tell("on_trial_result", **about, result=trial.last_result)

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        self._tell("on_experiment_end", trials=self._shown)
        for trial in set(trials) - set(self._shown) if self._callbacks else ():
            shutil.rmtree(trial.path or "", ignore_errors=True)

    def tidy_up(self) -> None:
        """Remove what Tune has staged, unless a callback may have noted where that is."""
        if self._staging is not None and not self._callbacks:
            shutil.rmtree(self._staging, ignore_errors=True)
            with suppress(OSError):  # Experiments begun in the same second share the parent.
                self._staging.parent.rmdir()
