"""What `submit` sends."""

import os
import zipfile

import pytest
from click.testing import CliRunner

from orchestrator.cli import main
from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.upload import MAX_BYTES, prepare_upload
from orchestrator.cli.sweep_file.loading import load_sweep
from orchestrator.results import files
from orchestrator.results.storage import Store
from tests.cli.wine import call


def sent(sweep_file, target, folder="sent"):
    prepare_upload(sweep_file).write(target / "upload.zip", {})
    with zipfile.ZipFile(target / "upload.zip") as upload:
        upload.extractall(target / folder)
        return {name for name in upload.namelist() if not name.startswith(("orchestrator/", "searchers/"))}


def grow(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.truncate(size)


def test_only_what_the_file_names_is_sent_with_this_package(sweep_file, tmp_path):
    (sweep_file.parent / "time.py").write_text("import unrelated  # A local run imports Python's own time.")
    names = {name for name in sent(sweep_file, tmp_path) if ".dist-info/" not in name}
    assert names == {"sweep.yaml", "gated.py", "parts/gate.py", ".job/tables/0/wine.csv", on_head.JOB_SPEC}
    assert (tmp_path / "sent/sweep.yaml").read_text() == prepare_upload(sweep_file).text
    assert list((tmp_path / "sent/orchestrator").rglob("page.html")), "The report's template is missing."


def test_a_dry_run_lists_what_would_be_sent(sweep_file, address):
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
    upload = prepare_upload(sweep_file)
    files.replace(tmp_path / "sent/sweep.yaml", upload.text.encode(), sync=False)
    for name, path in upload.files.items():
        files.replace(tmp_path / "sent" / name, path.read_bytes(), sync=False)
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
    (line,) = call(f"submit project/sweep.yaml --address {address} --out out", 2).stderr.splitlines()
    assert "past the limit of 96.0 MiB. Put wine.csv" in line
    assert "URI" in line


def test_a_resume_sends_the_store_with_the_models_that_fit(sweep_file, tmp_path):
    out = tmp_path / "out"
    Store(out, "sweep").close()
    for name in ("searches/a/journal.arrows", "searches/a/model.pkl", "report.html", "my-notes.txt"):
        files.replace(out / name, b"x")
    grow(out / "searches/b/model.pkl", MAX_BYTES)
    names = {
        path.relative_to(out).as_posix() for path in prepare_upload(sweep_file).earlier_results(out).values()
    }
    assert names == {"manifest.json", "searches/a/journal.arrows", "searches/a/model.pkl"}
