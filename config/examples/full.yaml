# The bundled policy with a sample large enough to decide each study:
#   snakemake --configfile config/examples/full.yaml
experiments:
  libero:
    checkpoint: mini-oft-libero-goal
    world: {name: libero, suite: libero_goal}
    studies:
      ablation:
        episodes: 20
        conditions: [original, paraphrase, blank, no_prompt, wrong]
      progress:
        episodes: 50
        captures: [{tokens: action}, {tokens: image}, {tokens: prompt}]
      manifold:
        episodes: 50
        capture: {tokens: action}
