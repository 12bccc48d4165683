# snakemake --profile slurm
# Set the account and the partitions under `cluster` in config/config.yaml. docs/cluster.md has the rest.
executor: slurm
jobs: 50
retries: 3 # each with more memory and time, and each going on from the last finished episode
keep-going: true
latency-wait: 60
slurm-status-command: squeue # sacct's words for a cancelled job leave the plugin waiting for ever
