"""Real Ray clusters for tests: separate processes on loopback, with a token, that contact nothing outside.

    with Cluster(head_cpus=0, jobs=True) as cluster:
        node = cluster.add_node(cpus=1)
        subprocess.run([...], env=cluster.env)  # with cluster.address or cluster.jobs_url
        cluster.remove_node(node)               # or cluster.head

Run as a script, this file is one node.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil


def kill_session(session):
    """Kill all other processes of a session, and wait for them. Each worker is a process group of its own."""

    def members():
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                is_member = process.pid not in (0, os.getpid()) and os.getsid(process.pid) == session
                if is_member and process.status() != psutil.STATUS_ZOMBIE:
                    yield process

    while found := list(members()):
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.01)


class Cluster:
    """A head, and the nodes added to it. `env` lets a subprocess in, but does not set RAY_ADDRESS."""

    def __init__(self, head_cpus=1, jobs=False, wrapper=()):
        """`wrapper` is a command that execs each node's, the head's included."""
        self._wrapper = wrapper
        self._head_cpus = head_cpus
        self._jobs = jobs
        self._nodes = []

    def __enter__(self):
        with ExitStack() as stack:
            # Not under pytest's tmp_path, which is too long for the paths of Ray's sockets.
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp")))
            closed_port = stack.enter_context(_reserved_port())
            self.env = self._environment(closed_port.getsockname()[1])
            stack.callback(self._remove_all)
            self._start_head()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def add_node(self, cpus=1, gpus=0, wrapper=()):
        """Start a worker node and wait until it has joined. `wrapper` is a command that execs the node's."""
        node, _ = self._start(wrapper, gcs_address=self.address, num_cpus=cpus, num_gpus=gpus)
        return node

    def remove_node(self, node):
        """Kill a node, or the head, without warning, as when its machine is lost."""
        self._nodes.remove(node)
        kill_session(node.pid)
        node.wait()

    def _remove_all(self):
        for node in self._nodes[::-1]:
            self.remove_node(node)

    def _environment(self, closed_port):
        # With this file in its home, a head does not ask cloud metadata services who hosts it.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        return inherited | {
            "HOME": str(self.folder),
            # A job's command is `python`.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{closed_port}/",
        }

    def _start_head(self):
        with _reserved_port() as reserved:
            port = reserved.getsockname()[1]
        self.jobs_url = f"http://127.0.0.1:{port}" if self._jobs else None
        self.head, self.address = self._start(
            (),
            num_cpus=self._head_cpus,
            no_monitor=True,
            include_dashboard=self._jobs,
            dashboard_host="127.0.0.1",
            dashboard_port=port,
            # A lost node is noticed in seconds.
            _system_config={"health_check_initial_delay_ms": 0, "health_check_period_ms": 500},
        )

    def _start(self, wrapper, **parameters):
        folder = Path(tempfile.mkdtemp(prefix="", dir=self.folder))
        parameters["temp_dir"] = str(folder)
        with (folder / "node.log").open("w") as log:
            node = subprocess.Popen(
                [*self._wrapper, *wrapper, sys.executable, "-P", __file__, json.dumps(parameters)],
                env=self.env,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        self._nodes.append(node)
        with node.stdout:
            address = node.stdout.readline().strip()
        assert address, (folder / "node.log").read_text()
        return node, address


def _reserved_port():
    """A socket of ours that holds a loopback port and refuses connections."""
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved


def _end_with_parent(parent):
    while os.getppid() == parent:
        time.sleep(0.2)
    kill_session(os.getpid())
    os._exit(0)


def _run_node(parameters):
    threading.Thread(target=_end_with_parent, args=(os.getppid(),)).start()
    with os.fdopen(os.dup(1), "w") as announcement:
        os.dup2(2, 1)
        # `ray start` refuses to join a cluster that is confined to loopback.
        from ray._private.node import Node
        from ray._private.parameter import RayParams
        from ray._private.resource_isolation_config import ResourceIsolationConfig
        from ray._private.utils import write_ray_address

        if not parameters.get("include_dashboard"):
            Node.start_api_server = lambda *_, **__: None
        settings = RayParams(
            object_store_memory=200 * 2**20,
            dashboard_agent_listen_port=0,
            resource_isolation_config=ResourceIsolationConfig(),
            **parameters,
        )
        node = Node(
            settings, head="gcs_address" not in parameters, shutdown_at_exit=False, spawn_reaper=False
        )
        # As `ray start` does. Without it, a job joins whichever Ray it finds first on the machine.
        write_ray_address(node.gcs_address, parameters["temp_dir"])
        print(node.gcs_address, file=announcement)


if __name__ == "__main__":
    _run_node(json.loads(sys.argv[1]))
