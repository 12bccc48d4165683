"""The sizes of the bundled LIBERO policy and of its training."""

from dataclasses import dataclass
from typing import Any

from vlascope.policies.openvla.checkpoint import RENDER_SCALE
from vlascope.worlds.libero.world import Libero

WORLD = Libero("libero_goal")
IMAGE_SIZE = 84
RENDER_SIZE = round(IMAGE_SIZE * RENDER_SCALE)

PREPROCESSOR = {
    "image_processor_type": "PrismaticImageProcessor",
    "image_resize_strategy": "resize-naive",
    "input_sizes": [[3, IMAGE_SIZE, IMAGE_SIZE]] * 2,
    "tvf_normalize_params": [
        {"mean": [0.484375, 0.455078125, 0.40625], "std": [0.228515625, 0.2236328125, 0.224609375]},
        {"mean": [0.5, 0.5, 0.5], "std": [0.5, 0.5, 0.5]},
    ],
}


@dataclass(frozen=True)
class Recipe:
    demonstrations: int = 200
    """Successful ones, for each task."""
    steps: int = 30_000
    """Of gradient descent."""
    batch: int = 256
    """Frames a step."""
    seed: int = 0
    """Of the demonstrations and the training."""

    def __post_init__(self) -> None:
        if min(self.demonstrations, self.steps, self.batch) < 1:
            raise ValueError("demonstrations, steps and batch must be at least 1")


def model_config(vocabulary: int) -> dict[str, Any]:
    """The checkpoint's config.json."""
    return {
        "model_type": "openvla",
        "architectures": ["OpenVLAForActionPrediction"],
        "use_fused_vision_backbone": True,
        "timm_model_ids": ["vit_large_patch14_reg4_dinov2.lvd142m", "vit_so400m_patch14_siglip_224"],
        "timm_model_kwargs": [{"embed_dim": 96, "depth": 4, "num_heads": 3}] * 2,
        "image_sizes": [IMAGE_SIZE] * 2,
        "render_quality": "draft",
        "text_config": {
            "model_type": "llama",
            "vocab_size": vocabulary,
            "hidden_size": 128,
            "intermediate_size": 384,
            "num_hidden_layers": 6,
            "num_attention_heads": 4,
            "initializer_range": 0.04,
        },
        "torch_dtype": "float32",  # what it is run in; it is stored in bfloat16
    }
