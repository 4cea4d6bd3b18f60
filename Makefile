# Needs only Python 3.11 or newer and make: every target sets up what it uses.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet

.PHONY: test test-quick test-lowest lint docs demo benchmark wheel cluster

test: test-quick
	$(BIN)/python -m pytest -m ray

# The tests that start no Ray.
test-quick: $(VENV)/.installed-test
	$(BIN)/python -m pytest -m "not ray" --numprocesses logical --dist worksteal

# The tests on the oldest version of each dependency that pyproject.toml admits. Those need Python 3.11.
test-lowest: build/lowest.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] == (3, 11) or sys.exit("Python 3.11 is needed: try make PYTHON=python3.11")'
	$(MAKE) test VENV=build/lowest PINS="--requirement $<"

build/lowest.txt: pyproject.toml
	@mkdir -p build
	sed -n 's/^ *"\([^"]*\)>=\([^"]*\)",.*/\1==\2/p' $< > $@

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --platform linux
	$(BIN)/mypy --platform darwin
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports

docs: $(VENV)/.installed-docs
	$(BIN)/mkdocs build --strict

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python -m benchmarks

wheel: $(VENV)/.created
	rm -f dist/tuning_orchestrator-*.whl
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

# What cluster.yaml installs on every node: the wheel, and the library versions that PYTHON has.
cluster: wheel
	$(PYTHON) -P orchestrator/cli/jobs/node_files.py cluster.yaml dist

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.installed: pyproject.toml $(VENV)/.created
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml $(VENV)/.created
	$(INSTALL) --editable '.[$*]' $(PINS)
	@touch $@
