# The published manifold study: OpenHA in Minecraft, at layer 21, in four built scenes.
# It needs a GPU, `make env-minestudio`, JDK 8, xvfb and the engine. docs/minecraft.md has the steps.
experiments:
  openha:
    checkpoint:
      name: CraftJarvis/minecraft-openha-qwen2vl-7b-2509
      system_prompt: OpenHA/openagents/assets/system_prompt/grounding-coa.txt # in your checkout of CraftJarvis/OpenHA
    world:
      name: minestudio
      engine: MineStudio # the folder that holds engine/
      scenes: # each also holds two sheep to kill
        overworld: {block: oak_log, floor: grass_block, tool: iron_axe}
        netherrack: {block: netherrack, floor: nether_bricks, walls: nether_bricks}
        mushroom: {block: red_mushroom_block, floor: mycelium}
        glowstone: {block: glowstone, floor: stone, walls: stone, roofed: true}
    studies:
      manifold:
        episodes: 10 # for each verb in each scene
        capture: {phase: verb}
        layer: 21
        also: [angle, distance]
        interventions: {scene: overworld, layer: 21, doses: [0.1, 0.2, 0.4, 0.8], episodes: 12, steps: 200}
