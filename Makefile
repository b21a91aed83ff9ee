# h5py and onnxruntime have no build for a later Python than this file names.
PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# Each of the two workers has about one core, on which a pool of threads would only spin.
ONE_THREAD := PJRT_NPROC=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST := $(ONE_THREAD) $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

# Tests start many interpreters, and each would otherwise compile bdx anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-all lint wheel

demo: .venv/.product
	@$(BIN)/python -m launch.pso_search --config=demo

test: .venv/.tools
	$(PYTEST) -m "not slow"

test-slow: .venv/.tools
	$(PYTEST) -m slow

test-all: .venv/.tools
	$(PYTEST)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

wheel:
	PYTHON=$(PYTHON) .ci/installed wheel

$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 14) and 'bdx needs Python 3.14: make PYTHON=/path/to/python3.14')"
	$(PYTHON) -m venv .venv

# bdx alone, without its extras and the tools for working on it.
.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	@touch $@ .venv/.product
