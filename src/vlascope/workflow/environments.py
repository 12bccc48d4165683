"""The Python of each environment. Planning always uses the main one."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

from vlascope.errors import ConfigError
from vlascope.workflow import execute
from vlascope.workflow.jobs import Job

ENVS = Path(__file__).parents[3] / "envs"


def interpreter(environment: str, chosen: Mapping[str, str]) -> Path:
    path = python_of(environment, chosen)
    if not os.access(path, os.X_OK):
        raise ConfigError(
            f"The {environment} environment is missing: there is no {path}. Create it with `make env-{environment}`, "
            f"or name another Python in compute.interpreters.{environment}."
        )
    return path


def library_versions(environment: str, chosen: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """Of those that are installed. Read from the environment's folders, without starting its Python."""
    prefix = python_of(environment, chosen).parents[1]
    folders = sys.path if environment == "main" else [*map(str, prefix.glob("lib/python*/site-packages"))]
    return {name: found.version for name in names for found in metadata.distributions(name=name, path=folders)}


def python_of(environment: str, chosen: Mapping[str, str]) -> Path:
    if environment == "main":
        return Path(sys.executable)
    return Path(chosen.get(environment, ENVS / environment / ".venv" / "bin" / "python")).expanduser().absolute()


def run_elsewhere(job: Job, python: Path, log: Path) -> int:
    return subprocess.run([python, "-P", "-m", execute.__name__, log], input=pickle.dumps(job), check=False).returncode
