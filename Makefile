# Each target makes or updates .venv first. docs/development.md describes them.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11 python3.14 python; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt -e
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4
# The tests start hundreds of Pythons, and each would compile both packages again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: agreement corpus frameworks mutants lab test lint unit nbval notebooks html solved links ptx check-ptx bench test-slow test-platforms
.NOTPARALLEL:

lab: .venv/workbook.stamp
	$(BIN)/labkit lab workbook

test: lint check-ptx unit nbval

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

unit: .venv/dev.stamp
	$(PYTEST) --dist worksteal -m "not slow"

test-slow: .venv/dev.stamp
	$(PYTEST) --dist worksteal -m slow

# With NVRTC, CuPy and Triton hidden, as on a Mac; then with them, the lessons that call RawKernels.
# A notebook's cells share a kernel, and so a worker.
nbval: .venv/dev.stamp
	PYTHONPATH="$(CURDIR)/tests/platforms/no_cuda" $(PYTEST) --dist loadfile --nbval --nbval-current-env notebooks
	$(PYTEST) --dist loadfile --nbval --nbval-current-env $$(grep -l "labkit.checking" notebooks/*.ipynb)

# Without these, the tests of Triton code are skipped.
frameworks: .venv/dev.stamp
	$(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt -r tests/frameworks.txt

notebooks: .venv/dev.stamp
	$(BIN)/python -m tools.notebooks refresh

html solved: .venv/dev.stamp
	$(BIN)/python -m tools.notebooks $@ build/$@

links: .venv/dev.stamp
	$(BIN)/python -m tools.notebooks links

agreement: .venv/dev.stamp
	$(BIN)/python -m tools.agreement

mutants: .venv/dev.stamp
	$(BIN)/python -m tools.mutants

corpus: frameworks
	$(BIN)/python -m tools.corpus

ptx: .venv/dev.stamp
	$(BIN)/python -m tools.ptx build

check-ptx: .venv/dev.stamp
	$(BIN)/python -m tools.ptx check

bench: .venv/dev.stamp
	$(BIN)/python benchmarks/sim.py
	$(BIN)/python benchmarks/caught.py

test-platforms: .venv/dev.stamp
	$(BIN)/python -m pytest -v -rsP tests/platforms

.venv/workbook.stamp: pyproject.toml constraints.txt $(BIN)/pip
	$(INSTALL) ".[workbook,gpu]"
	touch $@

.venv/dev.stamp: pyproject.toml constraints.txt $(BIN)/pip
	$(INSTALL) ".[workbook,gpu,dev]"
	touch .venv/workbook.stamp $@

$(BIN)/pip:
	$(or $(PYTHON),$(error labkit needs Python 3.11 or newer. Name yours with `make PYTHON=/path/to/python`)) -m venv .venv
