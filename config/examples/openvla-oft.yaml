# Every study on the released OpenVLA-OFT. It needs a GPU with 24 GB or more.
#   snakemake --configfile config/examples/openvla-oft.yaml
experiments:
  openvla-oft:
    checkpoint: moojink/openvla-7b-oft-finetuned-libero-goal
    world: {name: libero, suite: libero_goal}
    gate: {success: 0.97} # its published mean over the suites
    studies:
      ablation: {episodes: 20}
      progress: {episodes: 20}
      manifold: {episodes: 20}
