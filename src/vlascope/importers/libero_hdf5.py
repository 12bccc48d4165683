"""LIBERO's demonstrations: one HDF5 file a task, as published or as OpenVLA regenerates them."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vlascope.digests import digest
from vlascope.engine.progress import progress_bar
from vlascope.errors import DataError
from vlascope.importers.dataset import Dataset
from vlascope.importers.storing import query_steps, store_imported
from vlascope.store.episodes import EpisodeStore
from vlascope.store.manifests import write_manifest
from vlascope.store.walking import files_in
from vlascope.worlds.libero.world import instruction_of
from vlascope.worlds.protocol import EpisodeKey

_CAMERAS = {"agentview_image": "agentview_rgb", "robot0_eye_in_hand_image": "eye_in_hand_rgb"}


def import_episodes(output: Path, dataset: Dataset, per_task: int, store: EpisodeStore) -> None:
    """Tasks are numbered in the order of their files' names, and a demonstration's number is its initial state."""
    files = (
        [dataset.path]
        if dataset.path.is_file()
        else [*filter(lambda file: file.match("*.hdf5"), files_in(dataset.path))]
    )
    if not files:
        raise DataError(f"{dataset.path} holds no .hdf5 file.")
    episodes = []
    with progress_bar("Imported files", len(files)) as count:
        for task, file in enumerate(files):
            try:
                with h5py.File(file, "r") as content:
                    numbers = sorted(int(name.removeprefix("demo_")) for name in content["data"])
                    for number in numbers[:per_task]:
                        episodes.append(episode := digest(dataset, task, number))
                        if episode not in store:
                            _import(content["data"], file, EpisodeKey(task, number), episode, dataset.stride, store)
            except (OSError, KeyError, ValueError) as error:
                raise DataError(f"{file} cannot be read as LIBERO demonstrations: {error}") from error
            count(1)
    write_manifest(output, episodes)


def _import(data: Any, file: Path, key: EpisodeKey, episode: str, stride: int, store: EpisodeStore) -> None:
    demo = data[f"demo_{key.initial_state}"]
    seen, actions = demo["obs"], demo["actions"][:]
    if len(actions) < 2:
        raise ValueError(f"demo_{key.initial_state} has fewer than two steps")
    steps = query_steps(len(actions), stride)
    rotation, fingers = seen["ee_ori"][:], seen["gripper_states"][:]
    # Not SciPy's conversion, which may flip the quaternion's sign. The fine-tunes can tell.
    angle = np.linalg.norm(rotation, axis=1, keepdims=True)
    quaternion = np.c_[rotation * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2)]
    flip = -1 if data.attrs.get("macros_image_convention") == "opencv" else 1
    # The published files hold the observation after each action, and the regenerated ones the one before it.
    published, states = "problem_info" in data.attrs, demo["states"][:]
    if published:  # both hold the state before each action, so these lack the last observation's
        states = np.vstack([states[1:], np.full_like(states[:1], np.nan)])
    store_imported(
        store,
        episode,
        key,
        # Policies are trained on the file's name. The sentence inside the file is worded differently.
        instruction=instruction_of(file.stem.removesuffix("_demo")),
        success=bool(demo["rewards"][:].any()),
        actions=actions[1:] if published else actions[:-1],
        sensors={
            "robot0_eef_pos": seen["ee_pos"][:],
            "robot0_eef_quat": quaternion,
            "robot0_gripper_qpos": fingers,
            "robot0_joint_pos": seen["joint_states"][:],
        },
        labels={"gripper": fingers[:, 0] - fingers[:, 1]},
        frames={camera: seen[name][steps][:, ::flip] for camera, name in _CAMERAS.items()},
        steps=steps,
        provenance={"imported_from": file.name},
        states=states,
    )
