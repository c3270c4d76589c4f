# Each target sets up what it needs in .venv, so a fresh clone needs only Python 3.11+.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt

# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

# On two cores, a third worker uses the time that the others spend waiting on sockets.
WORKERS ?= 3

.PHONY: demo test lint docs bench

demo: .venv/core
	@$(BIN)/crdt-memory demo

test: .venv/test
	$(BIN)/pytest -n $(WORKERS) --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/python -m tests.surface.reference
	$(BIN)/python -m tests.cli.reference

bench: .venv/dev
	$(BIN)/python -m bench.speed --write-docs $(if $(RELEASE),--release $(RELEASE))
	$(BIN)/python -m bench.speed.starts --write-docs
	$(BIN)/python -m bench.scale --write-docs $(if $(SIZES),--sizes $(SIZES))

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "crdt-memory needs Python 3.11+. Try: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

.venv/test .venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[$(@F)]'
	@touch $@
