# Every study on SmolVLA, with its bare backbone beside it. It needs `make env-lerobot` and a GPU.
#   snakemake --configfile config/examples/smolvla.yaml
experiments:
  smolvla:
    # As saved it executes 50 actions a query, which is reported to cost about 20 points of success.
    checkpoint: {name: lerobot/smolvla_libero, actions_per_query: 10}
    world: {name: libero, suite: libero_goal}
    gate: {success: 0.75} # the lower of two reproductions on LIBERO-Spatial
    studies:
      ablation: {episodes: 20}
      progress:
        episodes: 20
        captures: [{stream: backbone, tokens: all}, {stream: expert, tokens: action, phase: denoise9}]
        compare: [HuggingFaceTB/SmolVLM2-500M-Video-Instruct]
      manifold: {episodes: 20}
