cores: all
# An output appears only when it is complete, so one that a killed run left behind is good.
ignore-incomplete: true
# A result's path holds the key of its settings, weights and code, so Snakemake's own records need not decide anything.
rerun-triggers: [mtime]
