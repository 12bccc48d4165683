"""How a scene looks. Its rules are the same in every skin."""

from dataclasses import dataclass

Colour = tuple[int, int, int]
Look = tuple[str, Colour | None]  # one of Crafter's textures, and the colour that it is dyed


@dataclass(frozen=True)
class Skin:
    noun: str  # what an instruction calls the block
    floor: Look
    block: Look
    obstacle: Look


SKINS = {
    "overworld": Skin("tree", ("grass", None), ("tree", None), ("water", None)),
    "netherrack": Skin("netherrack", ("path", (70, 40, 40)), ("coal", (190, 60, 55)), ("lava", None)),
    "mushroom": Skin("mushroom", ("sand", (130, 110, 140)), ("plant-ripe", (220, 70, 60)), ("water", (70, 80, 160))),
    "glowstone": Skin("glowstone", ("path", (60, 60, 72)), ("diamond", (235, 195, 90)), ("lava", (150, 70, 20))),
}
