import sys

import pytest

from orchestrator.cli.sweep_file.loading import load_sweep
from tests.cli.sweep_file.mixed import mixed


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    mixed(120).to_csv(tmp_path / "t.csv", index=False)

    def load(text):
        (tmp_path / "sweep.yaml").write_text(text)
        return load_sweep(tmp_path / "sweep.yaml")

    return load
