PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test stress

demo: .venv/has-generation
	$(BIN)/synthgait demo

test: .venv/has-all,dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

# Kills, full disks, twin runs, long fuzzing and fresh installs. STRESS_SEED picks other moments.
stress: .venv/has-all,dev
	$(BIN)/pytest -n 2 tests/stress

# The marker file's name holds the extras to install.
.venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable ".[$*]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
