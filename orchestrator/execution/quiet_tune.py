"""The settings under which Ray Tune is silent, cheap per trial, and leaves no files."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from orchestrator.execution.process_state import environment, ignored_warnings_of, replaced, silenced

_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
}

_lock = threading.Lock()
_experiments: set[Path] = set()
_settings = ExitStack()


@contextmanager
def quiet_tune() -> Iterator[Path]:
    """Hold this around making and fitting a `Tuner`; it may be nested, and held by several threads.

    Yields a fresh folder for `storage_path`, whose base name must be the experiment's name.
    """
    from orchestrator.execution.ray_driver import session_folder

    with _lock:
        # Files kept there go with a local Ray, even when the process is killed.
        folder = Path(tempfile.mkdtemp(prefix="orchestrator-tune-", dir=session_folder()))
        if not _experiments:
            _settings.enter_context(_quiet_settings())
        _experiments.add(folder)
    try:
        yield folder
    finally:
        with _lock:
            _remove_files(folder)
            _experiments.remove(folder)
            if not _experiments:
                _settings.close()


def tune_is_running() -> bool:
    """Whether any thread is inside `quiet_tune`."""
    return bool(_experiments)


@contextmanager
def _quiet_settings() -> Iterator[None]:
    from ray._private import auto_init_hook
    from ray.tune import progress_reporter

    with (
        environment(_SETTINGS),
        ignored_warnings_of("ray"),
        silenced("ray.tune"),
        silenced("ray.air"),
        silenced("ray.train"),
        # A Tune that outlives its connection would start a Ray of its own.
        replaced(auto_init_hook, "enable_auto_connect", False),
        replaced(progress_reporter, "IS_NOTEBOOK", False),  # Its notebook display erases the cell's output.
    ):
        yield


def _remove_files(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for staged in folder.parent.glob(f"artifacts/*/{folder.name}"):
        shutil.rmtree(staged, ignore_errors=True)
        with suppress(OSError):  # Experiments begun in the same second share the parent.
            staged.parent.rmdir()
