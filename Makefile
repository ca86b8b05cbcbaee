PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile -c constraints.txt -e '.[dev]'
	@# pip would compile on one core, and the libraries' own tests too. A few of their files are for a newer Python.
	$(BIN)/python -m compileall -qq -j 0 -x '/tests?/' .venv/lib || true
	touch $@

demo: install
	$(BIN)/kgloom run demo

test: install
	$(BIN)/python -m compileall -q flows tasks kgmodels
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -rfEs -n 2 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
