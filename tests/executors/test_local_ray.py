"""Starting and joining Ray. Each scenario is a process of its own, since Ray's state is the process's."""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

import nbclient
import nbformat
import psutil
import pytest

from tests.clusters import Cluster

PRELUDE = """
import json, os, sys, threading, time, psutil
from orchestrator.executors.local_ray import ensure_ray, ray_is_alive, ray_status
from orchestrator.executors.quiet_tune import quiet_tune

def error_of(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return str(error)

def pause(**facts):
    print(json.dumps(facts), flush=True)
    sys.stdin.readline()
"""


@contextmanager
def script(code, env):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=env, cwd=env["HOME"], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def facts_of(process):
    line = process.stdout.readline()
    assert line.startswith("{"), (line, process.kill(), process.stderr.read())
    return SimpleNamespace(**json.loads(line))


def run(code, env):
    with script(code, env) as process:
        output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output + errors


@contextmanager
def bare_environment():
    """An empty home, which is also the temporary and the working folder, and no settings for Ray."""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        yield inherited | {"HOME": home, "TMPDIR": home}


@pytest.fixture
def env():
    with bare_environment() as environment:
        yield environment


def survivors(processes, seconds=0):
    deadline = time.monotonic() + seconds
    while True:
        alive = []
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)


def listening_hosts(processes):
    hosts = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            hosts += [ip_address(c.laddr.ip) for c in process.net_connections() if c.status == "LISTEN"]
    return [getattr(host, "ipv4_mapped", None) or host for host in hosts]


ONE_LIFE = """
import faulthandler, logging, signal, warnings
from concurrent.futures import ThreadPoolExecutor
import sklearn  # It sets variables of its own.

def settings():
    caught = next(line for line in open("/proc/self/status") if line.startswith("SigCgt"))
    return [*map(repr, [
        *sorted(os.environ.items()), sys.excepthook, faulthandler.is_enabled(), logging.root.handlers,
        logging.root.level, [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        int(caught.split()[1], 16) & (2**31 - 1),
    ])]

before, statuses = settings(), [ray_status()]
imported_early = "ray" in sys.modules
threads = [threading.Thread(target=ensure_ray) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
statuses.append(ray_status())
heads = len(psutil.Process().children())

import ray
from ray import tune

class Trial(tune.Trainable):
    def step(self):
        preloaded = "sklearn.ensemble" in sys.modules
        import ctypes, numpy, sklearn.ensemble, threadpoolctl
        if self.config["crash"]:
            ctypes.string_at(0)
        limits = []
        for limit in (2, 1):
            with threadpoolctl.threadpool_limits(limit):
                limits.append(sorted({pool["num_threads"] for pool in threadpoolctl.threadpool_info()}))
        return {"done": True, "facts": dict(preloaded=preloaded, limits=limits, draw=numpy.random.rand())}

def experiment(crashes):
    with quiet_tune() as folder, quiet_tune():
        checkpoints = tune.CheckpointConfig(checkpoint_at_end=False)
        config = tune.RunConfig(folder.name, str(folder), verbose=0, checkpoint_config=checkpoints)
        results = tune.Tuner(Trial, param_space={"crash": tune.grid_search(crashes)}, run_config=config).fit()
        return [result.metrics.get("facts") for result in results], folder

filters = list(warnings.filters)
trials, folder = ThreadPoolExecutor().submit(experiment, [False, True, False]).result()
staged = [str(path) for path in folder.parent.rglob("orchestrator-tune-*")]
own_environment = ray.remote(runtime_env={"env_vars": {"SAID": "by the user"}})(lambda: os.environ["SAID"])
pause(
    before=before, after=settings(), statuses=statuses, imported_early=imported_early, heads=heads,
    trials=trials, staged=staged, address=ray.get_runtime_context().gcs_address,
    said=ray.get(own_environment.remote()), logger_level=logging.getLogger("ray.tune").level,
    new_filters=[repr(entry) for entry in warnings.filters if entry not in filters and "ray" in repr(entry)],
)
ray.get(ray.remote(lambda: print("from an estimator")).remote())
sys.stdin.readline()
"""

STRANGER = """
from ray._raylet import GcsClient
print(error_of(GcsClient, os.environ["TARGET"]))
"""


@pytest.fixture(scope="module")
def life():
    """What is seen of one local Ray, from its start on a short-lived thread to its owner's exit."""
    with bare_environment() as env, socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            env |= {name: url, name.upper(): url}
        env |= {"no_proxy": "", "NO_PROXY": "", "PYTHONUNBUFFERED": "1"}
        with script(ONE_LIFE, env) as process:
            seen = facts_of(process)
            owner = psutil.Process(process.pid)
            processes = owner.children(recursive=True)
            seen.hosts = listening_hosts([owner, *processes])
            seen.commands = [" ".join(p.cmdline()) for p in survivors(processes)]
            seen.stranger = run(STRANGER, env | {"TARGET": seen.address, "RAY_AUTH_MODE": "disabled"})
            print(file=process.stdin, flush=True)
            seen.printed = process.stdout.readline()
            seen.noise = "".join(process.communicate(timeout=60))
            seen.exit_code = process.returncode
        seen.survivors = survivors(processes)
        seen.files = os.listdir(env["HOME"])
        seen.proxy_was_called = bool(select.select([proxy], [], [], 0)[0])
    return seen


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@linux_only
class TestOwnRay:
    def test_starts_once_and_only_when_asked(self, life):
        assert (life.imported_early, life.statuses, life.heads) == (False, ["none", "own"], 1)

    def test_listens_on_loopback_only(self, life):
        assert len(life.hosts) >= 4
        assert all(host.is_loopback for host in life.hosts)

    def test_refuses_a_client_without_the_token(self, life):
        assert "token" in life.stranger.lower()

    def test_contacts_nothing(self, life):
        assert not life.proxy_was_called
        assert not [
            command for command in life.commands if "dashboard.py" in command or "agent.py" in command
        ]

    def test_prints_only_what_the_user_prints(self, life):
        assert (life.printed, life.noise, life.exit_code) == ("from an estimator\n", "", 0)

    def test_leaves_the_process_settings_alone(self, life):
        assert life.after == life.before
        assert (life.new_filters, life.logger_level) == ([], 0)

    def test_leaves_no_files_or_processes(self, life):
        assert (life.staged, life.files, life.survivors) == ([], [], [])

    def test_a_crash_costs_one_trial(self, life):
        assert [trial is not None for trial in life.trials] == [True, False, True]

    def test_trials_start_preloaded_yet_independent(self, life):
        first, _, last = life.trials
        assert first["preloaded"]
        assert first["limits"] == [[2], [1]]
        assert first["draw"] != last["draw"]

    def test_honours_a_runtime_environment(self, life):
        assert life.said == "by the user"


def test_a_killed_owner_leaves_nothing_and_stale_folders_are_swept(env):
    stale = Path(env["HOME"], "orchestrator-ray-stale")
    stale.mkdir()
    (stale / "running").touch()
    code = """
        import ray  # Before us, so that it has read its settings already.
        ensure_ray()
        busy = ray.remote(lambda: sum(range(10**12))).remote()
        pause(address=ray.get_runtime_context().gcs_address, ready=len(ray.wait([busy], timeout=1)[0]))
    """
    with script(code, env) as process:
        assert facts_of(process).address.startswith("127.0.0.1:")
        assert not stale.exists()
        processes = psutil.Process(process.pid).children(recursive=True)
    assert survivors(processes, seconds=20) == []
    assert os.listdir(env["HOME"]) == []


def test_a_notebook_cell_keeps_its_output_and_gains_none(env):
    code = """
        print("mine")
        ensure_ray()
        from ray import tune
        with quiet_tune() as folder:
            config = tune.RunConfig(folder.name, str(folder), verbose=0)
            assert not tune.Tuner(lambda _: {"score": 1}, run_config=config).fit().errors
    """
    cell = nbformat.v4.new_code_cell(PRELUDE + textwrap.dedent(code))
    nbclient.NotebookClient(nbformat.v4.new_notebook(cells=[cell])).execute(env=env)
    assert [output.get("text") for output in cell.outputs] == ["mine\n"]


def test_exit_during_the_start_is_clean(env):
    code = """
        threading.Thread(target=ensure_ray, daemon=True).start()
        while not psutil.Process().children():
            time.sleep(0.01)
        print(psutil.Process().children()[0].pid)
    """
    assert not psutil.pid_exists(int(run(code, env)))
    assert os.listdir(env["HOME"]) == []


@pytest.fixture(scope="module")
def cluster():
    with Cluster(head_cpus=0, jobs=True) as running:
        yield running


def test_own_ray_restarts_and_gives_way(cluster):
    code = f"""
        def works():
            import ray
            return ray.get(ray.remote(lambda: "works").remote()) == "works"

        import signal, tempfile
        os.environ["PYTHONSAFEPATH"] = "1"  # Neither of these may keep it from starting.
        tempfile.tempdir = tempfile.mkdtemp(prefix="é", dir=os.environ["HOME"])
        ensure_ray()
        import ray
        assert ray.get_runtime_context().gcs_address != {cluster.address!r}, "joined a cluster unasked"
        next(p for p in psutil.Process().children(recursive=True) if p.name() == "raylet").kill()
        while ray_is_alive():
            time.sleep(0.05)
        assert ray_status() == "none"
        ensure_ray()
        import warnings

        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        if not os.fork():
            signal.alarm(20)
            os._exit("forked" not in error_of(ensure_ray))
        assert os.wait()[1] == 0
        assert works()
        with quiet_tune():
            assert "running search" in error_of(ensure_ray, {cluster.address!r})

        ensure_ray({cluster.address!r})
        assert ray_status() == "theirs" and not psutil.Process().children()
        ray.shutdown()
        os.environ["RAY_ADDRESS"] = {cluster.address!r}
        ensure_ray("local"), ensure_ray("local")
        assert ray_status() == "own" and works()

        ray.init({cluster.address!r}, logging_level="ERROR")
        assert ray_status() == "theirs" and not psutil.Process().children()
        job = ray.get_runtime_context().get_job_id()
        ensure_ray(), ensure_ray({cluster.address!r})
        assert "ray.shutdown()" in error_of(ensure_ray, "127.0.0.2:1")
        assert ray.get_runtime_context().get_job_id() == job
    """
    assert run(code, cluster.env) == ""
    assert cluster.head.poll() is None


def test_bad_addresses_are_explained(cluster):
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as mute:
        closed.bind(("127.0.0.1", 0))
        code = f"""
            for port in {closed.getsockname()[1], mute.getsockname()[1]}:
                assert "No Ray cluster answers" in error_of(ensure_ray, f"127.0.0.1:{{port}}")
            assert "RAY_AUTH_TOKEN" in error_of(ensure_ray, {cluster.address!r})
            del os.environ["RAY_AUTH_TOKEN"]
            assert "RAY_AUTH_TOKEN" in error_of(ensure_ray, {cluster.address!r})
            for malformed in "ray://{cluster.address}", "127.0.0.1", "127.0.0.1:port":
                assert "HOST:PORT" in error_of(ensure_ray, malformed)
            os.environ["RAY_ADDRESS"] = {cluster.jobs_url!r}
            assert ray_status() == "theirs" and "orchestrator submit" in error_of(ensure_ray)
        """
        assert "Traceback" not in run(code, cluster.env | {"RAY_AUTH_TOKEN": "wrong"})


def test_a_test_cluster_is_guarded_and_can_lose_its_nodes(cluster):
    def jobs_status(headers):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return direct.open(
                urllib.request.Request(f"{cluster.jobs_url}/api/jobs/", headers=headers)
            ).status
        except urllib.error.HTTPError as error:
            return error.code

    assert jobs_status({}) == 401
    assert jobs_status({"Authorization": f"Bearer {cluster.env['RAY_AUTH_TOKEN']}"}) == 200

    node = cluster.add_node(cpus=1)
    code = """
        ensure_ray()
        import ray
        pause(inside=ray.get(ray.remote(lambda: (ensure_ray(), ray_status())).remote()))
        while ray.cluster_resources().get("CPU"):
            time.sleep(0.1)
        pause(alive=ray_is_alive())
        pause(alive=ray_is_alive(), error=error_of(ensure_ray))
    """
    with script(code, cluster.env | {"RAY_ADDRESS": cluster.address}) as process:
        assert facts_of(process).inside == [None, "theirs"]
        processes = [p for each in (cluster.head, node) for p in psutil.Process(each.pid).children(True)]
        assert {host.is_loopback for host in listening_hosts(processes)} == {True}
        cluster.remove_node(node)
        print(file=process.stdin, flush=True)
        assert facts_of(process).alive
        cluster.remove_node(cluster.head)
        print(file=process.stdin, flush=True)
        last = facts_of(process)
        assert not last.alive
        assert "No Ray cluster answers" in last.error
        assert process.communicate(timeout=60) == ("", "")
    assert survivors(processes) == []
