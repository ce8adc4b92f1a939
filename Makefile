PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install -q -c constraints.txt -e

.PHONY: run setup test lint gpu

run: .venv/core  ## the four-task chain with dream rehearsal; pass options in ARGS
	$(BIN)/dreamer-lit fit $(ARGS)

setup: .venv/core

test: .venv/everything
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

gpu: .venv/everything  ## the GPU tests, then the speed benchmark
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch sees no CUDA device'"
	$(BIN)/pytest -q tests/test_gpu.py
	$(BIN)/python benchmarks/update_speed.py --size paper --device cuda

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/everything: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev,atari,procgen,dmc,slurm]'
	touch $@ .venv/core
