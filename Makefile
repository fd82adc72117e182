PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

# Tests start dozens of interpreters, and each would compile the project anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmark reference

demo: .venv/has-base
	$(BIN)/micbench demo

# Many tests wait on real time, so there are more workers than a small machine has cores.
test: .venv/has-test
	$(BIN)/pytest -q -n 4 --dist worksteal

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports

benchmark: .venv/has-test .venv/has-peers
	$(BIN)/python -m tests.benchmarks.peers

reference: .venv/has-test
	$(BIN)/python docs/make_reference.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
