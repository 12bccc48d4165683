"""The command of every rule."""

from vlascope.workflow.run import main

if __name__ == "__main__":
    main()
