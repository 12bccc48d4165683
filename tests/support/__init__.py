from pathlib import Path

ROOT = Path(__file__).parents[2]
MINI = "mini-oft-libero-goal"
AWKWARD = "<b>mine</b> & </script> $x"
