"""The head's check of its libraries. `test_folder.py` covers the chunks that it publishes."""

import json
import subprocess
import sys
import zipfile

import pytest

from orchestrator.cli.jobs import on_head
from orchestrator.cli.jobs.folder import unpack_chunk
from orchestrator.cli.jobs.upload import ENTRY_SCRIPT, prepare_upload
from orchestrator.results import files
from tests.cli.jobs.project import make_project


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """An upload, where the head would unpack it."""
    root = tmp_path_factory.mktemp("head")
    sweep_file = make_project(root)
    sweep_file.write_text(sweep_file.read_text() + "  boost: lightgbm.LGBMClassifier\n")
    prepare_upload(sweep_file).write(root / "upload.zip", {})
    folder = root / "session/runtime_resources/working_dir_files/sent"
    with zipfile.ZipFile(root / "upload.zip") as upload:
        upload.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def job_spec(unpacked):
    return json.loads((unpacked / on_head.JOB_SPEC).read_bytes())


def install(name, version, tmp_path, monkeypatch):
    metadata = f"Name: {name}\nVersion: {version}\n"
    files.replace(tmp_path / f"{name}-{version}.dist-info/METADATA", metadata.encode(), sync=False)
    monkeypatch.syspath_prepend(tmp_path)


def test_the_libraries_that_the_sweep_imports_must_match(job_spec):
    assert {"Python", "sklearn", "lightgbm"} <= job_spec["releases"].keys()


def test_the_heads_ray_or_pyarrow_need_only_be_new_enough(job_spec, tmp_path, monkeypatch):
    install("ray", "2.52.0", tmp_path, monkeypatch)
    install("pyarrow", "99.0.0", tmp_path, monkeypatch)
    assert on_head.library_problems(job_spec) == []


def test_a_library_that_is_too_old_is_named(job_spec, tmp_path, monkeypatch):
    install("ray", "2.51.2", tmp_path, monkeypatch)
    install("pyarrow", "14.0.2", tmp_path, monkeypatch)
    assert on_head.library_problems(job_spec) == [
        f"pyarrow is 14.0.2 there and must be at least {job_spec['requires']['pyarrow']}",
        f"ray is 2.51.2 there and must be at least {job_spec['requires']['ray']}",
    ]


def run_on_head(unpacked, job, job_spec, *python_options):
    """Run the job's script, expecting it to fail, and return its only chunk's header."""
    (unpacked / on_head.JOB_SPEC).write_text(json.dumps(job_spec))
    assert subprocess.run([sys.executable, *python_options, ENTRY_SCRIPT, job], cwd=unpacked).returncode == 1
    session = unpacked.parents[2]
    return unpack_chunk(session / "logs" / on_head.OUTBOX / job / "0.zip", session.parent / job)


@pytest.mark.posix
def test_a_head_with_other_libraries_only_reports_them(unpacked, job_spec):
    changed = job_spec | {
        "releases": job_spec["releases"] | {"lightgbm": "0.1", "rare": "2"},
        "requires": job_spec["requires"] | {"rarer": "1"},
    }
    header = run_on_head(unpacked, "other", changed)
    found = job_spec["releases"]["lightgbm"]
    problems = (
        f"lightgbm is {found} there and 0.1 here; rare is missing there and 2 here; rarer is missing there"
    )
    assert f"differs: {problems}. Install" in header.output
    assert (header.exit_code, header.offsets) == (1, {})


@pytest.mark.posix
def test_a_head_with_only_the_standard_library_says_what_it_lacks(unpacked, job_spec):
    assert "click is missing there" in run_on_head(unpacked, "bare", job_spec, "-I", "-S").output


@pytest.mark.posix
def test_a_secret_that_the_run_prints_is_not_published(unpacked, job_spec):
    (unpacked / "gated.py").write_text("print('password: hunter2'); raise SystemExit(1)")
    assert run_on_head(unpacked, "secret", job_spec).output == "password: <hidden>\n"
