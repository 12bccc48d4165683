.DEFAULT_GOAL := run
include envs/others.mk

VENV := .venv
BIN := $(VENV)/bin
WHEEL := tests_wheel/.venv
BENCHMARKS := $(filter-out _%,$(basename $(notdir $(wildcard benchmarks/*.py))))

.PHONY: run env docs test test-wheel test-lerobot test-minestudio test-browser test-slurm bench

run: env
	$(BIN)/snakemake $(ARGS)

env: $(VENV)/installed
	@sh scripts/install-opengl.sh

$(VENV)/installed: pyproject.toml envs/main/requirements.txt
	sh envs/new-environment.sh $(VENV) 3.13
	sh envs/main/install.sh $(BIN)/python
	touch $@

docs: env
	$(BIN)/python docs/configuration.py > docs/configuration.md

test: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m compileall -q src # or, where Python may not save bytecode, each of some 500 jobs compiles it again
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# The wheel, in an environment of its own.
$(WHEEL)/installed: pyproject.toml envs/main/requirements.txt
	sh envs/new-environment.sh $(WHEEL) 3.13
	$(WHEEL)/bin/python -m pip wheel --quiet --no-deps --wheel-dir $(WHEEL)/built .
	sh envs/uv.sh pip install --quiet --python $(WHEEL) --constraint envs/main/requirements.txt \
		"$$(echo $(WHEEL)/built/*.whl)[all]"
	touch $@

test-wheel: env $(WHEEL)/installed
	$(BIN)/pytest tests_wheel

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
	sh envs/uv.sh pip install --quiet --python $(LEROBOT) --constraint envs/lerobot/requirements.txt \
		$$(grep -iE '^(hf.libero|libero|mujoco)' envs/main/requirements.txt)
	touch $@
