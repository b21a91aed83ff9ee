"""Compare methods over tasks and seeds: `python -m launch.benchmark --dataset=cwru`."""

import sys

from bdx.cli.main import main

if __name__ == "__main__":
    main(["benchmark", *sys.argv[1:]])
