# Each target does its own set-up, and needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
# Modules are compiled when first imported, rather than all of torch at install.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint broker

demo: .venv/installed
	$(BIN)/egzsl-daemon demo

test: .venv/installed
	$(BIN)/pytest --numprocesses 2

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Apache Kafka on localhost:9092, until Ctrl-C. It needs Java 17 and Maven.
broker:
	$(PYTHON) tests/support/broker.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --editable '.[dev]'
	touch $@
