"""nvcc, for programs that run on cudaemu."""

from __future__ import annotations

import sys

from cudaemu.toolchain import nvcc, nvcc_flags


def main(arguments: list[str]) -> int:
    status, messages = nvcc.run(nvcc_flags.with_environment(arguments))
    sys.stderr.write(messages)
    return status
