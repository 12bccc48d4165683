"""Files in the layout of LIBERO's demonstrations."""

import h5py
import numpy as np


def write_demonstrations(path, episodes, published=True):
    """Each episode is (observations, actions), with one observation more than it has actions."""
    from vlascope.worlds.libero import stock  # noqa: F401, I001 (it must be the first to import robosuite)
    from robosuite.utils.transform_utils import quat2axisangle

    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        if published:
            data.attrs.update(problem_info='{"language_instruction": "Other Words"}', macros_image_convention="opengl")
        for number, (observations, actions) in enumerate(episodes):
            seen = observations[1:] if published else observations[:-1]
            demo = data.create_group(f"demo_{number}")
            demo["actions"], demo["states"] = actions, np.arange(len(actions))[:, None] * np.ones(79)  # the moments
            demo["rewards"] = demo["dones"] = (np.arange(len(actions)) == len(actions) - 1).astype(np.uint8)
            demo["obs/ee_ori"] = [quat2axisangle(each["robot0_eef_quat"].copy()) for each in seen]
            for stored, name in {
                "agentview_rgb": "agentview_image",
                "eye_in_hand_rgb": "robot0_eye_in_hand_image",
                "ee_pos": "robot0_eef_pos",
                "gripper_states": "robot0_gripper_qpos",
                "joint_states": "robot0_joint_pos",
            }.items():
                demo[f"obs/{stored}"] = [each[name] for each in seen]


def expert_episode(simulator, key, view):
    from vlascope.training.libero.arm import Arm
    from vlascope.training.libero.experts import EXPERTS

    episode = simulator.start(key)
    moments, actions = [episode.moment], []
    for action in EXPERTS[key.task](Arm(episode.scene)):
        actions.append(action)
        moments.append(episode.step(action))
        if moments[-1].goals[key.task] == 1:
            break
    return [{**each.sensors, **simulator.render(key.task, each.pose, view)} for each in moments], np.array(actions)
