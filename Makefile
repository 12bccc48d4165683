PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BENCHMARKS := $(filter-out _%,$(basename $(notdir $(wildcard benchmarks/*.py))))
LEROBOT := envs/lerobot/.venv
MINESTUDIO := envs/minestudio/.venv

.PHONY: run env env-lerobot env-minestudio test test-lerobot test-minestudio test-browser bench

run: env
	$(BIN)/snakemake $(ARGS)

env: $(VENV)/installed
	@sh scripts/install-opengl.sh

$(VENV)/installed: pyproject.toml envs/main/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vlascope needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint envs/main/requirements.txt --editable '.[workflow,libero,crafter,dev]'
	touch $@

env-lerobot: $(LEROBOT)/installed

$(LEROBOT)/installed: pyproject.toml envs/lerobot/requirements.txt
	sh scripts/new-python312.sh $(LEROBOT)
	$(LEROBOT)/bin/python -m pip install --quiet --constraint envs/lerobot/requirements.txt --editable '.[lerobot]' pytest
	touch $@

env-minestudio: $(MINESTUDIO)/installed

# --no-deps keeps out the training stack that MineStudio declares, and that its simulator never imports.
$(MINESTUDIO)/installed: pyproject.toml envs/minestudio/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)] and "MineStudio needs Python 3.11 or 3.12: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(MINESTUDIO)
	$(MINESTUDIO)/bin/pip install --quiet --requirement envs/minestudio/requirements.txt
	$(MINESTUDIO)/bin/pip install --quiet --no-deps minestudio==1.1.6 --editable .
	touch $@

test: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest $(ARGS)

test-lerobot: env env-lerobot
	$(LEROBOT)/bin/python -m pytest tests_lerobot/adapters tests/policies/test_backbones.py
	$(BIN)/pytest tests_lerobot/workflow

test-minestudio: env env-minestudio
	$(BIN)/pytest tests_minestudio

test-browser: env
	$(BIN)/pytest tests_browser

bench: env
	$(if $(filter $(NAME),$(BENCHMARKS)),,$(error Give NAME as one of: $(BENCHMARKS)))
	@$(BIN)/python -m benchmarks.$(NAME) $(ARGS)
