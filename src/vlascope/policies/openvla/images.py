"""OpenVLA's evaluation image path, to within one level of what upstream computes in TensorFlow."""

import functools
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import simplejpeg
import torch
from PIL import Image
from torch import Tensor

CROP_SIDE = 0.9**0.5  # the centre crop keeps 90% of the area


def shrink(frames: Sequence[np.ndarray], size: int, device: str = "cpu") -> Tensor:
    """Frames passed through JPEG and resized: [frame, channel, y, x] levels in float32."""
    return resize([*map(through_jpeg, frames)], size, device)


def resize(frames: Sequence[np.ndarray], size: int, device: str) -> Tensor:
    if len({frame.shape for frame in frames}) > 1:  # a robot's cameras may differ
        return torch.cat([resize([frame], size, device) for frame in frames])
    decoded = torch.from_numpy(np.stack(frames))
    levels = decoded.to(device).permute(0, 3, 1, 2).float()
    down, across = (_lanczos_weights(side, size, device) for side in levels.shape[2:])
    return (down @ levels @ across.T).round().clamp(0, 255)


def centre_crop(levels: Tensor) -> Tensor:
    size = levels.shape[-1]
    start = (1 - np.float32(CROP_SIDE)) / 2
    stride = (start + np.float32(CROP_SIDE) - start) * (size - 1) / np.float32(size - 1)
    positions = torch.from_numpy(start * (size - 1) + np.arange(size, dtype=np.float32) * stride).to(levels.device)
    before, after, fraction = positions.floor().long(), positions.ceil().long(), positions.frac()
    image = levels * (1 / 255)
    image = image[..., before] + (image[..., after] - image[..., before]) * fraction
    image = image[..., before, :] + (image[..., after, :] - image[..., before, :]) * fraction[:, None]
    return (image.clamp(0, 1) * 255.5).floor()


def pixel_statistics(preprocessor: Mapping[str, Any], device: str) -> Tensor:
    """[mean and deviation, tower, channel]. The rounded values, not `means` and `stds`, are what the model saw."""
    towers = preprocessor["tvf_normalize_params"]
    return torch.tensor([[tower[moment] for tower in towers] for moment in ("mean", "std")], device=device)


def standardise(levels: Tensor, statistics: Tensor) -> Tensor:
    """[..., channel, y, x] levels to [..., tower, channel, y, x] inputs."""
    mean, deviation = statistics[..., None, None]
    return (levels.unsqueeze(-4) / 255 - mean) / deviation


def through_jpeg(frame: np.ndarray) -> np.ndarray:
    # Only this encoder with this decoder gives TensorFlow's pixels.
    encoded = io.BytesIO()
    Image.fromarray(frame).save(encoded, "JPEG", quality=95, subsampling=2)
    return simplejpeg.decode_jpeg(encoded.getvalue(), fastdct=True, fastupsample=False)


@functools.cache
def _lanczos_weights(source: int, target: int, device: str) -> Tensor:
    scale = source / target
    distance = (np.arange(source) + 0.5 - (np.arange(target)[:, None] + 0.5) * scale) / max(scale, 1)
    weights = np.sinc(distance) * np.sinc(distance / 3) * (np.abs(distance) < 3)
    return torch.tensor(weights / weights.sum(axis=1, keepdims=True), dtype=torch.float32, device=device)
