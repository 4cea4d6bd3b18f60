import io
import sys
from pathlib import Path

import pytest

from orchestrator.cli.console import echo
from tests.cli.wine import MODULE, MORE, SWEEP, call, run

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("line", ["--debug report out", "report out --debug"])
def test_debug_lets_the_traceback_through(line, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.__excepthook__)
    with pytest.raises(ValueError, match="There is no folder"):
        call(line)


@pytest.mark.filterwarnings("always")
def test_a_secret_in_a_models_error_or_warning_is_not_shown_or_written():
    said = 'said = "https://me:hunter2@host"; __import__("warnings").warn(said); raise ValueError(said)'
    Path("own_trees.py").write_text(MODULE.replace("return super().fit(X, y)", said))
    result = run(SWEEP + MORE)
    output = result.stdout + result.stderr
    assert "Warning: https://<hidden>@host" in output
    assert "hunter2" not in output + Path("out/leaderboard.csv").read_text()


def test_an_error_does_not_show_the_password_of_a_uri():
    Path("sweep.yaml").write_text("data: s3://me:hunter2@bucket/t.csv")
    said = call("run sweep.yaml --dry-run", 2).stderr
    assert "@bucket/t.csv" in said
    assert "hunter2" not in said


def test_a_name_that_the_output_cannot_encode_is_escaped(monkeypatch):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, encoding="cp1252"))
    echo("東 é")
    assert written.getvalue().decode("cp1252").strip() == "\\u6771 é"


def test_a_usage_error_does_not_show_a_password():
    assert "(s3://<hidden>@bucket)" in call("report out s3://me:hunter2@bucket", 2).stderr


def test_debugs_traceback_does_not_show_a_password(monkeypatch, capsys):
    monkeypatch.setattr(sys, "excepthook", sys.__excepthook__)
    Path("own_trees.py").write_text("raise OSError('password: hunter2')")
    with pytest.raises(ValueError, match="importing own_trees") as raised:
        call("run sweep.yaml --dry-run --debug")
    sys.excepthook(raised.type, raised.value, raised.tb)
    assert "\nOSError: password: <hidden>\n" in capsys.readouterr().err
