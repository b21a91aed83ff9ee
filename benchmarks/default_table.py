"""Time the default table on hit: six methods, three seeds, and every task that the data supports.

    python -m benchmarks.default_table DATA [FLAG...]

The time is that of the whole command, with an empty cache of programs. Further flags go to it.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import common

KEPT = ("method", "task", "accuracy", "spread", "interval", "recording_accuracy", "p_value")
KEPT += ("false_alarm_rate", "miss_rate")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as cache:
        where = ["--dataset=hit", f"--data_dir={arguments.data}"]
        run = common.run_benchmark([*where, *flags], Path(cache))
    table = run.result["table"]
    by_method = dict.fromkeys(run.result["methods"], 0.0)
    for row in table:
        by_method[row["method"].partition("+")[0]] += row["seconds"]
    figures = common.say(
        flags=flags,
        seconds=run.seconds,
        busy=run.busy,
        peak_mb=run.peak_mb,
        runs=len(run.result["runs"]),
        seconds_by_method=by_method,
    )
    figures["table"] = [{key: row[key] for key in KEPT} for row in table]
    common.save("default_table", figures)


if __name__ == "__main__":
    main()
