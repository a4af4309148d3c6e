PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --editable .
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--no-annotate --custom-compile-command "make lock"
# If the settings don't load, `bridge serve` says why.
FLOWS := $(BIN)/python -c 'from bridge.settings import Settings; print(Settings.load().flows)' 2>/dev/null

.PHONY: run test lint lock bench soak

run: $(VENV)/run.installed
	@flows=$$($(FLOWS)); BRIDGE_FLOWS="$${flows:-examples/flows}" exec $(BIN)/bridge serve

# More workers than cores, since the tests mostly wait.
test: $(VENV)/dev.installed
	$(BIN)/pytest -n 6 --dist worksteal

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Keeps the present versions where it can. To move them: make lock UPGRADE=--upgrade
lock: $(VENV)/dev.installed
	$(COMPILE) $(UPGRADE) --extra dev -o requirements/dev.txt
	$(COMPILE) --constraint requirements/dev.txt -o requirements/run.txt

bench: $(VENV)/dev.installed
	$(BIN)/python -m benchmarks

soak: $(VENV)/dev.installed
	$(BIN)/python -m benchmarks.soak

$(VENV)/%.installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	@echo "Installing $< into $(VENV)"
	@$(INSTALL) --requirement $<
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("The bridge needs Python 3.11 or newer. Name one: make run PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)
