"""The Python of each environment. Planning and the simulators always use the main one."""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from vlascope.errors import ConfigError
from vlascope.workflow import execute
from vlascope.workflow.jobs import Job

ENVS = Path(__file__).parents[3] / "envs"


def interpreter(environment: str, chosen: Mapping[str, str]) -> Path:
    if environment == "main":
        return Path(sys.executable)
    path = Path(chosen.get(environment, ENVS / environment / ".venv" / "bin" / "python")).expanduser()
    if not os.access(path, os.X_OK):
        raise ConfigError(
            f"The {environment} environment is missing: there is no {path}. Create it with `make env-{environment}`, "
            f"or name another Python in compute.interpreters.{environment}."
        )
    return path


def run_elsewhere(job: Job, python: Path, log: Path) -> int:
    return subprocess.run([python, "-P", "-m", execute.__name__, log], input=pickle.dumps(job), check=False).returncode
