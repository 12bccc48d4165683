"""The Python of each environment. Planning and the simulators always use the main one."""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from vlascope.engine.trials import MODEL_LIBRARIES
from vlascope.errors import ConfigError
from vlascope.workflow import execute
from vlascope.workflow.jobs import Job

ENVS = Path(__file__).parents[3] / "envs"


def interpreter(environment: str, chosen: Mapping[str, str]) -> Path:
    path = _python(environment, chosen)
    if not os.access(path, os.X_OK):
        raise ConfigError(
            f"The {environment} environment is missing: there is no {path}. Create it with `make env-{environment}`, "
            f"or name another Python in compute.interpreters.{environment}."
        )
    return path


def library_versions(environment: str, chosen: Mapping[str, str]) -> dict[str, str]:
    """Of the libraries that hold a model's code. Read from the environment's folders, without starting its Python."""
    prefix = _python(environment, chosen).parents[1]
    folders = sys.path if environment == "main" else [*map(str, prefix.glob("lib/python*/site-packages"))]
    return {
        name: found.version for name in MODEL_LIBRARIES for found in metadata.distributions(name=name, path=folders)
    }


def _python(environment: str, chosen: Mapping[str, str]) -> Path:
    if environment == "main":
        return Path(sys.executable)
    return Path(chosen.get(environment, ENVS / environment / ".venv" / "bin" / "python")).expanduser().absolute()


def run_elsewhere(job: Job, python: Path, log: Path) -> int:
    return subprocess.run([python, "-P", "-m", execute.__name__, log], input=pickle.dumps(job), check=False).returncode
