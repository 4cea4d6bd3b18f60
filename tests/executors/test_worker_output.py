import subprocess
import sys

from orchestrator.executors.ray_driver import _print_worker_output

FINALISERS = """
import sys
class Raises:
    def __init__(self, error): self.error = error
    def __del__(self): raise self.error
Raises(ValueError("the user's")), Raises(SystemExit(1))
print("the end", file=sys.stderr)
"""


def test_a_workers_output_is_shown_but_for_an_exit_in_a_finaliser(capsys):
    printed = subprocess.run([sys.executable, "-c", FINALISERS], capture_output=True, text=True).stderr
    _print_worker_output({"pid": 7, "is_err": True, "lines": printed.splitlines()})
    shown = capsys.readouterr().err
    assert (printed.count("Exception ignored"), shown.count("Exception ignored")) == (2, 1)
    assert shown.endswith("ValueError: the user's\nthe end\n")
