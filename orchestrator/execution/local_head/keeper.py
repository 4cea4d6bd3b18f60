"""The process that starts a private Ray head, and clears it away when its owner or a part of it dies.

It leads a new session, takes `FOLDER OWNER_PID CPUS` as its arguments, and prints the head's address.
Being a process apart, it can have an environment of its own, and its main thread outlives whichever thread of
the owner asked for Ray: Linux ties Ray's processes to the thread that spawned them.
"""

import fcntl
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from orchestrator.execution.local_head import fork_server

# Forking a process that has imported these libraries is safe on Linux only.
_FORKS = sys.platform == "linux"

_SYSTEM_CONFIG: dict[str, Any] = {
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "prestart_worker_first_driver": False,
    "enable_worker_prestart": not _FORKS,
    "worker_niceness": 0,
    # Its kills end a whole experiment, also when other programs fill the memory. The kernel's cost one fit.
    "memory_monitor_refresh_ms": 0,
}


def kill_session(session: int) -> None:
    """Kill all other processes of a session, and wait for them. Each worker is a process group of its own."""
    deadline = time.monotonic() + 5
    while time.monotonic() < deadline:
        found = False
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                is_member = pid not in (0, os.getpid()) and os.getsid(pid) == session
                if is_member and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    os.kill(pid, signal.SIGKILL)
                    found = True
        if not found:
            return
        time.sleep(0.01)


def _trim_commands(fork_socket: Path) -> None:
    """Make Ray start no dashboard agent, and start its Python processes as forks."""
    from ray._private import services

    start = services.start_ray_process
    launcher = [sys.executable, "-IS", str(Path(__file__).with_name("launcher.py")), str(fork_socket)]

    def trimmed(argument: str) -> str:
        option, _, command = argument.partition("=")
        if option == "--dashboard_agent_command":
            # The raylet insists on a process, adds arguments of its own, and dies when that process ends.
            return f'{option}=sh -c "exec sleep {2**31 - 1}" agent'
        if _FORKS and option in ("--python_worker_command", "--runtime_env_agent_command"):
            return f"{option}={subprocess.list2cmdline(launcher)} {command}"
        return argument

    def start_trimmed(command: list[str], *args: Any, **kwargs: Any) -> Any:
        prefix = launcher if _FORKS and command[0] == sys.executable else []
        return start([*prefix, *map(trimmed, command)], *args, **kwargs)

    services.start_ray_process = start_trimmed


def _start_node(folder: Path, cpus: int) -> Any:
    from ray._private.node import Node
    from ray._private.parameter import RayParams
    from ray._private.resource_isolation_config import ResourceIsolationConfig

    native = sys.modules["ray._raylet"]

    class BareNode(Node):
        def start_api_server(self, **_: Any) -> None:
            """Skip the API server, which asks cloud metadata services who hosts it."""
            for name in ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN"):
                # The raylet waits for the dashboard agent's ports; -1 says that they are not in use.
                port_name = getattr(native, f"{name}_PORT_NAME")
                native.persist_port(self._session_dir, self.node_id, port_name, -1)

    parameters = RayParams(
        num_cpus=cpus,
        temp_dir=str(folder),
        plasma_store_socket_name=str(folder / "plasma"),
        raylet_socket_name=str(folder / "raylet"),
        include_dashboard=False,
        no_monitor=True,
        resource_isolation_config=ResourceIsolationConfig(),
        _system_config=dict(_SYSTEM_CONFIG),
    )
    return BareNode(parameters, head=True, shutdown_at_exit=False, ray_init_cluster=True)


def _allow_many_files() -> None:
    """Ray's processes hold several connections per worker, more than the usual soft limit on many cores."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS has a lower limit than it reports.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))


def _clear_away(folder: Path) -> None:
    kill_session(os.getpid())
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _watch_owner(owner: int) -> None:
    while os.getppid() == owner:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


def main(folder: Path, owner: int, cpus: int) -> None:
    """Start the head, announce it, and stay until the owner or a part of the head ends."""
    mark = (folder / "starting").open("w")
    fcntl.flock(mark, fcntl.LOCK_EX)
    (folder / "starting").rename(folder / "running")
    announcements = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    _allow_many_files()
    _trim_commands(folder / "forks")
    if _FORKS:  # Before any thread or connection exists.
        fork_server.start(folder / "forks", close=[announcements, mark])
    signal.signal(signal.SIGTERM, lambda *_: _clear_away(folder))
    threading.Thread(target=_watch_owner, args=(owner,), daemon=True).start()

    node = _start_node(folder, cpus)
    with suppress(BrokenPipeError), announcements:
        print(node.gcs_address, file=announcements)
    os.wait()
    _clear_away(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
