"""Build CUDA sources with nvcc and run the program on the CPU. Unchanged sources are not built again."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from cudaemu.cli import launcher
from cudaemu.toolchain import build_cache, nvcc_flags
from cudaemu.toolchain.nvcc_flags import INPUT, Flag, values

OPERANDS = "FILE... [nvcc flags] [-- program arguments]"


def main(arguments: list[str]) -> int:
    ours, program_arguments = launcher.split_at_dashes(arguments)
    parser = launcher.parser("run", OPERANDS, __doc__)
    options, nvcc_arguments = parser.parse_known_args(launcher.spell_out(ours))
    launcher.apply(options)
    flags = nvcc_flags.with_environment(nvcc_arguments)
    sources = values(flags, INPUT)
    if not sources:
        parser.error("name at least one source file")
    # Programs look for their data files beside argv[0].
    launcher.become(build(flags), [os.path.splitext(sources[0])[0], *program_arguments])


def build(flags: list[Flag]) -> Path:
    """Build the program, or find it in the cache, and show the compiler's warnings."""
    for source in values(flags, INPUT):
        if not os.path.isfile(source):
            raise ValueError(f"there is no file {source} (arguments for the program go after --)")
    if stray := [flag for flag in flags if flag.name in ("o", "c", "dc", "cubin", "lib", "-ptx", "--ptx", "-shared")]:
        raise ValueError(f"{stray[0].words[0]} asks for a file to keep: build that with `cudaemu nvcc`")
    program, warnings = build_cache.build(flags)
    sys.stderr.write(warnings)
    return program
