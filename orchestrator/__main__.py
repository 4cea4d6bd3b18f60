"""`python -m orchestrator`."""

from orchestrator.cli import main

main(prog_name="orchestrator")
