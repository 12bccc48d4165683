PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BENCHMARKS := $(filter-out _%,$(basename $(notdir $(wildcard benchmarks/*.py))))
LEROBOT := envs/lerobot/.venv
MINESTUDIO := envs/minestudio/.venv

.PHONY: run env env-lerobot env-minestudio test test-lerobot test-minestudio test-browser test-slurm bench

run: env
	$(BIN)/snakemake $(ARGS)

env: $(VENV)/installed
	@sh scripts/install-opengl.sh

$(VENV)/installed: pyproject.toml envs/main/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vlascope needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	sh envs/main/install.sh $(BIN)/python
	touch $@

env-lerobot: $(LEROBOT)/installed

$(LEROBOT)/installed: pyproject.toml envs/lerobot/requirements.txt
	sh scripts/new-python312.sh $(LEROBOT)
	sh envs/lerobot/install.sh $(LEROBOT)/bin/python
	touch $@

env-minestudio: $(MINESTUDIO)/installed

$(MINESTUDIO)/installed: pyproject.toml envs/minestudio/requirements.txt envs/minestudio/no-deps.txt
	$(PYTHON) -m venv $(MINESTUDIO)
	sh envs/minestudio/install.sh $(MINESTUDIO)/bin/python
	touch $@

test: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-lerobot: env env-lerobot
	$(LEROBOT)/bin/python -m pytest tests_lerobot/adapters tests/policies/test_backbones.py
	$(BIN)/pytest tests_lerobot/workflow

test-minestudio: env env-minestudio
	$(BIN)/pytest tests_minestudio

test-browser: env
	$(BIN)/pytest tests_browser

# As root, in namespaces of its own: Slurm's daemons listen on every address, and here they end with the tests.
test-slurm: env
	unshare --net --mount --pid --fork --kill-child --mount-proc $(BIN)/pytest tests_slurm

bench: env $(if $(filter pi05,$(NAME)),$(LEROBOT)/libero-installed)
	$(if $(filter $(NAME),$(BENCHMARKS)),,$(error Give NAME as one of: $(BENCHMARKS)))
	@PYTHONPATH=tests $(if $(filter pi05,$(NAME)),$(LEROBOT),$(VENV))/bin/python -m benchmarks.$(NAME) $(ARGS)

# Only this benchmark needs LeRobot and LIBERO in one process.
$(LEROBOT)/libero-installed: $(LEROBOT)/installed
	$(LEROBOT)/bin/python -m pip install --quiet --constraint envs/lerobot/requirements.txt \
		$$(grep -iE '^(hf.libero|libero|mujoco)' envs/main/requirements.txt)
	touch $@
