"""`cluster.yaml` is valid for the installed Ray, and safe. Nothing here reaches AWS."""

import re
import sys
from importlib import metadata
from pathlib import Path

import jsonschema
import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from orchestrator.cli.jobs import node_files
from tests.versions import needs

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "cluster.yaml").read_text(encoding="utf-8")
PYTHON = "py{}{}".format(*sys.version_info)
WHEEL = "tuning_orchestrator-1.2.3-py3-none-any.whl"


@pytest.fixture
def config():
    """The file as `ray up` sees it, with Ray's defaults filled in."""
    return prepare_config(yaml.safe_load(TEXT))


@needs("ray", (2, 61), "`ray up` has no auth_mode")
def test_matches_rays_schema(config):
    validate_config(config)
    with pytest.raises(jsonschema.ValidationError):
        validate_config(config | {"max_wokrers": 1})


def test_the_head_runs_no_trials(config):
    head = config["available_node_types"][config["head_node_type"]]
    assert head["resources"] == {"CPU": 0}
    assert "--num-cpus=0" in config["head_start_ray_commands"][-1]


def test_the_head_is_on_demand(config):
    head = config["available_node_types"][config["head_node_type"]]
    assert "InstanceMarketOptions" not in head["node_config"]


@pytest.fixture
def workers(config):
    kinds = [
        kind for name, kind in config["available_node_types"].items() if name != config["head_node_type"]
    ]
    assert kinds
    return kinds


def test_workers_are_spot_instances(workers):
    assert all(worker["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"} for worker in workers)


def test_workers_scale_up_from_none(config, workers):
    assert all(worker["min_workers"] == 0 < worker["max_workers"] for worker in workers)
    assert "--autoscaling-config" in config["head_start_ray_commands"][-1]


def test_a_token_is_required(config):
    assert config["auth_mode"] == "token"


def test_the_dashboard_is_closed(config):
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1].split()
    assert "security_group" not in config["provider"]


def test_every_node_installs_the_named_wheel_with_pinned_libraries(config):
    [(remote, local)] = config["file_mounts"].items()
    assert f"node_files.py cluster.yaml {Path(local)}\n" in (ROOT / "Makefile").read_text(encoding="utf-8")
    for commands in (config["head_setup_commands"], config["worker_setup_commands"]):
        assert commands[0].endswith("-r requirements.txt")
        for command in commands:
            assert command.startswith(f"cd {remote} && pip install ")
            assert "-c constraints.txt" in command or "--no-deps" in command


def test_every_kind_of_node_has_the_one_machine_image(config):
    assert {kind["node_config"]["ImageId"] for kind in config["available_node_types"].values()} == {"FILL-IN"}


def prepare(folder, python, image):
    """What `make cluster` says about the file, filled in with these."""
    text = re.sub(r"-py\d+", f"-{python}", TEXT).replace("FILL-IN", image)
    (folder / "cluster.yaml").write_text(text, encoding="utf-8")
    (folder / WHEEL).touch()
    return node_files.main(folder / "cluster.yaml", folder)


def test_the_nodes_get_this_wheel(tmp_path):
    assert prepare(tmp_path, PYTHON, "ami-mine") is None
    assert (tmp_path / "requirements.txt").read_text(encoding="utf-8") == f"./{WHEEL}[cluster]\n"


def test_the_nodes_get_this_machines_versions(tmp_path):
    prepare(tmp_path, PYTHON, "ami-mine")
    pins = dict(
        line.split("==") for line in (tmp_path / "constraints.txt").read_text(encoding="utf-8").split()
    )
    for name in ("ray", "scikit-learn", "numpy", "scipy", "pandas", "pyarrow", "optuna", "lightgbm"):
        assert pins[name] == metadata.version(name)
    assert "tuning-orchestrator" not in pins


def test_another_python_or_a_missing_machine_image_is_caught_before_any_node_starts(tmp_path):
    assert f"Change py39 to {PYTHON}" in prepare(tmp_path, "py39", "ami-mine")
    assert "Fill in ImageId" in prepare(tmp_path, PYTHON, "FILL-IN")
    assert not (tmp_path / "requirements.txt").exists()
