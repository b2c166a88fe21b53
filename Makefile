PYTHON ?= python3
BIN := .venv/bin
FLOORS := .venv-floors
PYTEST := -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test floors lint translations

demo: .venv/.base
	$(BIN)/foldwise demo

test: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python $(PYTEST)

# The same tests on the lowest version of each library that pyproject.toml allows. It needs Python 3.11 to 3.13.
floors: $(FLOORS)/.installed
	OPENBLAS_NUM_THREADS=1 $(FLOORS)/bin/python $(PYTEST)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Bring each catalogue up to date with the source's messages, then compile it.
translations: .venv/.dev
	$(BIN)/python scripts/translations.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ .venv/.base

$(FLOORS)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(FLOORS)
	sed -nE 's/^ +"(.+)>=(.+)",$$/\1==\2/p' pyproject.toml > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install -q --no-compile -r $(FLOORS)/floors.txt -e '.[dev]'
	touch $@
