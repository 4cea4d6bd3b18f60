"""The commands' options, and the mistakes that they catch."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.wine import call


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from orchestrator.cli import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "sys.exit(sorted({'numpy', 'pandas', 'pydantic', 'ray', 'sklearn'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--dry-run" in done.stdout


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run sweep.yaml", "Missing option '--out'"),
        ("run sweep.yaml --out out --cv 3", "Set `cv` in the sweep file"),
        ("run sweep.yaml --out out --target kind", "--target is for a table"),
        ("run nothing.yaml --out out", "cannot read it"),
        ("run wine.csv --out out", "needs --target"),
        ("run wine.csv --target knd --out out", "Did you mean 'kind'"),
        ("run wine.csv --target kind --out out --holdout 20", "holdout"),
        ("run sweep.yaml --out . --inline", "not a folder of stored results"),
        ("run sweep.yaml --out . --dry-run", "not a folder of stored results"),
        ("run sweep.yaml --out s3://bucket/out --inline", "--out must be a local path"),
        ("submit sweep.yaml --address ray://a --out s3://bucket/out", "--out must be a local path"),
        ("report out --out gs://bucket/report.html", "--out must be a local path"),
        ("predict out wine.csv --out s3://bucket/new.csv", "--out must be a local path"),
        ("status s3://bucket/out", "DIR must be a local path"),
        ("report out", "There is no folder"),
        ("predict out wine.csv --out wine.csv --overwrite", "the table itself"),
        ("report out --out wine.csv --overwrite", "must end in .html"),
        ("rn", "No such command"),
    ],
)
def test_a_mistake_exits_with_2_after_one_line(line, message):
    (said,) = call(line, 2).stderr.splitlines()
    assert said.startswith("Error: ")
    assert message in said
    assert not Path("out").exists()


@pytest.mark.usefixtures("finished")
@pytest.mark.parametrize(
    ("line", "name"), [("predict out wine.csv", "mine.csv"), ("report out", "mine.html")]
)
def test_a_file_is_replaced_only_on_request(line, name):
    Path(name).write_text("mine")
    assert "--overwrite" in call(f"{line} --out {name}", 2).stderr
    assert Path(name).read_text() == "mine"
    call(f"{line} --out {name} --overwrite")
    assert Path(name).read_text() != "mine"
