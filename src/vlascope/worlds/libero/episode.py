"""Lean stepping: the stock simulator's states and observations, with one pass of collisions a substep."""

import numpy as np

from vlascope.errors import SimulatorError
from vlascope.worlds.libero.controller import Controller
from vlascope.worlds.libero.disturbances import disturb
from vlascope.worlds.libero.labels import Labeller
from vlascope.worlds.libero.scene import Scene
from vlascope.worlds.libero.stock import mujoco
from vlascope.worlds.protocol import Moment

WAIT_STEPS = 10  # objects start in the air and must settle
WAIT = np.array([0, 0, 0, 0, 0, 0, -1.0])
SUBSTEPS = 25
# The reset and the initial state each advance robosuite's sensor clock by a substep, so it samples early.
OBSERVED_SUBSTEP = 23
_INTEGRATION = int(mujoco.mjtState.mjSTATE_INTEGRATION)
_DIVERGED = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{name}")) for name in ("QPOS", "QVEL", "QACC")]
_VELOCITY_STAGE = int(mujoco.mjtStage.mjSTAGE_VEL)


class LiberoEpisode:
    """Build it straight after the scene's reset. It keeps its own state, so others may use the scene between steps."""

    def __init__(self, scene: Scene, task: int, task_count: int, initial_state: np.ndarray) -> None:
        self.scene = scene
        self._task_count = task_count
        self._controller = Controller(scene)
        self._labeller = Labeller(scene, scene.goals[task])
        self._predicates = {predicate for goal in scene.goals.values() for predicate in goal}
        self._hand = scene.model.body(scene.robot.robot_model.eef_name).id
        self._physics = np.empty(mujoco.mj_stateSize(scene.model, _INTEGRATION))
        self._started = False
        scene.wrapper.set_init_state(initial_state)
        self._save()
        for _ in range(WAIT_STEPS):
            self.step(WAIT)

    def step(self, action: np.ndarray) -> Moment:
        action = np.asarray(action, np.float64)
        if action.shape != WAIT.shape or not np.isfinite(action).all():
            raise ValueError(f"LIBERO takes an action of seven finite numbers, not {action}")
        scene, model, data = self.scene, self.scene.model, self.scene.data
        self._restore()
        for substep in range(SUBSTEPS):
            if substep == OBSERVED_SUBSTEP:
                pose = np.concatenate([data.qpos, self._furnishing])
            mujoco.mj_step1(model, data)
            # The stock loop runs two forward passes here (one in an episode's first substep). Their only trace is
            # the solver's warm start, so the solver is all that has to be repeated.
            mujoco.mj_forwardSkip(model, data, _VELOCITY_STAGE, 1)
            if self._started:
                mujoco.mj_fwdConstraint(model, data)
            self._started = True
            self._controller.control(None if substep else action)
            mujoco.mj_step2(model, data)
            if substep == OBSERVED_SUBSTEP:
                sensors = self._sense()
        if data.warning.number[_DIVERGED].any():  # MuJoCo has then reset the scene and carried on
            data.warning.number[:] = 0
            raise SimulatorError("The simulation became unstable, and its state is no longer finite.")
        scene.env._post_process()
        self._save()

        met = {predicate: scene.holds(predicate) for predicate in self._predicates}
        goals = np.full(self._task_count, -1, np.int8)
        for task, goal in scene.goals.items():
            goals[task] = all(met[predicate] for predicate in goal)
        state = np.concatenate([[data.time], data.qpos, data.qvel])
        self.moment = Moment(state, pose, sensors, goals, self._labeller(met))
        return self.moment

    def disturb(self, kind: str, strength: float, seed: int) -> None:
        self._restore()
        disturb(self.scene, kind, strength, self._labeller.target, seed)
        self._save()

    def _restore(self) -> None:
        self.scene.furnish(self._furnishing)
        mujoco.mj_setState(self.scene.model, self.scene.data, self._physics, _INTEGRATION)

    def _save(self) -> None:
        mujoco.mj_getState(self.scene.model, self.scene.data, self._physics, _INTEGRATION)
        self._furnishing = self.scene.furnishing()

    def _sense(self) -> dict[str, np.ndarray]:
        data, robot = self.scene.data, self.scene.robot
        return {
            "robot0_eef_pos": data.site_xpos[robot.eef_site_id].copy(),
            "robot0_eef_quat": data.xquat[self._hand][[1, 2, 3, 0]],
            "robot0_gripper_qpos": data.qpos[robot._ref_gripper_joint_pos_indexes],
            "robot0_joint_pos": data.qpos[robot._ref_joint_pos_indexes],
        }
