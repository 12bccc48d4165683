"""The command of every rule that copies a keyed result to its fixed path."""

import sys
from pathlib import Path

from vlascope.errors import VlascopeError
from vlascope.store.showing import show

if __name__ == "__main__":
    try:
        show(Path(sys.argv[1]), Path(sys.argv[2]))
    except VlascopeError as error:
        sys.exit(f"Error: {error}")
