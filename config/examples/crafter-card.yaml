# The figures in the bundled Crafter policy's model card:
#   snakemake results/tables/ablation.csv --configfile config/examples/crafter-card.yaml
experiments:
  crafter:
    checkpoint: mini-openha-crafter
    world: {name: crafter}
    studies:
      ablation: {episodes: 100, conditions: [original]}
