"""`vlascope doctor`: whether this machine can run a config. Each check raises an error that says how to mend it."""

import dataclasses
import functools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

from safetensors import SafetensorError, safe_open

from vlascope.bundle import lend_package
from vlascope.engine.workers import Workers
from vlascope.errors import CheckpointError, ConfigError, MachineError, SimulatorError, VlascopeError
from vlascope.versions import versions_of
from vlascope.workflow.environments import environments_of, interpreter, pinned
from vlascope.workflow.plan import Plan
from vlascope.workflow.subjects import FoundPolicy
from vlascope.worlds.protocol import EpisodeKey, ExternalWorld, View, World


def examine(config: Mapping[str, Any]) -> bool:
    healthy = _report("libraries", _libraries)
    try:
        plan = Plan(config)
    except VlascopeError as error:  # which covers a checkpoint that is missing, and LIBERO's task files
        print(f"FAIL  config: {error}")
        return False
    print(f"ok    config: {len(plan.jobs)} jobs")
    checks: dict[str, Callable[[], str]] = {"GPU": functools.partial(_gpu, plan.machine.device)}
    for name in sorted({name for job in plan.jobs.values() for name in environments_of(job)}):
        checks[f"environment {name}"] = functools.partial(_environment, name, plan.settings.compute.interpreters)
    for experiment in plan.experiments:
        checks |= {f"checkpoint {each.label}": functools.partial(_checkpoint, each) for each in experiment.policies}
        if stage := experiment.stage:
            checks[f"world {stage.sample.world.name}"] = functools.partial(_world, stage.sample.world, plan)
    return all([healthy, *(_report(name, check) for name, check in checks.items())])


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        print(f"ok    {name}: {check()}", flush=True)
    except VlascopeError as error:
        print(f"FAIL  {name}: {error}", flush=True)
        return False
    return True


def _libraries() -> str:
    pins = pinned("main")
    found = versions_of(["torch", "transformers", "mujoco"])
    if "mujoco" in found and [*map(int, found["mujoco"].split(".")[:3])] >= [3, 3, 3]:
        raise ConfigError(
            f"MuJoCo {found['mujoco']} renders and settles LIBERO's scenes differently from the published results. "
            f"Run `pip install mujoco=={pins['mujoco']}`."
        )
    return ", ".join(
        f"{name} {version}" + f" (tested with {pins[name]})" * (version != pins[name])
        for name, version in found.items()
    )


def _gpu(device: str) -> str:
    import torch

    if device == "cpu":
        return "not used, as compute.device is cpu"
    if torch.cuda.is_available():
        try:
            card = torch.cuda.get_device_properties(torch.ones(1, device="cuda" if device == "auto" else device).device)
        except RuntimeError as error:
            raise MachineError(
                f"PyTorch cannot use {device} ({error}). Check compute.device and the driver."
            ) from error
        return f"{card.name}, {card.total_memory / 1e9:.0f} GB"
    if (
        shutil.which("nvidia-smi")
        and subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False).returncode == 0
    ):
        raise MachineError(
            f"The driver sees a GPU, and PyTorch {torch.__version__} does not. Install a build for this driver's CUDA "
            "version, and check CUDA_VISIBLE_DEVICES."
        )
    if device != "auto":
        raise MachineError(
            f"compute.device is {device}, and there is no GPU here. Use `auto`, or run this on a GPU node."
        )
    return "none, so policies run on the CPU"


def _environment(name: str, chosen: Mapping[str, str]) -> str:
    python = interpreter(name, chosen)
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(python), "-P", "-c", "import vlascope.worlds.host"]
        run = subprocess.run(
            command, env=os.environ | lend_package(scratch), capture_output=True, text=True, check=False
        )
    if run.returncode:
        raise ConfigError(f"{python} cannot import vlascope ({run.stderr.strip()[-200:]}). Run `make env-{name}`.")
    return str(python)


def _checkpoint(policy: FoundPolicy) -> str:
    if policy.checkpoint is None:
        raise CheckpointError(str(policy.problem))
    source = policy.checkpoint.sources[0]
    if source.revision and not source.weight_bytes():
        return f"revision {source.revision[:8]}; the rule `download` will fetch its weights"
    for path in source.folder.glob("*.safetensors"):
        try:
            safe_open(path, "numpy")  # which checks the header against the file's length
        except (SafetensorError, OSError) as error:
            raise CheckpointError(f"{path} is damaged ({error}). Copy or download it again.") from error
    return f"{source.weight_bytes() / 1e6:,.0f} MB in {source.folder}"


def _world(world: World, plan: Plan) -> str:
    """Starts an episode and draws it, which needs the assets and the renderer."""
    if isinstance(world, ExternalWorld):
        interpreter(world.environment, plan.settings.compute.interpreters)
    with Workers(world, dataclasses.replace(plan.machine, cores=1)) as workers:
        try:
            frames = workers.first_observation(EpisodeKey(0, 0), View((world.main_camera,), 64))
        except SimulatorError as error:
            raise SimulatorError(f"{error}\nIf a file is missing, install vlascope[all] afresh.") from error
        if frames[world.main_camera].std() < 1:
            raise SimulatorError(
                f"{workers.renderer} drew a blank frame. Update the graphics driver, or set MUJOCO_GL=osmesa."
            )
        return f"an episode starts, and is drawn by {workers.renderer}"
