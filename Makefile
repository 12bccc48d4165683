PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BENCHMARKS := $(filter-out _%,$(basename $(notdir $(wildcard benchmarks/*.py))))

.PHONY: run env test bench

run: env
	$(BIN)/snakemake $(ARGS)

env: $(VENV)/installed
	@sh scripts/install-opengl.sh

$(VENV)/installed: pyproject.toml envs/main/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vlascope needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint envs/main/requirements.txt --editable '.[workflow,libero,dev]'
	touch $@

test: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest $(ARGS)

bench: env
	$(if $(filter $(NAME),$(BENCHMARKS)),,$(error Give NAME as one of: $(BENCHMARKS)))
	@$(BIN)/python -m benchmarks.$(NAME) $(ARGS)
