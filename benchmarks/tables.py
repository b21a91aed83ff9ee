"""Run the commands of docs/results.md, and write their tables into that page.

    python -m benchmarks.tables DATA [--only loads default]
    python -m benchmarks.tables    # writes the page from the stored figures

DATA holds cwru/ with its records.csv, and hit/. Each run is the whole command `bdx benchmark`, with
an empty cache of programs. It leaves its figures and its time in results/table_NAME.json.
"""

import argparse
import csv
import json
import re
import tempfile
import textwrap
from functools import partial
from pathlib import Path

from benchmarks import common, rigs

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
SIZES_MANIFEST = "sizes.csv"
LEVELS_DB = tuple(range(-10, 11, 2))
COLOURS = ("white", "pink", "brown")

_RIVALS = "auto,gcnn,ckam,dscnn,sadbn,mlzsl,minirocket"
_ABLATIONS = {
    "no_noise": "noisy_copies=0",
    "no_envelope": "features=spectrum,bursts",
    "no_bursts": "features=spectrum,peaks,floor,shape",
    "no_spectrum": "features=bursts,peaks,floor,shape",
    "no_rpm": "use_rpm=false",
}
_WITH_ABLATIONS = (
    f"--methods={_RIVALS},{','.join(f'{row}=auto' for row in _ABLATIONS)} "
    + " ".join(f"--config.{row}.{setting}" for row, setting in _ABLATIONS.items())
)
_ADAPTING = (
    "--dataset=cwru --tasks=adapt --seeds=1 --methods=gcnn,ckam,sadbn "
    "--adaptation=none,match,adabn,coral,mmd,dann --config.adaptation_steps=400 "
    "--config.sadbn.structure=100-100"
)
COMMANDS = {
    "default": "--dataset=hit",
    "loads": "--dataset=cwru --conditions=1,2,3 --window=1024 --tasks=condition,noise --seeds=1 "
    f"--config.snr_db={','.join(map(str, LEVELS_DB))} --config.noise={','.join(COLOURS)} "
    f"{_WITH_ABLATIONS}",
    "speeds": "--dataset=hit --tasks=condition --seeds=1 --config.minirocket.window=8192 "
    f"{_WITH_ABLATIONS}",
    "sizes": f"--data={SIZES_MANIFEST} --channels=DE --window=1024 --tasks=condition --seeds=1 "
    f"--config.conditions=left_out --methods={_RIVALS}",
    "adaptation": _ADAPTING,
    "plant": f"{_ADAPTING} --conditions=0,3 --config.healthy_share=0.9",
}


def measure(name, data):
    """Run one of the `COMMANDS`, and store its figures."""
    with tempfile.TemporaryDirectory() as scratch:
        flags = COMMANDS[name].split()
        if f"--data={SIZES_MANIFEST}" in flags:
            flags.append(f"--data={write_sizes_manifest(data, Path(scratch))}")
        else:
            flags.append(f"--data_dir={data}")
        run = common.run_benchmark(flags, Path(scratch, "cache"))
    spent = common.say(seconds=run.seconds, busy=run.busy, peak_mb=run.peak_mb)
    common.save(f"table_{name}", {"flags": COMMANDS[name], **spent, "table": run.result["table"]})


def write_sizes_manifest(data, folder):
    """List CWRU's faults with the location as the label, and the size as the condition."""
    path = folder / SIZES_MANIFEST
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "condition", "sample_rate_hz", "rpm"])
        for recording in rigs.ten_classes(data):
            location, _, size = recording.label.partition("_")
            if size:
                facts = recording.sample_rate_hz, recording.rpm
                writer.writerow([recording.source, location, size, *facts])
    return path


def standings(name, task=None):
    """Return the stored entries of one command's table, or those of one task."""
    stored = json.loads((common.RESULTS / f"table_{name}.json").read_text())
    if stored["flags"] != COMMANDS[name]:
        raise SystemExit(f"The stored figures of {name} are of another command. Measure it again.")
    return [entry for entry in stored["table"] if task in (None, entry["task"])]


def per_cent(fraction, *, decimals=1):
    return f"{100 * fraction:.{decimals}f}"


def markdown(header, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def command(name):
    lines = textwrap.wrap(
        f"bdx benchmark {COMMANDS[name]}", width=112, break_long_words=False, break_on_hyphens=False
    )
    return "```sh\n" + " \\\n  ".join(lines) + "\n```"


COLUMNS = {
    "Accuracy": lambda entry: per_cent(entry["accuracy"], decimals=2),
    "95% interval": lambda entry: " to ".join(map(per_cent, entry["interval"])),
    "p": lambda entry: "" if entry["p_value"] is None else f"{entry['p_value']:.2f}",
    "Worst fold": lambda entry: per_cent(min(entry["by_fold"].values())),
    "False alarms": lambda entry: per_cent(entry["false_alarm_rate"]),
    "Missed faults": lambda entry: per_cent(entry["miss_rate"]),
    "AUROC": lambda entry: f"{entry['auroc']:.2f}",
}
_USUAL = ("Accuracy", "95% interval", "p", "Worst fold", "False alarms", "Missed faults")


def ranking(name, task, columns=_USUAL):
    """Return one task's rows, the best first."""
    rows = []
    for entry in sorted(standings(name, task), key=lambda entry: -entry["accuracy"]):
        rows.append((f"`{entry['method']}`", *(COLUMNS[column](entry) for column in columns)))
    return markdown(("Method", *columns), rows)


def by_task(name):
    """Return each row's accuracy in each task, and its most false alarms in any."""
    by_method = {}
    for entry in standings(name):
        by_method.setdefault(entry["method"], {})[entry["task"]] = entry
    tasks = list(dict.fromkeys(entry["task"] for entry in standings(name)))
    rows = []
    for method, entries in by_method.items():
        accuracies = [per_cent(entries[task]["accuracy"]) for task in tasks]
        false_alarms = max(entry["false_alarm_rate"] for entry in entries.values())
        rows.append((f"`{method}`", *accuracies, per_cent(false_alarms)))
    return markdown(("Method", *(f"`{task}`" for task in tasks), "Most false alarms"), rows)


def in_noise(name):
    """Return the accuracy at -4 dB of white noise, and the means over all levels and colours."""
    means = ("Accuracy", "False alarms", "Missed faults")
    rows = []
    for entry in sorted(standings(name, "noise"), key=lambda entry: -entry["accuracy"]):
        at_one_level = per_cent(entry["by_fold"]["white at -4 dB"])
        rows.append((f"`{entry['method']}`", at_one_level, *(COLUMNS[key](entry) for key in means)))
    return markdown(("Method", "Accuracy at -4 dB of white noise", *means), rows)


def by_technique(name):
    """Return the task adapt, with a row for each method and technique."""
    columns = ("Accuracy", "Worst fold", "False alarms", "Missed faults")
    rows = []
    for entry in standings(name, "adapt"):
        method, _, technique = entry["method"].partition("+")
        cells = [COLUMNS[column](entry) for column in columns]
        rows.append((f"`{method}`", f"`{technique or 'match'}`", *cells))
    return markdown(("Method", "Adaptation", *columns), rows)


BLOCKS = {
    **{f"{name} command": partial(command, name) for name in COMMANDS},
    "default": partial(by_task, "default"),
    "loads": partial(ranking, "loads", "condition"),
    "noise": partial(in_noise, "loads"),
    "speeds": partial(ranking, "speeds", "condition"),
    "sizes": partial(ranking, "sizes", "condition", (*_USUAL[:4], "AUROC")),
    "adaptation": partial(by_technique, "adaptation"),
    "plant": partial(by_technique, "plant"),
}


def filled(page):
    """Return the page with each of its marked `BLOCKS` made from the stored figures."""

    def block(found):
        return f"<!-- {found[1]} -->\n{BLOCKS[found[1]]()}\n<!-- end -->"

    return re.sub(r"<!-- ([\w ]+) -->\n.*?<!-- end -->", block, page, flags=re.DOTALL)


def plot_noise():
    from bdx.bench.tasks import noise_name
    from bdx.report import plots

    lines = {}
    for entry in standings("loads", "noise"):
        method = entry["method"]
        if method in _ABLATIONS:
            continue
        # The other methods fail in white noise already.
        for colour in COLOURS if method == "auto" else COLOURS[:1]:
            accuracy = [100 * entry["by_fold"][noise_name(colour, level)] for level in LEVELS_DB]
            lines[f"auto, {colour}" if method == "auto" else method] = (LEVELS_DB, accuracy)
    limits = {"xlim": (-10.5, 10.5), "xticks": LEVELS_DB, "ylim": (0, 102)}
    figure = plots.curves(lines, "signal-to-noise ratio (dB)", "accuracy (%)", **limits)
    figure.set_size_inches(7.5, 4)
    figure.axes[0].get_legend().set(loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(PAGE.parent / "images" / "noise.png", dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    arguments = parser.parse_args()
    if arguments.data:
        for name in arguments.only:
            measure(name, arguments.data.absolute())
    PAGE.write_text(filled(PAGE.read_text()))
    plot_noise()


if __name__ == "__main__":
    main()
