"""The files of a bare vision-language backbone: PaliGemma, under the pi models, or SmolVLM2, under SmolVLA."""

from collections.abc import Mapping

from vlascope.policies.inputs import LIBERO_CAMERAS, camera_group
from vlascope.policies.protocol import Adapter
from vlascope.policies.sources import Source
from vlascope.policies.spec import DType, PolicySpec
from vlascope.taps.sites import Stream
from vlascope.worlds.protocol import View

RENDER_SIZE = 256  # what the LIBERO fine-tunes are shown
_VISION_DEPTHS = {"paligemma": 27, "smolvlm": 12}


class BackboneCheckpoint:
    acts = False
    environment = "main"
    worlds: tuple[str, ...] = ()
    dtype: DType = "float32"

    def __init__(self, spec: PolicySpec, source: Source, _locate: object) -> None:
        spec.allow("render_size")
        self.spec, self.source = spec, source
        self.sources: tuple[Source, ...] = (source,)
        source.shards()
        config = source.read_json("config.json")
        self.kind: str = config["model_type"]
        # It has no slots: it takes any cameras, in the order given.
        self.view = View(tuple((spec.cameras or LIBERO_CAMERAS).values()), spec.render_size or RENDER_SIZE)
        images = ("image", *map(camera_group, self.view.cameras))
        vision_depth = config["vision_config"].get("num_hidden_layers", _VISION_DEPTHS[self.kind])
        text_groups = ("all", *images, "prompt", "instruction", "last")
        self.streams: Mapping[str, Stream] = {
            "vision": Stream(vision_depth, {"prefill": (*images, "all")}),
            "backbone": Stream(config["text_config"]["num_hidden_layers"], {"prefill": text_groups}),
        }

    def load(self, statistics: str | None, device: str, dtype: DType) -> Adapter:  # noqa: ARG002 (it has none)
        from vlascope.policies.backbones.adapter import BackboneAdapter

        return BackboneAdapter(self, device, dtype)
