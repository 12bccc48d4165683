"""robosuite's operational-space controller without its bookkeeping and repeated forward passes.

The kernels are robosuite's own. The order of operations and the memory layout of their operands decide the last bit,
and a last bit grows into another episode, so both must stay as they are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vlascope.worlds.libero.scene import Scene
from vlascope.worlds.libero.stock import control_utils, mujoco

_POSTURE_GAIN = 10  # robosuite's default; when it is left out, Numba finds the kernel by its slow path


class _Reading(NamedTuple):
    position: np.ndarray
    orientation: np.ndarray
    linear_velocity: np.ndarray
    angular_velocity: np.ndarray
    joints: np.ndarray
    joint_velocities: np.ndarray
    jacobian: np.ndarray  # linear above angular
    mass: np.ndarray


class Controller:
    """One episode's controller. Build it straight after the scene's reset, before the initial state is set."""

    def __init__(self, scene: Scene) -> None:
        model, data, robot = scene.model, scene.data, scene.robot
        stock = self._stock = robot.controller
        self._model, self._data, self._site = model, data, robot.eef_site_id
        dofs, fingers = _span(stock.qvel_index), _span([model.actuator(name).id for name in robot.gripper.actuators])

        # Views of MuJoCo's arrays, made once: slicing them costs as much as the arithmetic does.
        self._jacobian, self._mass = np.zeros((6, model.nv)), np.zeros((model.nv, model.nv))
        self._linear, self._angular = self._jacobian[:3], self._jacobian[3:]
        self._arm_jacobian, self._arm_mass = self._jacobian[:, dofs], self._mass[dofs, dofs]
        self._position, self._orientation = data.site_xpos[self._site], data.site_xmat[self._site].reshape(3, 3)
        self._joints, self._joint_velocities = data.qpos[_span(stock.qpos_index)], data.qvel[dofs]
        self._velocities, self._inertia, self._bias = data.qvel, data.qM, data.qfrc_bias[dofs]
        self._motors, self._fingers = data.ctrl[_span(robot._ref_joint_actuator_indexes)], data.ctrl[fingers]

        self._gains = stock.kp[:3], stock.kd[:3], stock.kp[3:], stock.kd[3:]
        self._torque_limits = robot.torque_limits
        self._finger_ranges = [((high + low) / 2, (high - low) / 2) for low, high in model.actuator_ctrlrange[fingers]]
        self._finger_speed = robot.gripper.speed
        self._grip = self._grip_change = 0.0  # the second finger's; the first mirrors it
        self._goal_position, self._goal_orientation = stock.goal_pos, stock.goal_ori
        # robosuite's first substep still sees the arm where the reset left it.
        self._reset_reading: _Reading | None = _Reading(*map(np.copy, self._read()))._replace(mass=stock.mass_matrix)

    def control(self, action: np.ndarray | None) -> None:
        """Set the actuators for one substep. The first substep of a step brings the action."""
        arm, self._reset_reading = self._reset_reading or self._read(), None
        if action is not None:
            self._aim(arm, action)
        self._grip = min(max(self._grip + self._grip_change, -1.0), 1.0)
        (first_centre, first_reach), (second_centre, second_reach) = self._finger_ranges
        self._fingers[0] = first_centre - first_reach * self._grip
        self._fingers[1] = second_centre + second_reach * self._grip
        low, high = self._torque_limits
        np.minimum(np.maximum(self._torques(arm), low), high, out=self._motors)

    def _aim(self, arm: _Reading, action: np.ndarray) -> None:
        change = self._stock.scale_action(action[:6])
        self._goal_position = arm.position + change[:3]
        if change[3:].any():
            self._goal_orientation = control_utils.set_goal_orientation(change[3:], arm.orientation)
        self._grip_change = self._finger_speed * float(np.sign(action[6]))

    def _torques(self, arm: _Reading) -> np.ndarray:
        stiffness, damping, turn_stiffness, turn_damping = self._gains
        turn = control_utils.orientation_error(self._goal_orientation, arm.orientation)
        force = (self._goal_position - arm.position) * stiffness - arm.linear_velocity * damping
        torque = turn * turn_stiffness - arm.angular_velocity * turn_damping
        _, linear_inertia, angular_inertia, nullspace = control_utils.opspace_matrices(
            arm.mass, arm.jacobian, arm.jacobian[:3].copy("F"), arm.jacobian[3:].copy("F")
        )
        wrench = np.concatenate([linear_inertia.dot(force), angular_inertia.dot(torque)])
        posture = control_utils.nullspace_torques(
            arm.mass, nullspace, self._stock.initial_joint, arm.joints, arm.joint_velocities, _POSTURE_GAIN
        )
        return arm.jacobian.T.dot(wrench) + self._bias + posture

    def _read(self) -> _Reading:
        mujoco.mj_jacSite(self._model, self._data, self._linear, self._angular, self._site)
        mujoco.mj_fullM(self._model, self._mass, self._inertia)
        return _Reading(
            self._position,
            self._orientation,
            self._linear.dot(self._velocities),
            self._angular.dot(self._velocities),
            self._joints,
            self._joint_velocities,
            self._arm_jacobian.copy("F"),
            self._arm_mass.copy("F"),
        )


def _span(indices: Sequence[int]) -> slice:
    """A robot's joints and actuators are numbered consecutively."""
    return slice(indices[0], indices[-1] + 1)
