# A pilot that two CPU cores finish in minutes. docs/configuration.md lists every key.
cluster: # for --profile slurm
  account: null
  partition: null
  gpu_partition: null # for the jobs that run a policy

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
        interruptions: {episodes: 6} # of each kind
        steerability: {frames: 2}
        alarms: {episodes: 4}
      manifold:
        episodes: 10
      steering:
        episodes: 10
        random_arms: false # the random directions run offline only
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
    pilot: true
    studies:
      manifold:
        episodes: 10 # for each verb in each scene
        capture: {phase: verb}
        also: [angle, distance]
        interventions: {episodes: 8, steps: 16} # of each arm
