"""Scenes that are built with game commands, so that every target's place is known."""

import re
from dataclasses import dataclass

import numpy as np

HALF_WIDTH, HEIGHT = 7, 5  # of the room, in blocks
_PLACES = [(x, z) for x in range(-6, 7, 2) for z in range(-6, 7, 2) if np.hypot(x, z) > 5]


@dataclass(frozen=True)
class Scene:
    block: str
    """What is to be mined, by its name in Minecraft 1.16."""
    floor: str
    """Another block."""
    tool: str = "iron_pickaxe"
    """What the player holds."""
    mob: str = "sheep"
    """What is to be killed."""
    walls: str = "barrier"
    """Another block."""
    roofed: bool = False
    """Whether the room has a ceiling."""
    position: tuple[int, int, int] = (0, 120, 0)
    """Of the player's feet: above the terrain, whatever the seed."""
    blocks: int = 4
    """How many."""
    mobs: int = 2
    """How many."""

    def __post_init__(self) -> None:
        for name in (self.block, self.floor, self.tool, self.mob, self.walls):
            if not re.fullmatch(r"[a-z0-9_]+", name):  # it becomes part of a command
                raise ValueError(f"{name!r} is not a Minecraft name such as oak_log")
        if self.block in (self.floor, self.walls):
            raise ValueError("the floor and the walls must differ from the block, or digging would count as mining")
        if min(self.blocks, self.mobs) < 1 or self.blocks + self.mobs > len(_PLACES):
            raise ValueError(f"a scene holds at least one block and one mob, and at most {len(_PLACES)} in all")


SCENES = {
    "overworld": Scene("oak_log", "grass_block", "iron_axe"),
    "netherrack": Scene("netherrack", "nether_bricks", walls="nether_bricks"),
    "mushroom": Scene("red_mushroom_block", "mycelium"),
    "glowstone": Scene("glowstone", "stone", walls="stone", roofed=True),
}


@dataclass(frozen=True)
class Layout:
    blocks: np.ndarray  # [block, xyz] centres
    mobs: np.ndarray
    commands: list[str]


def lay_out(scene: Scene, tool: str, seed: int) -> Layout:
    """Targets start out of reach, and the player looks in a random direction. Mobs stand still."""
    rng, (x, y, z) = np.random.default_rng(seed), scene.position
    chosen = rng.permutation(_PLACES)[: scene.blocks + scene.mobs]
    places = [(x + int(east), z + int(south)) for east, south in chosen]
    blocks, mobs = places[: scene.blocks], places[scene.blocks :]

    def fill(reach: int, low: int, high: int, material: str) -> str:
        return f"/fill {x - reach} {low} {z - reach} {x + reach} {high} {z + reach} minecraft:{material}"

    arrive = f"/tp @s {x + 0.5} {y} {z + 0.5} {rng.uniform(-180, 180):.1f} 0"
    commands = [
        *(f"/gamerule {rule} false" for rule in ("sendCommandFeedback", "doDaylightCycle", "doMobSpawning")),
        "/time set noon",
        "/weather clear",
        arrive,  # which loads the place
        fill(HALF_WIDTH + 1, y - 1, y + HEIGHT, scene.walls),
        fill(HALF_WIDTH, y, y + HEIGHT - scene.roofed, "air"),
        fill(HALF_WIDTH, y - 1, y - 1, scene.floor),
        *(f"/setblock {east} {y + 1} {south} minecraft:{scene.block}" for east, south in blocks),
        *(f"/summon minecraft:{scene.mob} {east + 0.5} {y} {south + 0.5} {{NoAI:1b}}" for east, south in mobs),
        f"/replaceitem entity @s weapon.mainhand minecraft:{tool}",
        arrive,
    ]
    return Layout(
        np.array([(east + 0.5, y + 1.5, south + 0.5) for east, south in blocks]),
        np.array([(east + 0.5, y + 0.7, south + 0.5) for east, south in mobs]),
        commands,
    )
