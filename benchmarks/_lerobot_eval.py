"""LeRobot's own evaluation loop over its own LIBERO, with one simulator a process."""

import multiprocessing
import time
from collections.abc import Sequence
from unittest import mock

import numpy as np
import torch

from vlascope.policies.lerobot.adapter import LeRobotAdapter
from vlascope.worlds.libero import stock  # noqa: F401 (it tells LIBERO where its assets are)
from vlascope.worlds.protocol import EpisodeKey

# isort: split
import libero.libero

libero.libero.get_libero_path = libero.libero.get_default_path_dict().get  # there is no config file to read them from

from lerobot.envs import make_env, make_env_pre_post_processors  # noqa: E402
from lerobot.envs.configs import LiberoEnvConfig  # noqa: E402
from lerobot.scripts.lerobot_eval import rollout  # noqa: E402


def evaluate(adapter: LeRobotAdapter, keys: Sequence[EpisodeKey], steps: int, size: int) -> tuple[float, np.ndarray]:
    """Milliseconds a step, and [episode, step, action]. The keys are one task's first, and give the first noise."""
    multiprocessing.set_forkserver_preload([__name__])
    sizes = {"observation_height": size, "observation_width": size}
    config = LiberoEnvConfig("libero_goal", task_ids=[keys[0].task], episode_length=steps, hard_reset=False, **sizes)
    envs = make_env(config, len(keys), use_async_envs=True)["libero_goal"][keys[0].task]
    policy, moments = adapter.policy, []
    noise = adapter.noise([key.seed_for("noise", 0) for key in keys])
    with mock.patch.object(policy.model, "sample_noise", return_value=noise), adapter.precision(), torch.no_grad():
        played = rollout(
            envs,
            policy,
            *make_env_pre_post_processors(config, policy.config),
            adapter.before,
            adapter.after,
            seeds=[key.seed_for("layout") for key in keys],
            render_callback=lambda _: moments.append(time.perf_counter()),
        )
    envs.close()
    warm = moments[policy.config.n_action_steps :]  # after the reset and the first chunk
    return 1000 * (warm[-1] - warm[0]) / (len(warm) - 1) / len(keys), played["action"].numpy()
