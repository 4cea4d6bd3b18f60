# Needs only Python 3.11 to 3.14 and make: every target sets up what it uses.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet

.PHONY: test test-lowest lint demo benchmark wheel

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest

# The tests on the oldest version of each dependency that pyproject.toml admits. Those need Python 3.11.
test-lowest: LOWEST = $(shell sed -n "/^dependencies/,/^]/s/^ *\"\([^>]*\)>=\([0-9.]*\).*/'\1==\2'/p" pyproject.toml)
test-lowest:
	$(MAKE) test VENV=build/lowest PINS="$(LOWEST)"

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python -m benchmarks

# The wheel that cluster.yaml installs on every node.
wheel: $(VENV)/.created
	rm -f dist/tuning_orchestrator-*.whl
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Python 3.11 to 3.14 is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.created
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml $(VENV)/.created
	$(INSTALL) --editable '.[$*]' $(PINS)
	@touch $@
