import numpy as np
import pytest

from vlascope.worlds.minestudio.episode import BLOCK_REACH, bearing
from vlascope.worlds.minestudio.scenes import SCENES, Scene, lay_out
from vlascope.worlds.minestudio.world import MineStudio


@pytest.mark.parametrize(
    ("pitch", "yaw", "target", "angle", "phase"),
    [
        (0, 0, (0, 1.62, 3), 0, "strike"),
        (0, 90, (-3, 1.62, 0), 0, "strike"),
        (45, 0, (0, -0.38, 2), 0, "strike"),
        (0, -90, (0, 1.62, 3), 90, "orient"),
        (0, 0, (0, 1.62, 6), 0, "approach"),
    ],
)
def test_bearings_follow_minecrafts_axes(pitch, yaw, target, angle, phase):
    found = bearing(np.array([0, 0, 0, pitch, yaw]), np.array(target), BLOCK_REACH)
    assert (found.angle, found.phase) == (pytest.approx(angle, abs=1e-6), phase)


def test_a_layout_follows_its_seed_and_starts_out_of_reach():
    layouts = [lay_out(SCENES["glowstone"], "iron_pickaxe", seed) for seed in (0, *range(20))]
    assert layouts[0].commands == layouts[1].commands != layouts[2].commands
    for layout in layouts:
        assert not any(bearing(np.array([0.5, 120, 0.5, 0, 0]), block, BLOCK_REACH).in_reach for block in layout.blocks)


def test_a_scene_cannot_smuggle_a_command_and_its_order_does_not_matter():
    with pytest.raises(ValueError, match="not a Minecraft name"):
        Scene("oak_log\nchat /kill", "stone")
    assert MineStudio(dict(reversed(SCENES.items()))).tasks == MineStudio().tasks
