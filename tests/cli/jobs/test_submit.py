"""`orchestrator submit`, end to end, on a real head without CPUs and two worker nodes.

Where this user may make mount namespaces, each node has a private disk, and none can see the user's files.
"""

import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pandas as pd
import pytest

from orchestrator.results.storage import log
from tests.cli.jobs.project import make_project
from tests.cli.jobs.waiting import wait_for
from tests.clusters import Cluster
from tests.versions import needs

pytestmark = [
    pytest.mark.ray,
    pytest.mark.posix,
    needs("ray", (2, 53), "a head with a token cannot hand back files"),
]

# HOME holds the folders of all nodes, and the file that keeps a head from asking who hosts it.
PRIVATE_DISK = """
mount -t tmpfs none "$0" && mount -t tmpfs none "$HOME" && echo {} > "$HOME/ray_bootstrap_config.yaml" &&
mkdir "$PWD" && cd "$PWD" && exec "$@"
"""


def can_mount(folder):
    command = ["unshare", "--mount", "mount", "-t", "tmpfs", "none", folder]
    return bool(shutil.which("unshare")) and subprocess.run(command, capture_output=True).returncode == 0


class Site:
    """A cluster whose nodes hold fits of the user's own model at a gate, and a laptop that talks to it."""

    def __init__(self, laptop, gate, stack, workers):
        self.laptop, self.gate, self._stack = laptop, gate, stack
        self.private = can_mount(laptop)
        wrapper = ("unshare", "--mount", "sh", "-c", PRIVATE_DISK, laptop) if self.private else ()
        self.cluster = stack.enter_context(Cluster(head_cpus=0, jobs=True, wrapper=wrapper))
        self.nodes = {
            number: self.cluster.add_node(wrapper=("env", f"GATE={gate}", f"NODE_NUMBER={number}"))
            for number in map(str, range(workers))
        }

    def start(self, *arguments, **environment):
        # RAY_ADDRESS must not outrank --address, and the laptop's variables must stay on it.
        own = {"RAY_ADDRESS": self.cluster.env["RAY_USAGE_STATS_REPORT_URL"], "LAPTOP_SECRET": "hunter2"}
        command = self._stack.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "orchestrator", *arguments],
                cwd=self.laptop,
                env=self.cluster.env | own | environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        self._stack.callback(command.kill)
        return command

    def submit(self, out, *more, **environment):
        address = self.cluster.jobs_url
        return self.start(
            "submit", "project/sweep.yaml", "--address", address, "--out", out, *more, **environment
        )

    def close_gate(self):
        for file in self.gate.iterdir():
            file.unlink()

    def open_gate(self):
        (self.gate / "open").touch()

    def wait_at_gate(self, command, out):
        """The node that is in a fit, once results from before the gate are on the laptop."""

        def held():
            assert command.poll() is None, command.stdout.read()
            return records(self.laptop / out) and list(self.gate.iterdir())

        return self.nodes[wait_for(held)[0].name]


def ended(command, code):
    output = command.stdout.read()
    assert command.wait() == code, output
    assert "Traceback" not in output, output
    return output


def read_until(command, text):
    output = ""
    while text not in output:
        line = command.stdout.readline()
        assert line, output
        output += line
    return output


def records(folder):
    """When each stored fit began."""
    journals = folder.glob("searches/*/journal.arrows")
    return {
        (path.parent.name, r.trial, r.fold): r.started for path in journals for r in log.read(path).records
    }


def leaderboard(folder):
    table = pd.read_parquet(folder / "leaderboard.parquet")
    return table.drop(columns=[name for name in table if "time" in name or "seconds" in name])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    laptop = tmp_path_factory.mktemp("laptop")
    make_project(laptop)
    with ExitStack() as stack:
        yield Site(laptop, tmp_path_factory.mktemp("gate"), stack, workers=2)


@pytest.fixture(scope="module")
def local(site):
    ended(site.start("run", "project/sweep.yaml", "--out", "local", "--inline"), 0)
    table = leaderboard(site.laptop / "local")
    assert {"tree", "own"} <= set(table["model"][table["status"] == "complete"])
    return table


@pytest.fixture(scope="module")
def eventful_job(site):
    """One job: its first follower is interrupted, a second attaches, and a node is lost in a fit."""
    first = site.submit("out")
    node = site.wait_at_gate(first, "out")
    first.send_signal(signal.SIGINT)
    detached, status = ended(first, 130), ended(site.start("status", "out"), 0)
    second = site.submit("out")
    attached = read_until(second, "the job")
    site.cluster.remove_node(node)
    site.open_gate()
    return SimpleNamespace(detached=detached, status=status, attached=attached + ended(second, 0))


@pytest.mark.parametrize("token", [{"RAY_AUTH_MODE": "disabled"}, {"RAY_AUTH_TOKEN": "0" * 64}])
def test_a_client_without_the_token_is_refused(site, token):
    output = ended(site.submit("refused", **token), 2)
    assert output.startswith(
        f"Error: The token for the cluster at {site.cluster.jobs_url} is missing or wrong"
    )
    assert not (site.laptop / "refused").exists()


@pytest.mark.usefixtures("eventful_job")
def test_the_leaderboard_equals_the_local_runs_although_a_node_was_lost(site, local):
    pd.testing.assert_frame_equal(leaderboard(site.laptop / "out"), local)


@pytest.mark.usefixtures("eventful_job")
def test_no_disk_was_shared(site):
    if not site.private:
        pytest.skip("Private disks need root and unshare.")
    assert not list(site.cluster.folder.rglob("session_*"))
    assert (site.laptop / "out/report.html").stat().st_size > 2**20


def test_ctrl_c_detaches_from_a_job_that_runs_on(eventful_job):
    assert "orchestrator stop out" in eventful_job.detached
    assert ": running." in eventful_job.status


def test_repeating_the_command_attaches(eventful_job):
    assert "Attached to the job" in eventful_job.attached
    assert "Report: out/report.html" in eventful_job.attached


def test_no_secret_is_shown_or_stored(site, eventful_job):
    shown = "".join(vars(eventful_job).values()).encode()
    stored = [path.read_bytes() for path in (site.laptop / "out").rglob("*") if path.is_file()]
    for secret in (site.cluster.env["RAY_AUTH_TOKEN"], "hunter2"):
        assert not any(secret.encode() in content for content in [shown, *stored])


@pytest.mark.usefixtures("eventful_job")
def test_a_finished_sweep_is_not_run_again(site):
    assert ended(site.submit("out"), 0) == "This sweep is finished. Its results are in out.\n"


@pytest.mark.usefixtures("eventful_job")
def test_a_large_model_from_the_cluster_predicts_here(site):
    ended(site.start("predict", "out", "tables/wine.csv", "--model", "own", "--out", "wine.parquet"), 0)
    assert max(model.stat().st_size for model in site.laptop.glob("out/searches/*/model.pkl")) > 30 * 2**20
    predicted = pd.read_parquet(site.laptop / "wine.parquet")["prediction"].astype(int)
    assert (predicted == pd.read_csv(site.laptop / "tables/wine.csv")["target"]).mean() > 0.9


@pytest.mark.usefixtures("eventful_job")
def test_a_job_that_was_stopped_then_lost_its_head_is_resumed_from_what_came_back(site, local):
    site.close_gate()
    follower = site.submit("again")
    site.wait_at_gate(follower, "again")
    follower.kill()
    assert "stopped. All its results are here." in ended(site.start("stop", "again"), 0)
    assert "exit code 130" in ended(site.start("status", "again"), 130)
    before = records(site.laptop / "again")

    follower = site.submit("again", "--patience", "1")
    assert "the results so far" in read_until(follower, "Started the job")
    site.cluster.remove_node(site.cluster.head)
    assert "Repeat submit" in ended(follower, 1)

    with ExitStack() as stack:
        other = Site(site.laptop, site.gate, stack, workers=1)
        other.open_gate()
        output = ended(other.submit("again"), 0)
    assert "Resuming from what came back" in output
    assert before.items() < records(site.laptop / "again").items()
    pd.testing.assert_frame_equal(leaderboard(site.laptop / "again"), local)
