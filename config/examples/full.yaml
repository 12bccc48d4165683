# The bundled policy with a sample large enough to decide each study:
#   snakemake --configfile config/examples/full.yaml
experiments:
  libero:
    checkpoint: mini-oft-libero-goal
    world: {name: libero, suite: libero_goal}
    studies:
      ablation:
        episodes: 20
      progress:
        episodes: 50
        captures: [{tokens: usual}, {tokens: image}, {tokens: prompt}]
      manifold:
        episodes: 50
