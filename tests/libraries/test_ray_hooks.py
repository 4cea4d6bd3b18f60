"""What we replace, set or parse in Ray, where a change on Ray's side would raise no error of its own.

A private name that is only read or called needs no row: it fails in every test that runs Ray.
"""

import inspect
import mmap
import pkgutil
import re
from pathlib import Path

import pytest
import ray

RAY = Path(ray.__file__).parent
OURS = Path(__file__).parents[2] / "orchestrator"
WORKER, SERVICES, NODE = "ray._private.worker:", "ray._private.services:", "ray._private.node:Node."
CONTROLLER = "ray.tune.execution.tune_controller:TuneController."
ACTORS = "ray.air.execution._internal.actor_manager:RayActorManager."

#: By module of ours: a function of Ray's, and the code in it through which our change takes effect.
HOOKS = {
    "ray_driver": [
        (WORKER + "init", "ray._private.utils.set_sigterm_handler("),
        (WORKER + "init", '"_skip_env_hook"'),
        (WORKER + "_maybe_modify_runtime_env", "ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV"),
        (WORKER + "connect", "target=listen_error_messages"),
        (WORKER + "connect", "partial(print_to_stdstream,"),
        (WORKER + "Worker.print_logs", "self.threads_stopped.is_set()"),
        (WORKER + "shutdown", "_global_node.kill_all_processes("),
        (SERVICES + "get_node_ip_address", "ray_constants.ENABLE_RAY_CLUSTER"),
    ],
    "keeper": [
        (SERVICES + "start_raylet", "= start_ray_process("),
        (SERVICES + "start_log_monitor", "= start_ray_process("),
        (SERVICES + "start_raylet", '"--dashboard_agent_command='),
        (SERVICES + "start_raylet", '"--python_worker_command='),
        (SERVICES + "start_raylet", '"--runtime_env_agent_command='),
        (NODE + "start_head_processes", "self.start_api_server("),
        (NODE + "__init__", '"default_worker.py"'),
    ],
    "quiet_tune": [
        ("ray._private.auto_init_hook:auto_init_ray", "if enable_auto_connect"),
        ("ray.tune.progress_reporter:_detect_reporter", "if IS_NOTEBOOK"),
    ],
    "tune_adapter": [
        ("ray.tune.registry:_Registry._register_atexit", "atexit.register(_unregister_all)"),
        ("ray.tune.execution.class_cache:_ActorClassCache.get", "if trainable_cls not in self._cache"),
        (CONTROLLER + "_schedule_trial_actor", "self._class_cache.get(trainable_cls)"),
        (CONTROLLER + "_trial_task_failure", "self._process_trial_failure(trial, exception="),
        (ACTORS + "_schedule_tracked_actor_task", "self._actor_task_failed("),
    ],
    "local_ray": [
        ("ray.util.client:ray.is_connected", "get_context().is_connected("),
        ("ray._private.worker", "atexit.register(shutdown,"),
    ],
    "TuneSearcher": [
        ("ray.tune.search:Searcher.__init__", "self._metric = metric"),
        ("ray.tune.search:Searcher.__init__", "self._mode = mode"),
    ],
}


def holds(file, text):
    with (RAY / file).open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(text.encode()) >= 0


@pytest.mark.parametrize("module", HOOKS)
def test_ray_still_goes_through_what_we_replace(module):
    for function, code in HOOKS[module]:
        assert code in inspect.getsource(pkgutil.resolve_name(function)), function


def test_ray_still_reads_every_variable_that_we_name():
    ours = "".join(path.read_text() for path in OURS.rglob("*.py"))
    names = set(re.findall(r"\b(?:RAY|TUNE)_[A-Za-z_]+", ours))
    assert "TUNE_DISABLE_SIGINT_HANDLER" in names
    folders = ("_common", "_private", "air", "dashboard", "train/constants.py", "tune")
    paths = [path for name in folders for path in [RAY / name, *(RAY / name).rglob("*.py")] if path.is_file()]
    read = set(re.findall(rb"(?:RAY|TUNE)_[A-Za-z_]+", b"".join(path.read_bytes() for path in paths)))
    # The native code adds the prefix to the names of its settings.
    native = {name for name in names if name.encode() not in read}
    assert [name for name in native if not holds("_raylet.so", name.removeprefix("RAY_"))] == []


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("core/src/ray/raylet/raylet", "low on memory"),
        ("core/src/ray/raylet/raylet", "actual memory used="),
        ("core/src/ray/gcs/gcs_server", "SYSTEM_ERROR"),
        ("core/src/ray/gcs/gcs_server", "INTENDED_USER_EXIT"),
        ("exceptions.py", "Failed to set up runtime environment"),
    ],
)
def test_rays_errors_still_have_the_words_that_we_look_for(file, text):
    assert any(text in path.read_text() for path in (OURS / "execution").glob("*.py"))
    assert holds(file, text)


def test_tunes_loop_draws_only_from_the_generators_that_we_replace():
    paths = [path for package in ("air", "tune") for path in (RAY / package / "execution").rglob("*.py")]
    drawing = {path.stem for path in paths if re.search(r"\brandom\.\w+\(", path.read_text())}
    assert drawing == {"actor_manager", "event_manager"}
