"""Draws a recorded pose. At reference quality the pixels are the stock simulator's."""

import numpy as np

from vlascope.errors import SimulatorError
from vlascope.worlds import opengl
from vlascope.worlds.libero import culling
from vlascope.worlds.libero.draft import compile_draft
from vlascope.worlds.libero.scene import Scene
from vlascope.worlds.libero.stock import mujoco
from vlascope.worlds.protocol import Observation, Quality, View

_MAX_GEOMS = 1000
_UNSEEN = 0  # the group of collision shapes


class Renderer:
    """Holds the meshes and textures of every scene that is built from this XML."""

    def __init__(self, xml: str, quality: Quality, size: int) -> None:
        opengl.make_current()
        model = compile_draft(xml) if quality == "draft" else mujoco.MjModel.from_xml_string(xml)
        if quality == "draft":
            model.vis.global_.offwidth = model.vis.global_.offheight = size
        model.vis.global_.offwidth = max(model.vis.global_.offwidth, size)
        model.vis.global_.offheight = max(model.vis.global_.offheight, size)
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        self._shapes = mujoco.MjvScene(model, _MAX_GEOMS)
        self._reflects = quality == "reference"
        self._options = mujoco.MjvOption()
        self._options.geomgroup[_UNSEEN] = 0
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED

    def draw(self, scene: Scene, pose: np.ndarray, view: View) -> Observation:
        scene.data.qpos[:] = pose[: scene.model.nq]
        scene.furnish(pose[scene.model.nq :])
        for compute in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            compute(scene.model, scene.data)
        opengl.make_current()
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        return {camera: self._shoot(scene, camera, view.size) for camera in view.cameras}

    def _shoot(self, scene: Scene, camera: str, size: int) -> np.ndarray:
        cameras = [f"{name}_image" for name in scene.env.sim.model.camera_names]
        if camera not in cameras:
            raise SimulatorError(f"LIBERO has no camera {camera!r}. It has: {', '.join(cameras)}.")
        self._camera.fixedcamid = cameras.index(camera)
        whole, *mirrors = culling.passes(scene.model, scene.data, self._camera.fixedcamid, size, self._reflects)
        frame = self._paint(scene, whole, size)
        for mirror in mirrors:
            frame[mirror.pixels] = self._paint(scene, mirror, size)[mirror.pixels]
        return frame

    def _paint(self, scene: Scene, part: culling.Pass, size: int) -> np.ndarray:
        groups, everything = scene.model.geom_group.copy(), mujoco.mjtCatBit.mjCAT_ALL
        scene.model.geom_group[part.hidden] = _UNSEEN
        mujoco.mjv_updateScene(scene.model, scene.data, self._options, None, self._camera, everything, self._shapes)
        scene.model.geom_group[:] = groups
        self._shapes.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = part.reflects
        viewport, frame = mujoco.MjrRect(0, 0, size, size), np.empty((size, size, 3), np.uint8)
        mujoco.mjr_render(viewport, self._shapes, self._context)
        mujoco.mjr_readPixels(frame, None, viewport, self._context)
        return frame
