"""Each intervention's typical episode, at zero dose and steered, above the verbs' chances and the clicks so far."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vlascope.analysis.typical import median_place
from vlascope.engine.footage import footage
from vlascope.engine.machine import Machine
from vlascope.engine.video import captioned, encode
from vlascope.store.records import Record
from vlascope.studies.manifold.evidence import Evidence
from vlascope.studies.manifold.outcomes import Outcomes
from vlascope.studies.manifold.pushes import PUSHES
from vlascope.studies.steering import arms
from vlascope.worlds.arenas import VERBS
from vlascope.worlds.keyboard import ATTACK
from vlascope.worlds.protocol import View, World

TICKS_PER_SECOND, SHORTEST_SECONDS = 20, 5
_COLOURS = ("#56B4E9", "#E69F00", "#009E73")


def film(output: Path, policy: str, world: World, evidence: Evidence, view: View, machine: Machine) -> None:
    output.mkdir()
    episodes = Outcomes.of(evidence, PUSHES.values()).episodes
    with footage(world, view, evidence.store, machine) as frames_of:
        for (push, scene), rows in () if episodes.empty else episodes.groupby(["push", "scene"]):
            zero, steered = (rows[rows["arm"] == arm] for arm in (arms.ZERO, arms.STEERED))
            outcome = PUSHES[push].outcome
            typical = median_place(PUSHES[push].sign * (steered[outcome].to_numpy() - zero[outcome].to_numpy()))
            films = []
            for row in (zero.iloc[typical], steered.iloc[typical]):
                record = evidence.store.read(row["episode"])
                title = f"{policy}: {push} edit, layer {row['layer']}, dose {row['dose']:g}"
                films.append([*_with_read_out(captioned(frames_of(row["episode"]), record, world, title), record)])
            rate = min(TICKS_PER_SECOND, max(len(films[0]) // SHORTEST_SECONDS, 1))
            encode(
                output / f"{push.lower()}-{scene}.mp4", itertools.starmap(_side_by_side, zip(*films, strict=True)), rate
            )


def _with_read_out(pictures: Iterator[Image.Image], record: Record) -> Iterator[Image.Image]:
    for step, picture in enumerate(pictures):
        line, query = 2 * max(picture.width // 40, 4), min(step, record.steps - 1)
        left, span = 5 * line, picture.width - 6 * line
        taller = picture.crop((0, 0, picture.width, picture.height + 6 * line))
        pen, font = ImageDraw.Draw(taller), ImageFont.load_default(0.8 * line)
        tops: Sequence[int] = range(picture.height, taller.height, line)
        for top, verb, colour in zip(tops, VERBS, _COLOURS, strict=False):
            pen.text((line / 2, top), verb, font=font)
            pen.rectangle((left, top + 2, left + span * record.stated[f"p_{verb}"][query], top + line - 2), colour)
        pen.text((line / 2, tops[3]), "clicks", font=font)
        for tick in np.flatnonzero(record.actions[:step, ATTACK]):
            start, end = left + span * np.array([tick, tick + 0.8]) / record.steps
            pen.rectangle((start, tops[3] + 2, end, tops[4] - 2), "white")
        counts = f"blocks {record.labels['blocks'][step]:.0f}, kills {record.labels['kills'][step]:.0f}"
        pen.text((line / 2, tops[4]), counts, "#F0E442", font)
        yield taller


def _side_by_side(left: Image.Image, right: Image.Image) -> Image.Image:
    return Image.fromarray(np.hstack([np.asarray(left), np.asarray(right)]))
