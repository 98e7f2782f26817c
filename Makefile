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

# Kills, full disks, twin runs and long fuzzing. STRESS_SEED picks other moments.
stress: .venv/has-all,dev
	$(BIN)/pytest -n 2 tests/stress

# The marker file's name holds the extras to install.
.venv/has-%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
