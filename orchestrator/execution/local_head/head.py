"""The owner's handle on a private Ray head."""

import fcntl
import os
import re
import secrets
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from joblib import cpu_count

from orchestrator.execution.local_head import keeper

_PREFIX = "orchestrator-ray-"
# Sockets go in our folder. Their paths are limited to about 100 bytes, and Ray takes only ASCII.
_USABLE_ROOT = r"[A-Za-z0-9_/.+-]{1,55}"

_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback only, on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
    "RAY_LOGGER_LEVEL": "critical",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}
# These would move the head's state, port or logs to places meant for another cluster.
_NOT_INHERITED = ("RAY_ADDRESS", "RAY_REDIS_ADDRESS", "RAY_GCS_SERVER_PORT", "RAY_LOG_TO_STDERR")


class Head:
    """Starts a head at once, without waiting for it. It ends with `stop`, or when this process does."""

    def __init__(self) -> None:
        root = _temp_root()
        _sweep(root)
        self.credentials = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root))
        self._owner = os.getpid()
        self._stopped = False
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        arguments = [str(self.folder), str(self._owner), str(cpu_count())]
        with (self.folder / "keeper.log").open("wb") as log:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", keeper.__name__, *arguments],
                env=inherited | _SETTINGS | self.credentials | {"PYTHONPATH": _own_import_path()},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,  # Ctrl-C in the terminal is for the owner alone.
            )

    def wait_for_address(self) -> str:
        """Block until the head takes connections."""
        assert self._keeper.stdout is not None
        with self._keeper.stdout as announcements:
            address: str = announcements.readline().strip()
        if not address:
            log = (self.folder / "keeper.log").read_text(errors="replace")
            raise RuntimeError(
                f'The local Ray did not start. Pass backend="inline" to work without it.\n{log[-2000:]}'
            )
        return address

    def is_running(self) -> bool:
        """Whether the head is up: the keeper ends as soon as any essential process does."""
        return self._keeper.poll() is None

    def stop(self) -> None:
        """End every process of the head and remove its files. A fork of the owner leaves it alone."""
        if self._stopped or os.getpid() != self._owner:
            return
        self._stopped = True
        # After the keeper is reaped, a process with its id is a stranger, and so is that one's session.
        if self.is_running() or not psutil.pid_exists(self._keeper.pid):
            keeper.kill_session(self._keeper.pid)
        self._keeper.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


def _own_import_path() -> str:
    """The import path less the installation's own folders, which would hide a runtime environment's."""
    installed = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    folders = map(os.path.abspath, sys.path)
    return os.pathsep.join(folder for folder in folders if folder not in installed)


def _temp_root() -> Path:
    root = tempfile.gettempdir()
    return Path(root if re.fullmatch(_USABLE_ROOT, root) else "/tmp")


def _sweep(root: Path) -> None:
    """Remove the folders of heads that were killed together with their owners.

    A living keeper holds a lock, which is seen also from another container that shares the folder.
    """
    for folder in root.glob(f"{_PREFIX}*"):
        with suppress(OSError), (folder / "running").open() as mark:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
