"""Checkpoints saved by LeRobot, with small random weights, and a data set. Needs the lerobot environment.

LeRobot's pi configs offer only the real widths, so `narrow_pi` patches its module. As a program this file stands in
for the environment's Python, so that a job meets the same patch; `make FOLDER` saves everything there instead.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import factory
from lerobot.policies.pi0 import modeling_pi0
from lerobot.policies.pi05 import modeling_pi05

from support import tiny

KINDS = ("pi0", "pi05", "smolvla")


def narrow_pi():
    for module in (modeling_pi0, modeling_pi05):
        sizes = {"depth": 18, "mlp_dim": 32, "num_heads": 8, "num_kv_heads": 1, "head_dim": 8}
        module.get_gemma_config = lambda name, kind=module.GemmaConfig, sizes=sizes: kind(
            width=32 if name == "gemma_2b" else 16, **sizes
        )

        def build(config, full=module.PaliGemmaForConditionalGenerationWithPiGemma):
            config.vision_config.update(
                {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "projection_dim": 32}
            )
            config.text_config.vocab_size = 512
            return full(config)

        module.PaliGemmaForConditionalGenerationWithPiGemma = build


def save_policy(kind, folder):
    config = describe_policy(kind, folder)
    tiny.randomise(factory.get_policy_class(kind)(config).float()).save_pretrained(folder)
    return folder


def describe_policy(kind, folder, **settings):
    """All but the weights. With a third, empty camera slot, as the released LIBERO fine-tunes have."""
    cameras = ("camera1", "camera2", "camera3") if kind == "smolvla" else ("image", "image2")
    features = {f"observation.images.{name}": PolicyFeature(FeatureType.VISUAL, (3, 64, 64)) for name in cameras}
    if kind == "smolvla":
        tokenizer = tiny.smolvlm(folder.with_name(f"{folder.name}-backbone"))
        sizes = {
            "vlm_model_name": str(tokenizer),
            "num_vlm_layers": 4,
            "resize_imgs_with_padding": (128, 128),
            "num_steps": 3,
        }
    else:
        tiny.gemma_tokenizer().save_pretrained(tokenizer := folder.with_name(f"{folder.name}-tokenizer"))
        sizes = {"image_resolution": (56, 56), "num_inference_steps": 3, "tokenizer_max_length": 40}
        sizes["text_tokenizer_name"] = str(tokenizer)
    config = factory.make_policy_config(
        kind,
        input_features=features | {"observation.state": PolicyFeature(FeatureType.STATE, (8,))},
        output_features={"action": PolicyFeature(FeatureType.ACTION, (7,))},
        device="cpu",
        empty_cameras=1,
        **{"chunk_size": 6, "n_action_steps": 4} | sizes | settings,
    )
    config.validate_features()
    config.save_pretrained(folder)

    def moments(centre, spread):
        centre, spread = torch.tensor(centre), torch.full((len(centre),), spread)
        return {"mean": centre, "std": spread, "q01": centre - 2 * spread, "q99": centre + 2 * spread}

    statistics = {
        "observation.state": moments([0, 0, 1, 3.1, 0, 0, 0.02, -0.02], 0.3),
        "action": moments([0.05] * 7, 0.2),
    }
    for pipeline in factory.make_pre_post_processors(config, dataset_stats=statistics):
        pipeline.save_pretrained(folder)
    return config


def save_dataset(folder, episodes=6, videos=True):
    """A robot whose `top` camera brightens as each episode goes on. The last episode fails.

    With nine episodes, each instruction is in several folds. Random weights give an unseen one an arbitrary offset.
    """
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    picture = {"shape": (64, 96, 3), "names": ["height", "width", "channels"]}
    numbers = {"observation.state": 8, "action": 7, "load": 1}
    features = {name: {"dtype": "float32", "shape": (size,), "names": None} for name, size in numbers.items()} | {
        "observation.images.top": {"dtype": "video" if videos else "image", **picture},
        "observation.images.hand": {"dtype": "image", **picture},
        "next.success": {"dtype": "bool", "shape": (1,), "names": None},
    }
    dataset = LeRobotDataset.create("local/robot", 10, features, folder, use_videos=videos, video_backend="pyav")
    for episode in range(episodes):
        length = 20 + 3 * episode
        for t in range(length):
            top = np.zeros(picture["shape"], np.uint8)
            top[:32] = 250 * t // length
            dataset.add_frame(
                {
                    "observation.images.top": top,
                    "observation.images.hand": np.full(picture["shape"], t, np.uint8),
                    "observation.state": np.full(8, 0.5, np.float32),
                    "action": np.full(7, t, np.float32),
                    "load": np.array([episode + t / 100], np.float32),
                    "next.success": np.array([t >= length - (9 if episode == 2 else 1) and episode < episodes - 1]),
                    "task": ("turn on the stove", "put the bowl on the plate")[episode in (1, 6, 7)],
                }
            )
        dataset.save_episode()
    dataset.finalize()
    return folder


if __name__ == "__main__":
    narrow_pi()
    if sys.argv[1] == "make":
        for each in KINDS:
            save_policy(each, Path(sys.argv[2], each))
        save_dataset(Path(sys.argv[2], "robot"), episodes=9)
    else:
        module, sys.argv[1:] = sys.argv[sys.argv.index("-m") + 1], sys.argv[sys.argv.index("-m") + 2 :]
        runpy.run_module(module, run_name="__main__", alter_sys=True)
