PYTHON ?= python3
LEROBOT := envs/lerobot/.venv
MINESTUDIO := envs/minestudio/.venv

.PHONY: env-lerobot env-minestudio

env-lerobot: $(LEROBOT)/installed

$(LEROBOT)/installed: $(wildcard pyproject.toml) envs/lerobot/requirements.txt
	sh envs/new-python312.sh $(LEROBOT)
	sh envs/lerobot/install.sh $(LEROBOT)/bin/python
	touch $@

env-minestudio: $(MINESTUDIO)/installed

$(MINESTUDIO)/installed: $(wildcard pyproject.toml) envs/minestudio/requirements.txt envs/minestudio/no-deps.txt
	$(PYTHON) -m venv $(MINESTUDIO)
	sh envs/minestudio/install.sh $(MINESTUDIO)/bin/python
	touch $@
