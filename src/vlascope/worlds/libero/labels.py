"""Privileged labels, read from a task's goal predicates."""

from dataclasses import dataclass

import numpy as np

from vlascope.worlds.libero.scene import Predicate, Scene

GRASP_RADIUS = 0.05  # metres from the point between the fingers to the nearest part of the target
PLACE_RADIUS = 0.08  # metres from an object to its destination
FAR = 0.45  # metres: a little more than the hand ever starts from its target
SLIP_STEPS = 2  # contacts flicker, so a thing counts as held for this long after the last one
_ORDER = {"open": 0, "turnon": 0, "on": 1, "in": 1, "close": 2, "turnoff": 2}


@dataclass(frozen=True, eq=False)
class _Errand:
    """One thing to take hold of: an object to bring somewhere, or a drawer, door or knob to move."""

    predicate: Predicate
    geoms: np.ndarray  # a mask
    drawer: int | None = None  # the joint of a drawer that the goal does not name, but needs open

    @property
    def has_destination(self) -> bool:
        return len(self.predicate) == 3


class Labeller:
    """Labels one episode. Call it once a step."""

    def __init__(self, scene: Scene, goal: tuple[Predicate, ...]) -> None:
        self._scene, self._goal = scene, goal
        parts = scene.robot.gripper.important_geoms
        self._fingers = [scene.geom_mask(parts[f"{side}_finger"]) for side in ("left", "right")]
        self._errands = [errand for predicate in goal for errand in self._errands_for(predicate)]
        self._steps_loose = dict.fromkeys(self._errands, SLIP_STEPS + 1)
        self._first: dict[_Errand, float] = {}  # each one's way to go, or its joint's position, at the start

    def __call__(self, met: dict[Predicate, bool]) -> dict[str, float | str]:
        for errand in self._errands:
            # An object is pinched between both fingers; one is enough to push a drawer or a knob.
            fingers = (self._scene.touching(finger, errand.geoms) for finger in self._fingers)
            gripped = all(fingers) if errand.has_destination else any(fingers)
            self._steps_loose[errand] = 0 if gripped else self._steps_loose[errand] + 1
        current = self._current(met)
        self.target = self._scene.model.geom_bodyid[current.geoms][0]  # the body that the task is now about
        phase, distance = self._phase(current, met)
        left, right = self._scene.data.qpos[self._scene.robot._ref_gripper_joint_pos_indexes]
        return {
            "phase": phase,
            "distance": distance,
            "gripper": float(left - right),
            "subgoals": sum(met[predicate] for predicate in self._goal) / len(self._goal),
            "advancement": float(np.mean([self._advancement(each, each is current, met) for each in self._errands])),
        }

    def _phase(self, errand: _Errand, met: dict[Predicate, bool]) -> tuple[str, float]:
        """The phase, and the distance that it is meant to close."""
        reach, held = self._reach(errand), self._held(errand)
        if not errand.has_destination:
            way = reach
        else:
            way = self._way(errand)
            if met[errand.predicate] or (way < PLACE_RADIUS and (held or reach < GRASP_RADIUS)):
                return "place", way
        if held:
            return "carry", way
        return "grasp" if reach < GRASP_RADIUS else "reach", reach

    def _advancement(self, errand: _Errand, is_current: bool, met: dict[Predicate, bool]) -> float:
        """Half for getting hold of a thing, and half for moving it. Going back loses it again."""
        if met.get(errand.predicate) or (self._done(errand, met) and not self._held(errand)):
            return 1
        if errand.has_destination:
            moved = 1 - self._way(errand) / self._first.setdefault(errand, max(self._way(errand), PLACE_RADIUS))
        else:
            model = self._scene.model
            joint = model.body_jntadr[model.body_weldid[model.geom_bodyid[errand.geoms][0]]]
            position = float(self._scene.data.qpos[model.jnt_qposadr[joint]])
            moved = abs(position - self._first.setdefault(errand, position)) / np.ptp(model.jnt_range[joint])
        near = 1 if self._held(errand) else is_current * (1 - self._reach(errand) / FAR)
        return (max(near, 0) + min(max(moved, 0), 1)) / 2

    def _way(self, errand: _Errand) -> float:
        return float(np.linalg.norm(self._position(errand.predicate[1]) - self._position(errand.predicate[2])))

    def _current(self, met: dict[Predicate, bool]) -> _Errand:
        """What is in the hand, or else the nearest of what has to be done next."""
        for errand in self._errands:
            if self._held(errand) and (errand.drawer is not None or not met[errand.predicate]):
                return errand
        if pending := [errand for errand in self._errands if not self._done(errand, met)]:
            return min(pending, key=lambda errand: (_ORDER[errand.predicate[0]], self._reach(errand)))
        return max(self._errands, key=lambda errand: (_ORDER[errand.predicate[0]], -self._reach(errand)))

    def _done(self, errand: _Errand, met: dict[Predicate, bool]) -> bool:
        if errand.drawer is None:
            return met[errand.predicate]
        model = self._scene.model
        travel = abs(self._scene.data.qpos[model.jnt_qposadr[errand.drawer]])
        filled = all(met[goal] for goal in self._goal if goal[2:] == errand.predicate[1:])
        return filled or travel > np.ptp(model.jnt_range[errand.drawer]) / 2

    def _held(self, errand: _Errand) -> bool:
        return self._steps_loose[errand] <= SLIP_STEPS

    def _reach(self, errand: _Errand) -> float:
        data = self._scene.data
        offsets = data.geom_xpos[errand.geoms] - data.site_xpos[self._scene.robot.eef_site_id]
        return float(np.sqrt((offsets**2).sum(axis=1).min()))

    def _position(self, name: str) -> np.ndarray:
        env, data = self._scene.env, self._scene.data
        return data.xpos[env.obj_body_id[name]] if name in env.obj_body_id else data.site(name).xpos

    def _errands_for(self, predicate: Predicate) -> list[_Errand]:
        env, model = self._scene.env, self._scene.model
        if len(predicate) == 2:
            return [_Errand(predicate, self._geoms_on(model.jnt_bodyid[self._joints(predicate[1])]))]
        errands = [_Errand(predicate, self._geoms_on(np.array([env.obj_body_id[predicate[1]]])))]
        if predicate[0] == "in" and predicate[2] in env.object_sites_dict:
            for joint in self._joints(predicate[2]):
                if model.jnt_limited[joint]:
                    errands.append(_Errand(("open", predicate[2]), self._geoms_on(model.jnt_bodyid[[joint]]), joint))
        return errands

    def _joints(self, name: str) -> list[int]:
        return [self._scene.model.joint(joint).id for joint in self._scene.env.get_object(name).joints or ()]

    def _geoms_on(self, bodies: np.ndarray) -> np.ndarray:
        """The colliding geoms that move with these bodies."""
        model = self._scene.model
        return np.isin(model.body_weldid[model.geom_bodyid], bodies) & (model.geom_contype | model.geom_conaffinity > 0)
