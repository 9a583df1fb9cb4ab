"""The environment in which a new process uses cudaemu's libraries."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from cudaemu.toolchain.toolkit import emulated_libraries


def client_environment() -> dict[str, str]:
    """The variables to set, given those of this process."""
    return {
        "CUDAEMU_PYTHON": sys.executable,
        "LD_LIBRARY_PATH": _prepended("LD_LIBRARY_PATH", emulated_libraries()),
        "PYTHONPATH": _prepended("PYTHONPATH", Path(__file__).with_name("site")),
        "TRITON_LIBCUDA_PATH": str(emulated_libraries()),
    }


def _prepended(variable: str, folder: Path) -> str:
    others = [other for other in os.environ.get(variable, "").split(os.pathsep) if other not in ("", str(folder))]
    return os.pathsep.join([str(folder), *others])
