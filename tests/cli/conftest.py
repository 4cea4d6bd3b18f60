import shutil
from types import SimpleNamespace

import pytest

from tests.cli.wine import MORE, SWEEP, run, working_in, write_project


@pytest.fixture
def folder(tmp_path):
    """Work in a new project."""
    write_project(tmp_path)
    with working_in(tmp_path):
        yield tmp_path


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """A project in which two models were swept into `out`, and what that printed. No test changes it."""
    project = tmp_path_factory.mktemp("finished")
    write_project(project)
    with working_in(project):
        printed = run(SWEEP + MORE, "--progress")
    return SimpleNamespace(folder=project, stdout=printed.stdout, stderr=printed.stderr)


@pytest.fixture
def finished(first_run, tmp_path):
    """Work in a copy of the first run's project."""
    shutil.copytree(first_run.folder, tmp_path, dirs_exist_ok=True)
    with working_in(tmp_path):
        yield tmp_path
