# Paths here are relative, so the folder's name may hold spaces.
PYTHON ?= python3
VENV := .venv/bin/python
INSTALL := $(VENV) -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo scan test test-agents lint constraints

demo: .venv/installed
	@$(VENV) -m rumen demo

scan: .venv/installed
	@$(VENV) -m rumen scan

test: .venv/installed-dev
	.ci/get-pgbouncer
	PYTHONDONTWRITEBYTECODE= $(VENV) -m pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

test-agents: .venv/installed-dev
	$(VENV) -m tests.agents $(AGENTS)

lint: .venv/installed-dev
	$(VENV) -m ruff check .
	$(VENV) -m ruff format --check .
	$(VENV) -m mypy
	.venv/bin/lint-imports --no-cache

constraints:
	$(VENV) -m pip freeze --exclude-editable > constraints.txt

$(VENV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rumen needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(VENV)
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(VENV)
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed
