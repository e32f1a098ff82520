PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check
TORCH := torch==2.13.0; python_version < '3.15'

.PHONY: demo test lint

demo: .venv/has-product
	$(BIN)/timbrify demo

test: .venv/has-dev
	$(BIN)/python -m pytest

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml | $(BIN)/python
	$(PIP) "$(TORCH)" -e .
	touch $@

.venv/has-dev: pyproject.toml | $(BIN)/python
	$(PIP) "$(TORCH)" -e ".[dev]"
	touch $@ .venv/has-product
