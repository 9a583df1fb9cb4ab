"""Draws the manual's chart from race.py's tables: `python bench/chart.py OUTPUT.svg TABLE...`."""

import re
import statistics
import sys
from pathlib import Path

import matplotlib.pyplot as plt

AHEAD, BEHIND = "#2a6f97", "#c8553d"


def speedups(table):
    rows = re.findall(r"^(\w+) .* ([\d.]+)x$", table.read_text(), re.MULTILINE)
    return dict(sorted(((name, float(ratio)) for name, ratio in rows if name != "geomean"), key=lambda row: row[1]))


def main(output, *tables):
    groups = {Path(table).stem: speedups(Path(table)) for table in tables}
    plt.rcParams |= {"svg.fonttype": "none", "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
    heights = [len(group) + 1 for group in groups.values()]
    figure, panels = plt.subplots(
        len(groups), sharex=True, figsize=(7, 0.22 * sum(heights)), height_ratios=heights, layout="constrained"
    )
    for panel, (title, group) in zip(panels, groups.items(), strict=True):
        ratios = list(group.values())
        colours = [AHEAD if ratio >= 1 else BEHIND for ratio in ratios]
        bars = panel.barh(list(group), [ratio - 1 for ratio in ratios], left=1, color=colours)
        panel.bar_label(bars, [f"{ratio:.1f}" for ratio in ratios], padding=3)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_title(f"{title}: geometric mean {statistics.geometric_mean(ratios):.2f}", loc="left")
        panel.set_xscale("log", base=2)
        panel.set_xticks([0.5, 1, 2, 4, 8], ["0.5", "1", "2", "4", "8"])
        panel.margins(x=0.08, y=0.02)
        panel.use_sticky_edges = False
    panels[-1].set_xlabel("Speed of cudaemu, as a multiple of the faster peer's")
    figure.savefig(output, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
