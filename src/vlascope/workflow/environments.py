"""The Python of each environment. Planning always uses the main one."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from vlascope.bundle import lend_package
from vlascope.errors import ConfigError
from vlascope.versions import versions_of
from vlascope.workflow import execute
from vlascope.workflow.home import home
from vlascope.workflow.jobs import Job
from vlascope.worlds.protocol import ExternalWorld, World

OTHERS = ("lerobot", "minestudio")


def interpreter(environment: str, chosen: Mapping[str, str]) -> Path:
    path = python_of(environment, chosen)
    if not os.access(path, os.X_OK):
        raise ConfigError(
            f"The {environment} environment is missing: there is no {path}. Create it with `make env-{environment}`, "
            f"or name another Python in compute.interpreters.{environment}."
        )
    return path


def library_versions(environment: str, chosen: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """Read from the environment's folders, without starting its Python. One that is not yet made has its pins."""
    python = python_of(environment, chosen)
    if not python.exists():
        return {name: version for name, version in pinned(environment).items() if name in names}
    prefix = python.parents[1]
    folders = sys.path if environment == "main" else [*map(str, prefix.glob("lib/python*/site-packages"))]
    return versions_of(names, path=folders)


def pinned(environment: str) -> dict[str, str]:
    lines = [line for file in (home() / "envs" / environment).glob("*.txt") for line in file.read_text().splitlines()]
    return {name.lower(): version for name, pin, version in (line.partition("==") for line in lines) if pin}


def worlds_of(job: Job) -> list[World]:
    """The one that it may start simulators of, if any."""
    world = job.arguments["setup"].world if "setup" in job.arguments else job.arguments.get("world")
    return [world] if world else []


def environments_of(job: Job) -> list[str]:
    """Those that it needs beside the main one."""
    external = [world.environment for world in worlds_of(job) if isinstance(world, ExternalWorld)]
    return [name for name in (job.environment, *external) if name != "main"]


def interpreters_for(worlds: Iterable[World], chosen: Mapping[str, str]) -> dict[str, str]:
    external = [world.environment for world in worlds if isinstance(world, ExternalWorld)]
    return {name: str(python_of(name, chosen)) for name in external}


def python_of(environment: str, chosen: Mapping[str, str]) -> Path:
    if environment == "main":
        return Path(sys.executable)
    usual = home() / "envs" / environment / ".venv" / "bin" / "python"
    return Path(chosen.get(environment, usual)).expanduser().absolute()


def run_elsewhere(job: Job, python: Path, log: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        command, variables = [str(python), "-P", "-m", execute.__name__, str(log)], os.environ | lend_package(scratch)
        return subprocess.run(command, input=pickle.dumps(job), env=variables, check=False).returncode
