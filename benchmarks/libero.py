"""One LIBERO step without cameras, against stock LIBERO, over an expert's episode of each LIBERO-Goal task.

Both sides must reach identical states. vlascope also scores all ten goals and computes its labels.
"""

import os

from vlascope.worlds.threads import ONE_THREAD

os.environ.update(ONE_THREAD)  # as in a worker, and before NumPy loads

import numpy as np

from benchmarks._timing import report, timed
from vlascope.training.libero.arm import Arm
from vlascope.training.libero.experts import EXPERTS
from vlascope.worlds.libero import files, stock
from vlascope.worlds.libero.episode import WAIT, WAIT_STEPS
from vlascope.worlds.libero.simulator import LiberoSimulator
from vlascope.worlds.protocol import EpisodeKey

SUITE = "libero_goal"


def main() -> None:
    simulator = LiberoSimulator(SUITE)
    ours, theirs = [], []
    for task, expert in enumerate(EXPERTS):
        key = EpisodeKey(task, initial_state=task)
        episode = simulator.start(key)
        env = stock.ControlEnv(str(files.problem_file(SUITE, task)), use_camera_obs=False, has_offscreen_renderer=False)
        env.seed(key.seed_for("layout"))
        env.reset()
        env.set_init_state(files.initial_states(SUITE, task)[key.initial_state])
        for _ in range(WAIT_STEPS):
            env.step(WAIT)
        env.step(np.full(7, 0.01))  # compiles the kernels that a turn needs
        episode.step(np.full(7, 0.01))
        for action in expert(Arm(episode.scene)):  # in turns, so that a change of load hits both
            ours.append(timed(lambda: episode.step(action))[0])  # noqa: B023
            theirs.append(timed(lambda: env.step(action))[0])  # noqa: B023
            np.testing.assert_array_equal(episode.moment.state, env.get_sim_state())
    print(f"{len(ours)} steps, every state identical")
    report(1000 * np.mean(ours), {"stock LIBERO": 1000 * np.mean(theirs)}, "ms a step")


if __name__ == "__main__":
    main()
