"""Pictures of the arena. A pose is a square of tile kinds around the player, and a skin has a picture of each kind."""

import functools

import numpy as np
from crafter import constants, engine

from vlascope.worlds.crafter.skins import Look, Skin

SIGHT = 3  # tiles on each side of the player
SIDE = 2 * SIGHT + 1
MINING_TICKS, MOB_HEALTH, HEADINGS = 4, 3, 8
# A block's kind counts up with its cracks, a mob's with its wounds, and the player's with its heading.
FLOOR, WALL, OBSTACLE, BLOCK = range(4)
MOB = BLOCK + MINING_TICKS
PLAYER = MOB + MOB_HEALTH
KINDS = PLAYER + HEADINGS
TILE = 16  # pixels a side, as Crafter's textures are


@functools.cache
def atlas(skin: Skin) -> np.ndarray:
    """[kind, y, x, channel]"""
    floor = _over(np.zeros((TILE, TILE, 3)), skin.floor)
    block, mob = _over(floor, skin.block), _over(floor, ("cow", None))
    y, x = np.mgrid[:TILE, :TILE]
    from_centre = np.maximum(abs(x - 7.5), abs(y - 7.5))[..., None]
    tiles = [floor, _over(floor, ("stone", (35, 35, 35))), _over(floor, skin.obstacle)]
    tiles += [np.where(from_centre < 2 * cracks, 0.25 * block, block) for cracks in range(MINING_TICKS)]
    tiles += [np.where(((y < 2) & (x < 5 * wounds))[..., None], (255, 0, 0), mob) for wounds in range(MOB_HEALTH)]
    for heading in range(HEADINGS):
        player = _over(floor, (f"player-{('up', 'right', 'down', 'left')[heading // 2]}", None))
        angle = 2 * np.pi * heading / HEADINGS
        from_crosshair = np.maximum(abs(x - 7.5 - 6 * round(np.sin(angle))), abs(y - 7.5 + 6 * round(np.cos(angle))))
        tiles.append(np.where(from_crosshair[..., None] < 2, 255, player))
    return np.array(tiles).round().astype(np.uint8)


def assemble(tiles: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """One picture of [row, column] kinds."""
    rows, columns = kinds.shape
    return tiles[kinds].transpose(0, 2, 1, 3, 4).reshape(rows * TILE, columns * TILE, 3)


def _over(ground: np.ndarray, look: Look) -> np.ndarray:
    name, dye = look
    texture = _textures().get(name, (TILE, TILE)).transpose(1, 0, 2).astype(float)  # Crafter's are [x, y]
    colours, opacity = texture[..., :3], texture[..., 3:] / 255 if texture.shape[-1] == 4 else 1
    if dye:
        brightness = colours.mean(axis=-1, keepdims=True)
        usual = np.average(brightness, weights=np.broadcast_to(opacity, brightness.shape))
        colours = (brightness / usual * dye).clip(0, 255)
    return opacity * colours + (1 - opacity) * ground


@functools.cache
def _textures() -> engine.Textures:
    return engine.Textures(constants.root / "assets")
