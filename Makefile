# Every target sets up what it needs in a virtual environment. It takes Python 3.14 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint install

# For example: make demo DEMO_FLAGS="--seed 3"
demo: install
	$(BIN)/devrl demo $(DEMO_FLAGS)

test: install
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal -m "not slow"

test-slow: install
	$(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/.installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "devrl needs Python 3.14 or later: try make PYTHON=python3.14")'
	$(PYTHON) -m venv $(VENV)

# One test needs dm_control. That asks for labmaze, which has no build for this Python and serves only its mazes.
$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[dev]"
	$(BIN)/python -m pip install --no-deps dm-control
	touch $@
