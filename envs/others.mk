LEROBOT := envs/lerobot/.venv
MINESTUDIO := envs/minestudio/.venv

.PHONY: env-lerobot env-minestudio

env-lerobot: $(LEROBOT)/installed

$(LEROBOT)/installed: $(wildcard pyproject.toml) envs/lerobot/requirements.txt
	sh envs/new-environment.sh $(LEROBOT) 3.13
	sh envs/lerobot/install.sh $(LEROBOT)/bin/python
	touch $@

env-minestudio: $(MINESTUDIO)/installed

$(MINESTUDIO)/installed: envs/minestudio/requirements.txt envs/minestudio/no-deps.txt
	sh envs/new-environment.sh $(MINESTUDIO) 3.12
	sh envs/minestudio/install.sh $(MINESTUDIO)/bin/python
	touch $@
