"""`cluster.yaml` is valid for the installed Ray, and safe. Nothing here reaches AWS."""

import tomllib
from pathlib import Path

import jsonschema
import pytest
import ray
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

ROOT = Path(__file__).parents[2]


@pytest.fixture
def config():
    """The file as `ray up` sees it, with Ray's defaults filled in."""
    return prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))


def test_matches_rays_schema(config):
    validate_config(config)
    with pytest.raises(jsonschema.ValidationError):
        validate_config(config | {"max_wokrers": 1})


def test_head_is_on_demand_and_runs_no_trials(config):
    head = config["available_node_types"][config["head_node_type"]]
    assert head["resources"] == {"CPU": 0}
    assert "--num-cpus=0" in config["head_start_ray_commands"][-1]
    assert "InstanceMarketOptions" not in head["node_config"]


def test_workers_are_spot_and_scale_from_none(config):
    workers = [
        kind for name, kind in config["available_node_types"].items() if name != config["head_node_type"]
    ]
    assert workers
    for worker in workers:
        assert worker["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
        assert worker["min_workers"] == 0 < worker["max_workers"]
    assert "--autoscaling-config" in config["head_start_ray_commands"][-1]


def test_token_is_required_and_the_dashboard_is_closed(config):
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1].split()
    assert "security_group" not in config["provider"]


def test_every_node_installs_this_checkouts_wheel(config):
    name = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["name"]
    [(remote, local)] = config["file_mounts"].items()
    assert f"--wheel-dir {Path(local)} " in (ROOT / "Makefile").read_text()
    for commands in (config["head_setup_commands"], config["worker_setup_commands"]):
        assert f"{remote}/{name.replace('-', '_')}-*.whl" in commands[0]
        assert not any(name in command for command in commands)  # By name, pip would look in a registry.


def test_image_has_the_release_of_ray_that_we_use(config):
    major, minor, _ = ray.__version__.split(".")
    assert config["docker"]["image"].startswith(f"rayproject/ray:{major}.{minor}.")
