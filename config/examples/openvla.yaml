# The published ablation: 10 tasks x 4 prompts x 20 initial states. It needs a GPU with 24 GB or more.
#   snakemake --configfile config/examples/openvla.yaml
experiments:
  openvla:
    checkpoint: openvla/openvla-7b-finetuned-libero-goal
    world: {name: libero, suite: libero_goal}
    gate: {success: 0.79} # the model's paper gives 79.2%
    studies:
      ablation:
        episodes: 20
        conditions: [original, blank, no_prompt, wrong]
