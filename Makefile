PYTHON ?= python3
BIN := .venv/bin
# The package as a wheel has it, for tools that do not run its __init__.py.
JOINED := build/joined
INSTALL := $(BIN)/pip install -q -c constraints.txt -e

.PHONY: run setup test lint gpu drago

run: .venv/core  ## the four-task chain; pass options in ARGS
	$(BIN)/dreamer-lit fit $(ARGS)

setup: .venv/core

test: .venv/everything
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(JOINED) && mkdir -p $(JOINED)
	cp -Rp dreamer_lit $(JOINED) && cp -Rp callbacks configs datamodules cli.py $(JOINED)/dreamer_lit
	cd $(JOINED) && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache
	cd $(JOINED) && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

# It builds no environment: .venv serves if there is one, and else PYTHON must have torch.
gpu:  ## the GPU tests, the speed benchmark and a short `paper` run, in 8 minutes
	PYTHONPATH=$(CURDIR):$$PYTHONPATH $(or $(wildcard $(BIN)/python),$(PYTHON)) benchmarks/gpu_check.py

STUDIES ?= base rooms transfer pets pets_transfer walker walker_transfer
drago: .venv/everything  ## DRAGO's studies and their figures, in runs/drago; run it again to resume
	for study in $(STUDIES); do \
		$(BIN)/dreamer-lit sweep benchmarks/studies/drago_$$study.yaml --out runs/drago/$$study || exit; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml setup.py constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/everything: pyproject.toml setup.py constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev,atari,procgen,dmc,metaworld,minatar,minari,wandb,mlflow,slurm]'
	touch $@ .venv/core
