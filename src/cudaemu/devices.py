"""The GPUs that cudaemu can stand in for. The runtime is built from the same table, devices.csv.

Every command imports this module to find its compile target, so it loads nothing heavy.
"""

from __future__ import annotations

import csv
import functools
import os
from typing import NamedTuple

DEFAULT_DEVICE = "h100"
DEVICE_VARIABLE = "CUDAEMU_DEVICE"


class DeviceProfile(NamedTuple):
    """One emulated GPU. `cudaGetDeviceProperties` has its limits."""

    name: str
    product: str
    capability: int
    """The compute capability as in `sm_90`: ten times the major number, plus the minor."""
    multiprocessors: int
    measured: bool
    """Whether the figures were read from such a GPU, rather than from documents."""
    source: str


@functools.cache
def device_profiles() -> dict[str, DeviceProfile]:
    """Every profile, by name."""
    with open(os.path.join(os.path.dirname(__file__), "devices.csv"), encoding="utf-8", newline="") as table:
        return {
            row["name"]: DeviceProfile(
                row["name"],
                row["product"],
                int(row["capability"]),
                int(row["multiprocessors"]),
                row["measured"] == "1",
                row["source"],
            )
            for row in csv.DictReader(table)
        }


def device_profile(name: str | None = None) -> DeviceProfile:
    """The profile called `name`, or the one in use. Case, spaces, hyphens and underscores don't matter."""
    name = name or os.environ.get(DEVICE_VARIABLE) or DEFAULT_DEVICE
    for profile in device_profiles().values():
        if _spelling(profile.name) == _spelling(name):
            return profile
    raise ValueError(f"unknown device {name!r}: choose one of {', '.join(device_profiles())}")


def _spelling(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
