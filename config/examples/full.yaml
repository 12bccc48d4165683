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
      manifold:
        episodes: 50
      steering:
        episodes: 50
        targets:
          speed: # slow it down
            direction: {label: speed}
            outcome: speed
            decrease: true
            tasks: [1, 8]
          gripper: # close it while the arm is still reaching
            direction: {label: closing}
            outcome: closing
            window: {start: 0, stop: 16}
            tasks: [1, 8]
          task: # told to put the bowl on the plate, put it on the stove
            direction: {label: task, toward: 1, away_from: 8}
            goal: 1
            tasks: [8]
  crafter:
    checkpoint: mini-openha-crafter
    world: {name: crafter}
    studies:
      manifold:
        episodes: 50
        capture: {phase: verb}
        also: [angle, distance]
        interventions: {episodes: 40, steps: 24}
