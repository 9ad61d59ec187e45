# Each target does its own set-up. It uses Python 3.14, since onnxruntime has no build for 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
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

# Apache Kafka on localhost:9092, until Ctrl-C. It needs Java 25 and Maven.
broker:
	$(PYTHON) tests/support/broker.py

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml
	$(BIN)/pip install --no-compile --editable '.[dev]'
	touch $@
