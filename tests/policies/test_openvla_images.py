import numpy as np
import pytest
from support.oracles import OPENVLA, needs_openvla

from vlascope.policies import inputs
from vlascope.policies.openvla import images


@needs_openvla
def test_the_image_path_equals_tensorflows():
    cases = np.load(OPENVLA / "cases.npz")
    ours = (
        images.centre_crop(images.shrink([*cases["agentview_image"][:, ::-1, ::-1]], 224)).permute(0, 2, 3, 1).numpy()
    )
    difference = np.abs(ours - cases["model_image"])
    assert difference.max() <= 1
    assert difference.mean() < 1e-4


def test_frames_are_turned_half_way_round():
    frame = np.zeros((96, 96, 3), np.uint8)
    frame[:32, :32] = 255
    levels = images.shrink([inputs.frame({"agentview_image": frame}, "agentview_image")], 84)[0]
    assert levels[:, -20:, -20:].min() > 250
    assert levels[:, :50].max() < 5


def test_a_frame_of_floats_is_refused():
    with pytest.raises(ValueError, match="uint8"):
        inputs.frame({"agentview_image": np.zeros((96, 96, 3))}, "agentview_image")
