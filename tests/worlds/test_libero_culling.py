"""Frames with meshes left out, against MuJoCo's single pass over all of them."""

from unittest import mock

import numpy as np
import pytest

from vlascope.worlds.libero import culling
from vlascope.worlds.protocol import EpisodeKey, View

CAMERAS = ("agentview_image", "robot0_eye_in_hand_image")


def everything(model, _data, _camera, _size, reflections):
    return [culling.Pass(np.zeros(model.ngeom, bool), reflections)]


def around_the_stove(simulator, count):
    """Poses with the arm bent at random, and the loose objects scattered over and beside the mirror."""
    start, scene, rng = simulator.start(EpisodeKey(0, 0)).moment.pose, simulator.scene(0), np.random.default_rng(0)
    stove, loose = scene.data.geom("flat_stove_1_base_vis").xpos, scene.model.jnt_qposadr[scene.model.jnt_type == 0]
    poses = np.tile(start, (count, 1))
    poses[:, :7] += rng.normal(0, 0.25, (count, 7))
    poses[:, loose[:, None] + np.arange(3)] = stove + rng.uniform([-0.3, -0.2, 0], 0.25, (count, len(loose), 3))
    return poses


@pytest.mark.parametrize("quality", ["reference", "draft"])
def test_no_pixel_changes(simulator, quality):
    view = View(CAMERAS, 128, quality)
    for pose in around_the_stove(simulator, 10):
        frames = simulator.render(0, pose, view)
        with mock.patch.object(culling, "passes", everything):
            for camera, plain in simulator.render(0, pose, view).items():
                np.testing.assert_array_equal(frames[camera], plain, err_msg=camera)


def test_most_triangles_are_left_out_of_the_mirrors_pass(simulator):
    simulator.start(EpisodeKey(0, 0))
    model, data = simulator.scene(0).model, simulator.scene(0).data
    faces = np.where((model.geom_dataid >= 0) & (model.geom_group > 0), model.mesh_facenum[model.geom_dataid], 0)
    whole, mirror = culling.passes(model, data, model.camera("agentview").id, 256, reflections=True)
    assert faces[~mirror.hidden].sum() < faces.sum() / 4 < faces[~whole.hidden].sum() < faces.sum()
