"""One module for each command. `orchestrator.cli` registers it with one line."""
