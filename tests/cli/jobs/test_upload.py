"""What `submit` sends, and what it refuses before it contacts a cluster."""

import json
import os
import socket
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner

from orchestrator.cli import main
from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.parcels import unpack
from orchestrator.cli.jobs.ticket import lock_folder
from orchestrator.cli.jobs.upload import ENTRY_SCRIPT, MAX_BYTES, prepare_upload
from orchestrator.cli.sweep_file.loading import load_sweep
from orchestrator.results import files
from orchestrator.results.storage import Store
from tests.cli.jobs.project import make_project


@pytest.fixture
def sweep_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_project(tmp_path)


@pytest.fixture
def address():
    """A port of ours that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}"


def refusal(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code in (1, 2)
    [line] = result.output.splitlines()
    return line


def sent(sweep_file, target, folder="sent"):
    prepare_upload(sweep_file).write(target / "upload.zip", {})
    with zipfile.ZipFile(target / "upload.zip") as upload:
        upload.extractall(target / folder)
        return {name for name in upload.namelist() if not name.startswith(("orchestrator/", "searchers/"))}


def grow(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(size)


def test_only_what_the_file_names_is_sent_and_listed(sweep_file, tmp_path, address):
    (sweep_file.parent / "time.py").write_text("import unrelated  # A local run imports Python's own time.")
    names = {name for name in sent(sweep_file, tmp_path) if ".dist-info/" not in name}
    assert names == {"sweep.yaml", "gated.py", "parts/gate.py", ".job/tables/0/wine.csv", on_head.JOB_SPEC}
    assert (tmp_path / "sent/orchestrator/plots/report/page.html").exists()
    listing = CliRunner().invoke(
        main, ["submit", str(sweep_file), "--address", address, "--out", "o", "--dry-run"]
    )
    shown = [line.partition("iB  ")[2].replace(os.sep, "/") for line in listing.output.splitlines()[1:]]
    assert shown == ["sweep.yaml", "gated.py", "parts/gate.py", "../tables/wine.csv", "this package's code"]


def test_the_file_means_the_same_on_the_cluster(sweep_file, tmp_path):
    sweep_file.write_text(
        """
data:
  - &wine {path: ../tables/wine.csv, target: no, drop: [2024-01-01, "1e3", 温度]}
  - {<<: *wine, name: twin}
  - {path: "s3://key:secret@bucket/far.csv", target: y}
models:
  z: {estimator: a.B, params: {tol: 1e-8, weights: {1: 2.0}, word: "0o7"}, space: {b: [null, yes], a: [.inf]}}
  a: a.B
""",
        encoding="utf-8",
    )
    sent(sweep_file, tmp_path)
    here, there = load_sweep(sweep_file), load_sweep(tmp_path / "sent/sweep.yaml")
    but_paths = {"data": {"__all__": {"path"}}}
    assert repr(there.model_dump(exclude=but_paths)) == repr(here.model_dump(exclude=but_paths))
    assert [table.label for table in there.data] == ["wine", "twin", "far"]
    assert there.location(there.data[1]).read_bytes() == (tmp_path / "tables/wine.csv").read_bytes()
    assert there.data[2].path == here.data[2].path


@pytest.mark.parametrize("name", ["project/parts/gate.py", "tables/wine.csv", "project/sweep.yaml"])
def test_a_change_to_any_input_makes_another_job(sweep_file, tmp_path, name):
    before = prepare_upload(sweep_file).digest
    (sweep_file.parent / "unrelated.py").write_text("changed = True")
    assert prepare_upload(sweep_file).digest == before
    (tmp_path / name).write_text((tmp_path / name).read_text() + "seed: 1\n")
    assert prepare_upload(sweep_file).digest != before


def test_too_much_is_refused_before_the_cluster_is_contacted(sweep_file, tmp_path, address):
    grow(tmp_path / "tables/wine.csv", MAX_BYTES)
    line = refusal("submit", sweep_file, "--address", address, "--out", "out")
    assert "past the limit of 96.0 MiB. Put wine.csv" in line
    assert "URI" in line


def test_a_resume_sends_the_store_and_the_models_that_fit(sweep_file, tmp_path):
    out = tmp_path / "out"
    Store(out, "sweep").close()
    for name in ("searches/a/journal.arrows", "searches/a/model.pkl", "report.html", "my-notes.txt"):
        files.replace(out / name, b"x")
    grow(out / "searches/b/model.pkl", MAX_BYTES)
    names = {
        path.relative_to(out).as_posix() for path in prepare_upload(sweep_file).earlier_results(out).values()
    }
    assert names == {"manifest.json", "searches/a/journal.arrows", "searches/a/model.pkl"}


@pytest.fixture
def head(sweep_file, tmp_path):
    """An upload as the head unpacks it, and its order."""
    sweep_file.write_text(sweep_file.read_text() + "  boost: lightgbm.LGBMClassifier\n")
    (packages := tmp_path / "session/runtime_resources").mkdir(parents=True)
    sent(sweep_file, packages, "working_dir_files/sent")
    unpacked = packages / "working_dir_files/sent"
    return unpacked, json.loads((unpacked / on_head.JOB_SPEC).read_bytes())


@pytest.mark.posix
def test_a_head_with_other_libraries_runs_nothing_and_says_so(head, tmp_path):
    unpacked, order = head
    assert {"Python", "sklearn", "lightgbm"} <= order["releases"].keys()
    found = order["releases"]["lightgbm"]
    order["releases"] |= {"lightgbm": "0.1", "rare": "2"}
    order["requires"]["rarer"] = "1"
    (unpacked / on_head.JOB_SPEC).write_text(json.dumps(order))
    assert subprocess.run([sys.executable, ENTRY_SCRIPT, "name"], cwd=unpacked).returncode == 1
    note = unpack(tmp_path / "session/logs" / on_head.OUTBOX / "name/0.zip", tmp_path / "out")
    faults = (
        f"lightgbm is {found} there and 0.1 here; rare is missing there and 2 here; rarer is missing there"
    )
    assert f"differs: {faults}. Install" in note.output
    assert (note.exit_code, note.offsets) == (1, {})


@pytest.mark.parametrize(
    ("name", "version", "passes"),
    [
        *(("ray", version, True) for version in ("2.52.0", "2.100.1", "3.0.0.dev0")),
        *(("ray", version, False) for version in ("2.51.2", "2.9.3")),
        *(("pyarrow", version, True) for version in ("15.0.0", "99.0.0")),
        *(("pyarrow", version, False) for version in ("14.0.2", "9.0.0")),
    ],
)
def test_the_heads_ray_and_pyarrow_need_only_be_new_enough(
    head, tmp_path, monkeypatch, name, version, passes
):
    _, order = head
    files.replace(
        tmp_path / f"site/{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n".encode()
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    too_old = f"{name} is {version} there and must be at least {order['requires'][name]}"
    assert on_head.shortcomings(order) == ([] if passes else [too_old])


def test_mistakes_get_one_line(sweep_file, tmp_path, address):
    def submit(address, out="out"):
        return refusal("submit", sweep_file, "--address", address, "--out", out)

    assert "Jobs address" in submit(address.replace("http", "ray"))
    assert "hunter2" not in (line := submit(address.replace("//", "//me:hunter2@")))
    assert "cannot hold credentials" in line
    assert "not a folder of stored results" in submit(address, "project")
    assert not (tmp_path / "out").exists()
    for command in ("status", "stop", "fetch"):
        assert "No job was submitted" in refusal(command, "project")


def test_an_address_where_nothing_answers_is_named(sweep_file, address):
    command = [sys.executable, "-m", "orchestrator", "submit", sweep_file, "--address", address, "--out", "o"]
    done = subprocess.run(
        command, env=os.environ | {"RAY_AUTH_MODE": "disabled"}, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert (
        done.stderr == f"Error: No cluster answers at {address}. Check the address, and any tunnel to it.\n"
    )


def test_a_folder_has_one_writer(tmp_path):
    with Store(tmp_path, "sweep"), pytest.raises(ValueError, match="Another command"), lock_folder(tmp_path):
        pass
