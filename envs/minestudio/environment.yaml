# For --sdm conda. The script beside this file then installs the pinned packages.
channels: [conda-forge]
dependencies: [python=3.12, pip]
