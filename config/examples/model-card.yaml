# The figures in the bundled LIBERO policy's model card:
#   snakemake results/tables/ablation.csv --configfile config/examples/model-card.yaml
experiments:
  sighted:
    checkpoint: mini-oft-libero-goal
    world: {name: libero, suite: libero_goal}
    studies:
      ablation: {episodes: 20, conditions: [original, paraphrase]}
  blind:
    checkpoint: mini-oft-libero-goal
    world: {name: "vlascope.worlds.libero.blind:BlindLibero", suite: libero_goal}
    studies:
      ablation: {episodes: 5, conditions: [original]}
