"""Leaves out the meshes that cannot colour a pixel.

MuJoCo draws every triangle, in view or not, and all of them again for a mirror as small as the stove's top. So a frame
is drawn without reflections, and the mirror's pixels again with them, each from the meshes that can show there.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vlascope.worlds.libero.stock import mujoco

_MARGIN = 1.5  # pixels from a centre, past its samples
_TOP_CORNERS = np.array([[1, 1, 1], [1, -1, 1], [-1, -1, 1], [-1, 1, 1]])


@dataclass(frozen=True)
class Pass:
    hidden: np.ndarray  # a mask over geoms
    reflects: bool
    pixels: np.ndarray | None = None  # a [y, x] mask of those that it is good for, unless it is for all


def passes(model: Any, data: Any, camera: int, size: int, reflections: bool) -> list[Pass]:
    """The first covers the frame."""
    mirrors = _mirrors(model) if reflections else []
    if len(mirrors) > 1 or model.light_castshadow.any():
        return [Pass(np.zeros(model.ngeom, bool), reflections)]
    boxes, meshes = _Boxes.seen_from(camera, model, data), model.geom_type == int(mujoco.mjtGeom.mjGEOM_MESH)
    edge = np.tan(np.radians(model.cam_fovy[camera]) / 2)
    margin = _MARGIN * 2 * edge / size
    frame = _Cone.through(_TOP_CORNERS * [edge, edge, -1]).widened(margin)
    outside = frame.misses(boxes)
    found = [Pass(meshes & outside, False)]
    for mirror in (each for each in mirrors if not outside[each]):
        top = _Cone.through(boxes.centres[mirror] + _TOP_CORNERS @ boxes.arms[mirror].T).widened(margin)
        if (pixels := top.pixels(size, edge)).any():
            reach, reflected = top.widened(margin), boxes.reflected_in(mirror)
            unreflected = reach.misses(reflected) | frame.misses(reflected)
            found.append(Pass(meshes & (outside | reach.misses(boxes)) & unreflected, True, pixels))
    return found


@dataclass(frozen=True)
class _Boxes:
    """Around each geom, in the frame of a camera that looks down its z axis."""

    centres: np.ndarray  # [geom, xyz]
    arms: np.ndarray  # [geom, xyz, face] from the centre to three faces, of which the last is the top

    @classmethod
    def seen_from(cls, camera: int, model: Any, data: Any) -> "_Boxes":
        eye, offsets, halves = data.cam_xmat[camera].reshape(3, 3), model.geom_aabb[:, :3], model.geom_aabb[:, 3:]
        turns = eye.T @ data.geom_xmat.reshape(-1, 3, 3)
        centres = (data.geom_xpos - data.cam_xpos[camera]) @ eye + np.matvec(turns, offsets)
        return cls(centres, turns * halves[:, None])

    def reflected_in(self, geom: int) -> "_Boxes":
        up = self.arms[geom, :, 2]
        top, flip = self.centres[geom] + up, np.eye(3) - 2 * np.outer(up, up) / (up @ up)
        return _Boxes((self.centres - top) @ flip + top, flip @ self.arms)


@dataclass(frozen=True)
class _Cone:
    """The rays from the camera through a quadrilateral."""

    normals: np.ndarray  # [side, xyz], inwards

    @classmethod
    def through(cls, corners: np.ndarray) -> "_Cone":
        normals = np.cross(corners, corners[[1, 2, 3, 0]])
        return cls(normals * np.sign(normals @ corners.mean(axis=0))[:, None])

    def widened(self, margin: float) -> "_Cone":
        """On the picture's plane, one unit from the camera."""
        return _Cone(self.normals - np.outer(np.hypot(*self.normals.T[:2]), [0, 0, margin]))

    def misses(self, boxes: _Boxes) -> np.ndarray:
        return (boxes.centres @ self.normals.T + np.abs(self.normals @ boxes.arms).sum(axis=2) < 0).any(axis=1)

    def pixels(self, size: int, edge: float) -> np.ndarray:
        places, (x, y, z) = ((2 * np.arange(size) + 1) / size - 1) * edge, self.normals.T[..., None, None]
        return (x * places >= z - y * places[:, None]).all(axis=0)


def _mirrors(model: Any) -> list[int]:
    shiny = np.flatnonzero((model.geom_matid >= 0) & (model.mat_reflectance[model.geom_matid] > 0))
    flat = int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_BOX)
    return [geom for geom in shiny[model.geom_group[shiny] > 0].tolist() if model.geom_type[geom] in flat]
