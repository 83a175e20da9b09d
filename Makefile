# Each target makes or updates .venv first. CONTRIBUTING.md describes them.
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

test: lint unit nbval

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

unit: .venv/dev.stamp
	$(PYTEST) --dist worksteal -m "not slow"

# Also the lessons that call RawKernels, this time with NVRTC and CuPy.
test-slow: check-ptx
	$(PYTEST) --dist worksteal -m slow
	$(PYTEST) --dist loadfile --nbval --nbval-current-env $$(grep -l "labkit.checking" notebooks/*.ipynb)

# With NVRTC, CuPy and Triton hidden, as on a Mac.
# A notebook's cells share a kernel, and so a worker.
nbval: .venv/dev.stamp
	PYTHONPATH="$(CURDIR)/tests/platforms/no_cuda" $(PYTEST) --dist loadfile --nbval --nbval-current-env notebooks

# Without these, the tests of Triton code and of old releases of pytest are skipped.
frameworks: .venv/dev.stamp
	$(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt -r tests/frameworks.txt
	for old in 6.2 7.2; do $(BIN)/python -m pip install --disable-pip-version-check --quiet --upgrade \
		--target .venv/old/pytest-$$old "pytest==$$old.*" "pluggy==1.0.*" || exit; done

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
	$(BIN)/python benchmarks/waiting.py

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
