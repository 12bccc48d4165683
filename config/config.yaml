# A pilot that two CPU cores finish in minutes. docs/configuration.md lists every key.
experiments:
  libero:
    checkpoint: mini-oft-libero-goal # a bundled name, or a folder
    world: {name: libero, suite: libero_goal}
    pilot: true # the figures say so
    studies:
      ablation:
        episodes: 2 # for each task and condition
        conditions: [original, paraphrase, blank, no_prompt, wrong]
      progress:
        episodes: 10 # for each task
        captures: [{tokens: action}, {tokens: image}, {tokens: prompt}]
      manifold:
        episodes: 10
        capture: {tokens: action}
