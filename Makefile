PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BENCHMARKS := $(filter-out _%,$(basename $(notdir $(wildcard benchmarks/*.py))))
LEROBOT := envs/lerobot/.venv

.PHONY: run env env-lerobot test test-lerobot bench

run: env
	$(BIN)/snakemake $(ARGS)

env: $(VENV)/installed
	@sh scripts/install-opengl.sh

$(VENV)/installed: pyproject.toml envs/main/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vlascope needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint envs/main/requirements.txt --editable '.[workflow,libero,dev]'
	touch $@

env-lerobot: $(LEROBOT)/installed

$(LEROBOT)/installed: pyproject.toml envs/lerobot/requirements.txt
	sh scripts/new-python312.sh $(LEROBOT)
	$(LEROBOT)/bin/python -m pip install --quiet --constraint envs/lerobot/requirements.txt --editable '.[lerobot]' pytest
	touch $@

test: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest $(ARGS)

test-lerobot: env env-lerobot
	$(LEROBOT)/bin/python -m pytest tests_lerobot/adapters tests/policies/test_backbones.py
	$(BIN)/pytest tests_lerobot/workflow

bench: env
	$(if $(filter $(NAME),$(BENCHMARKS)),,$(error Give NAME as one of: $(BENCHMARKS)))
	@$(BIN)/python -m benchmarks.$(NAME) $(ARGS)
