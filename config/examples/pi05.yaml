# The progress study on three pi checkpoints and their bare backbone, all on the first one's episodes.
# It needs `make env-lerobot`, a GPU, and access to the gated google/paligemma-3b-pt-224.
#   snakemake --configfile config/examples/pi05.yaml
experiments:
  pi05:
    checkpoint: {name: lerobot/pi05_libero_finetuned, actions_per_query: 10, dtype: bfloat16}
    world: {name: libero, suite: libero_goal}
    gate: {success: 0.96} # LeRobot reports 96% to 99% by suite
    studies:
      progress:
        episodes: 20
        captures: [{stream: backbone, tokens: all}]
        compare:
          # A base model knows no LIBERO inputs, so it borrows a fine-tune's.
          - {name: lerobot/pi05_base, processors: lerobot/pi05_libero_finetuned, dtype: bfloat16}
          - {name: lerobot/pi0_libero_finetuned, dtype: bfloat16}
          - {name: google/paligemma-3b-pt-224, dtype: bfloat16}
