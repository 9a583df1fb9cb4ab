"""Runs NVIDIA's nvcc so that what it builds runs on cudaemu."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cudaemu.devices import device_profile
from cudaemu.progress import progress
from cudaemu.toolchain import device_runtime_use, nvcc_flags, shadow
from cudaemu.toolchain.advice import advise
from cudaemu.toolchain.errors import ToolchainError
from cudaemu.toolchain.nvcc_flags import INPUT, Flag, values


class Outcome(NamedTuple):
    status: int
    messages: str


def run(flags: Sequence[Flag], variables: Mapping[str, str] = {}, *, capture_stdout: bool = False) -> Outcome:
    """Run nvcc with more environment `variables`. Return its status and diagnostics, with advice after a failure."""
    _refuse_shell_syntax(flags)
    # The flags that these hold are among `flags` already.
    environment = {**os.environ, **variables, "NVCC_PREPEND_FLAGS": "", "NVCC_APPEND_FLAGS": ""}
    with progress(f"building {' '.join(map(os.path.basename, values(flags, INPUT)))}"):
        if capture_stdout:
            done = subprocess.run(_command(flags), env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        else:
            done = subprocess.run(_command(flags), env=environment, stderr=subprocess.PIPE)
    messages = (done.stdout if capture_stdout else done.stderr).decode(errors="replace")
    return Outcome(done.returncode, messages + (advise(messages) if done.returncode else _notices(flags)))


def _notices(flags: Sequence[Flag]) -> str:
    if device_runtime_use.is_relocatable(flags):
        return ""
    sources = [Path(name) for name in values(flags, INPUT) if name.endswith(".cu")]
    return "".join(device_runtime_use.notices(str(file), file.read_text(errors="replace")) for file in sources)


def _command(flags: Sequence[Flag]) -> list[str]:
    root = shadow.shadow_root()
    # Our folder goes first, since a project may name a real toolkit's.
    start = [str(root / "libexec" / "nvcc"), f"-L{root / 'lib64'}"]
    return start + nvcc_flags.rewrite(
        flags, device_profile().capability, shadow.emulated_names(), shadow.EMPTY_LIBRARIES
    )


def _refuse_shell_syntax(flags: Sequence[Flag]) -> None:
    """nvcc hands file names to a shell in double quotes, where these characters would run commands."""
    for name in values(flags, INPUT, "o"):
        path = str(Path(name).absolute()) if name.endswith(".cu") else name
        if found := re.search(r"[$`]", path):
            raise ToolchainError(f"nvcc cannot take a path with {found[0]} in it: rename {path}")
