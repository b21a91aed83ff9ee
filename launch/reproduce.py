"""Run the experiment of a published method: `python -m launch.reproduce --config=gcnn`."""

import sys

from bdx.cli.main import main

if __name__ == "__main__":
    main(["reproduce", *sys.argv[1:]])
