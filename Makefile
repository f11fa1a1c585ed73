PYTHON ?= $(shell for name in python3.14 python3 python; do \
	$$name -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14))' 2>/dev/null && echo $$name && break; done)
PYTHON_HINT := Python 3.14 is not on PATH: install it, as with `uv python install 3.14`, or set PYTHON=PATH
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := compiler models runtime targets
# The strict editable install links each file, so it is redone when one is added or removed.
FILE_LIST := $(shell find $(PACKAGES) -type f ! -name '*.pyc' | sort | cksum | cut -d' ' -f1)
INSTALLED := $(VENV)/installed-$(FILE_LIST)

.PHONY: env demo test test-fast lint bench locks

env: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(if $(wildcard $(BIN)/python),,$(or $(PYTHON),$(error $(PYTHON_HINT))) -m venv $(VENV))
	$(BIN)/pip install --quiet --editable '.[dev]' --config-settings editable_mode=strict
	@# Only for the PP-OCR models inside them, which the tests import.
	$(BIN)/pip install --quiet --no-deps --ignore-requires-python rapidocr==3.10.1 rapidocr-onnxruntime==1.4.4
	rm -f $(VENV)/installed-*
	touch $@

demo: env
	$(BIN)/e2vts-build --target rpi4 --sparsity 0.7
	test -f dist/sample.mp4 || $(BIN)/e2vts sample dist/sample.mp4
	$(BIN)/e2vts spot --bundle dist/rpi4 --annotate dist/sample-annotated.mp4 dist/sample.mp4

test: env
	@# One thread to a worker, since idle OpenMP threads spin on the other's core.
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-fast: env
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/integration

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: env
	$(BIN)/python -m benchmarks.features

locks: env
	$(BIN)/uv pip compile --quiet targets/toolchain/locks/device.in --output-file targets/toolchain/locks/device.txt --upgrade \
		--universal --python-version 3.11 --no-deps --only-binary :all: --generate-hashes --no-header --no-annotate
