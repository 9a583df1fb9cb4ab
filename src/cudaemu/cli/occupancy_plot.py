"""The picture of `cudaemu occupancy --plot`: a row for each kernel, and a line for each GPU."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator, PercentFormatter
from numpy.typing import NDArray

import cudaemu
from cudaemu.api import OccupancyReport

MAX_KERNELS = 24
_KIB = 1024
_MOST_SHARED = 228 * _KIB


def plot(by_kernel: Sequence[Sequence[OccupancyReport]], file: Path) -> None:
    if len(by_kernel) > MAX_KERNELS:
        raise ValueError(f"a plot holds {MAX_KERNELS} kernels, not {len(by_kernel)}: choose some with --kernel")
    figure = Figure((13, 3.3 * len(by_kernel)), dpi=110, layout="constrained")
    for row, reports in zip(figure.subfigures(len(by_kernel), squeeze=False)[:, 0], by_kernel, strict=True):
        row.suptitle(textwrap.shorten(reports[0].kernel, 120, placeholder="..."), weight="bold", parse_math=False)
        panels = row.subplots(1, 3, sharey=True)
        for index, report in enumerate(reports):
            # Later lines are thinner, so that equal ones don't hide each other.
            width = 1.5 + 2 * (len(reports) - 1 - index) / max(len(reports) - 1, 2)
            _draw(panels, report, f"C{index}", width)
        _label(panels, max(report.static_shared + report.dynamic_shared for report in reports))
        row.legend(loc="outside right center", frameon=False)
    figure.savefig(file)


def _draw(panels: Sequence[Axes], report: OccupancyReport, color: str, width: float) -> None:
    def curve(axes: Axes, xs: NDArray[Any], result: cudaemu.Occupancy, now: float, label: str | None = None) -> None:
        axes.plot(xs, result.fraction, drawstyle="steps-pre", color=color, linewidth=width, label=label)
        axes.plot(now, report.fraction, "o", color=color, markersize=2 + 3 * width, zorder=3, clip_on=False)

    sizes, registers, shared = (
        np.arange(1, report.max_block_size + 1),
        np.arange(1, 256),
        np.arange(0, _MOST_SHARED, 128),
    )
    by_shared = report.what_if(static_shared=0, dynamic_shared=shared, max_dynamic_shared=_MOST_SHARED)
    curve(
        panels[0],
        sizes,
        report.what_if(block_size=sizes),
        report.block_size,
        f"{report.device}: {report.fraction:.0%} at {report.block_size}",
    )
    curve(panels[1], registers, report.what_if(num_regs=registers), report.registers)
    curve(panels[2], shared / _KIB, by_shared, (report.static_shared + report.dynamic_shared) / _KIB)


def _label(panels: Sequence[Axes], shared: int) -> None:
    axes_of = [
        ("threads per block", 1024, 128),
        ("registers per thread", 256, 32),
        ("shared memory per block (KiB)", max(_MOST_SHARED, shared) / _KIB, 32),
    ]
    for axes, (label, end, step) in zip(panels, axes_of, strict=True):
        axes.set(xlabel=label, xlim=(0, end), ylim=(0, 1.05))
        axes.xaxis.set_major_locator(MultipleLocator(step))
        axes.yaxis.set_major_locator(MultipleLocator(0.25))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("occupancy (dot: as it is now)")
