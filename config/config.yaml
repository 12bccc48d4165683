# A pilot that two CPU cores finish in minutes. docs/configuration.md lists every key.
experiments:
  libero:
    checkpoint: mini-oft-libero-goal # a bundled name, a folder, or a name on the Hugging Face hub
    world: {name: libero, suite: libero_goal}
    pilot: true # the figures say so
    studies:
      ablation:
        episodes: 2 # for each task and condition
      progress:
        episodes: 10 # for each task
        captures: [{tokens: usual}, {tokens: image}, {tokens: prompt}]
      manifold:
        episodes: 10
