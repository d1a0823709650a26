PYTHON ?= python3
CORES ?= all
BIN := .venv/bin

.PHONY: run test lint bench gpu-check fairseq install

run: install
	$(BIN)/snakemake --cores $(CORES) --quiet rules host

# Threads that spin while they wait would slow the other worker many times over.
test: install
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

bench: install
	$(BIN)/python -m benchmarks

gpu-check: install
	$(BIN)/python -c 'import torch; torch.cuda.init()'
	$(BIN)/pytest tests/test_gpu.py tests/test_faults.py tests/test_workflow.py
	$(BIN)/python -m benchmarks gpu

# For the tests against real fairseq.
fairseq: install
	$(BIN)/uvr run fairseq_env --quiet rules host --config cache_dir=.venv/cache \
		results_dir=.venv/cache engine=fairseq name=fairseq \
		'experiments=[{corpus: synthetic-scenes, systems: [text]}]'

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
