# Every target sets up what it needs in a virtual environment. It takes Python 3.11 or later.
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
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "devrl needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# The tested torch goes in first. Left to choose, pip may fetch a CUDA build of several GB.
$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install torch==2.13.0
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@
