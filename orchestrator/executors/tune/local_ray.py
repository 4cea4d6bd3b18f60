"""A standard Ray on this machine that listens on loopback only, needs a token, and contacts nothing outside.

`ray.init()` is called in a separate head process, which runs this module as a script. That process can be
given the environment variables that configure Ray, and it cleans up however its owner ends.

Ray reads some settings only when it is first imported. The functions here that change those are the only
code that uses Ray's private names.
"""

import os
import re
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from orchestrator.executors.process_state import environment, installation_folders, is_alive, replaced

_HEAD_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Loopback only, on Linux too.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Tune cannot use the workers that Ray starts in advance, and nobody reads its metrics or events.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_worker_niceness": "0",
    # A kill by Ray's memory monitor ends the whole experiment, even when other programs fill the memory.
    # A kill by the kernel costs one fit.
    "RAY_memory_monitor_refresh_ms": "0",
}
#: These would move the head's state, port or logs to places meant for another cluster.
_NOT_INHERITED = ("RAY_ADDRESS", "RAY_REDIS_ADDRESS", "RAY_GCS_SERVER_PORT", "RAY_LOG_TO_STDERR")
#: Ray's sockets go in our folder. Their paths are limited to about 100 bytes, and must be ASCII.
_USABLE_ROOT = r"[A-Za-z0-9_/.+-]{1,20}"


class LocalRay:
    """Starts the head process, without waiting for it. The Ray ends with `stop`, or with this process."""

    def __init__(self, cpus: int) -> None:
        root = tempfile.gettempdir()
        usable = sys.platform == "win32" or re.fullmatch(_USABLE_ROOT, root)
        self.folder = Path(tempfile.mkdtemp(prefix="orch-", dir=root if usable else "/tmp"))
        self.credentials = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self._owner = os.getpid()
        # A head asks cloud metadata addresses who hosts it, unless it finds this file in its home.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
        paths = dict.fromkeys(("HOME", "USERPROFILE", "RAY_TMPDIR"), str(self.folder))
        paths |= {"PYTHONPATH": _own_import_path(), "PYTHONUSERBASE": site.getuserbase()}
        inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        with (self.folder / "head.log").open("wb") as log:
            self._process = psutil.Popen(
                [sys.executable, "-P", "-m", __name__, str(self.folder), str(self._owner), str(cpus)],
                env=inherited | _HEAD_SETTINGS | self.credentials | paths,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C in the terminal is for the owner alone.
            )

    def wait_for_address(self) -> str:
        address_file = self.folder / "address"
        while not address_file.exists():
            if not self.is_running():
                log = self.folder / "head.log"
                output = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
                raise RuntimeError(f'The local Ray did not start. Pass backend="local".\n{output[-2000:]}')
            time.sleep(0.02)
        return address_file.read_text(encoding="utf-8")

    def is_running(self) -> bool:
        return is_alive(self._process)

    def stop(self) -> None:
        """End every process of this Ray and remove its files. A fork of the owner leaves it alone."""
        if os.getpid() == self._owner:
            with suppress(psutil.Error):
                self._process.suspend()  # So that it starts no more children.
                _kill([*self._process.children(recursive=True), self._process])
            self._process.poll()
            shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def init_settings(credentials: Mapping[str, str]) -> Iterator[None]:
    """Hold this around `ray.init(address)`. Without `credentials`, the user's own apply."""
    from ray._private import ray_constants

    with ExitStack() as stack:
        stack.enter_context(environment(credentials))
        # Under `uv run`, Ray would upload the working directory and install from a registry.
        stack.enter_context(replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        if credentials:
            stack.enter_context(replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        read_credentials_again()
        yield


def read_credentials_again() -> None:
    """Reset the authentication mode and the token, which Ray caches when it first reads them."""
    native = sys.modules["ray._raylet"]
    native.Config.initialize("")
    native.AuthenticationTokenLoader.instance().reset_cache()


def no_automatic_start() -> AbstractContextManager[None]:
    """Keep a Tune that outlives its connection from starting a Ray without these protections."""
    from ray._private import auto_init_hook

    return replaced(auto_init_hook, "enable_auto_connect", False)


def _own_import_path() -> str:
    """The import path without the installation's folders, which would hide a runtime environment's."""
    installed = installation_folders()
    return os.pathsep.join(folder for folder in map(os.path.abspath, sys.path) if folder not in installed)


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + 5
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)


def _run_head(folder: Path, owner: psutil.Process, cpus: int) -> None:
    """Start Ray and write its address to a file. Clean up when the owner or an essential part of Ray ends."""
    import ray

    ray.init(address="local", num_cpus=cpus, include_dashboard=False, log_to_driver=False)
    draft = folder / "address.partial"
    draft.write_text(ray.get_runtime_context().gcs_address, encoding="utf-8")
    draft.replace(folder / "address")
    parts = psutil.Process().children()
    essential = [part for part in parts if part.name().startswith(("raylet", "gcs_server"))]
    while all(map(is_alive, [owner, *essential])):
        time.sleep(0.2)
    _kill(psutil.Process().children(recursive=True))
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    _run_head(Path(sys.argv[1]), psutil.Process(int(sys.argv[2])), int(sys.argv[3]))
