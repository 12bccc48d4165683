"""Videos of recorded episodes, drawn again from their poses."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vlascope.engine.footage import footage
from vlascope.engine.machine import Machine
from vlascope.store.episodes import EpisodeStore
from vlascope.store.records import Record
from vlascope.worlds.protocol import View, World

FRAMES_PER_SECOND = 30
_LINES = 5


def film(
    output: Path,
    world: World,
    episodes: Mapping[str, str],
    view: View,
    policy: str,
    store: EpisodeStore,
    machine: Machine,
) -> None:
    """Write `<name>.mp4` for each named episode, at one frame a step."""
    output.mkdir()
    with footage(world, view, store, machine) as frames_of:
        for name, episode in episodes.items():
            record, frames = store.read(episode), frames_of(episode)
            encode(output / f"{name}.mp4", captioned(frames, record, world, f"{policy}: {name}"))


def encode(path: Path, pictures: Iterable[Image.Image], rate: int = FRAMES_PER_SECOND) -> None:
    with av.open(path, "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate, options={"crf": "20", "preset": "veryfast"})
        stream.pix_fmt = "yuv420p"  # the one that every browser plays
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.width, stream.height = picture.size
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())


def captioned(frames: np.ndarray, record: Record, world: World, title: str) -> Iterator[Image.Image]:
    size, width = frames.shape[1:3]
    line = 2 * max(width // 46, 4)  # even, as the codec needs
    font = ImageFont.load_default(0.85 * line)
    card = Image.new("RGB", (width, size + (_LINES + 1) * line))
    heading = [title, f"scored: {world.tasks[record.key.task].instruction}", f"told: {record.prompt['text'] or '-'}"]
    wrapped = [part for text in heading for part in textwrap.wrap(text, 52)][: _LINES - 1]
    for number, text in enumerate(wrapped):
        ImageDraw.Draw(card).text((line / 2, size + (number + 0.4) * line), text, font=font)
    for step, frame in enumerate(frames):
        met = [str(task) for task in np.flatnonzero(record.goals[step] == 1)]
        status = f"step {step}" + (f", goal of task {', '.join(met)} met" if met else "")
        picture = card.copy()
        picture.paste(Image.fromarray(frame))
        ImageDraw.Draw(picture).text((line / 2, size + (_LINES - 0.6) * line), status, "#F0E442", font)
        yield picture
