# A real pretrained backbone on a CPU: SmolVLM2-256M replays the bundled policy's episodes, beside its untrained twin.
#   snakemake --configfile config/examples/smolvlm.yaml
experiments:
  smolvlm:
    checkpoint:
      name: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
      dtype: bfloat16
      cameras: {agentview: agentview_image}
    world: {name: libero, suite: libero_goal}
    source: {rollouts_of: mini-oft-libero-goal}
    tasks: [1, 7, 8]
    pilot: true
    studies:
      progress:
        episodes: 5
        captures: [{tokens: all}]
        parts: [] # level 1 alone
