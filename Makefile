PYTHON ?= python3
BIN := .venv/bin
LOCALES := src/foldwise/core/locales

.PHONY: demo test lint translations

demo: .venv/.base
	$(BIN)/foldwise demo

test: .venv/.dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Bring each catalogue up to date with the source's messages, then compile it.
translations: .venv/.dev
	$(BIN)/pybabel -q extract --no-default-keywords -k Message:1c,2 -k option:1c,2 --no-location -o .venv/foldwise.pot src
	$(BIN)/pybabel -q update -D foldwise -i .venv/foldwise.pot -d $(LOCALES) --ignore-obsolete --ignore-pot-creation-date --previous -w 110
	$(BIN)/pybabel compile -D foldwise -d $(LOCALES) --statistics

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ .venv/.base
