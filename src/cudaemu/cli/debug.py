"""Build CUDA sources with -g -G and open the program in gdb, stopped at `main`. Breakpoints work in kernels too."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
from pathlib import Path

from cudaemu.cli import launcher, run
from cudaemu.toolchain import nvcc_flags
from cudaemu.toolchain.errors import ToolchainError

OPERANDS = f"[--block X,Y,Z] [--thread X,Y,Z] [--ex COMMAND]... [--batch] {run.OPERANDS}"
EXTENSION = Path(__file__).with_name("gdb_extension.py")
_SETTINGS = ("breakpoint pending on", "print thread-events off", "print inferior-events off")


def _index(text: str) -> str:
    if not re.fullmatch(r"\(?[0-9]{1,10}(, ?[0-9]{1,10}){0,2}\)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not X, X,Y or X,Y,Z")
    return text


def main(arguments: list[str]) -> int:
    ours, program_arguments = launcher.split_at_dashes(arguments)
    parser = launcher.parser("debug", OPERANDS, __doc__)
    parser.add_argument("--block", type=_index, metavar="X,Y,Z", help="stop only in this block")
    parser.add_argument("--thread", type=_index, metavar="X,Y,Z", help="stop only in this thread of a block")
    parser.add_argument("--ex", action="append", default=[], metavar="COMMAND", help="a gdb command to run at `main`")
    parser.add_argument("--batch", action="store_true", help="leave gdb after those commands")
    parser.add_argument("--extension", action="store_true", help="print the file that plain gdb can `source`")
    options, nvcc_arguments = parser.parse_known_args(launcher.spell_out(ours))
    if options.extension:
        print(EXTENSION)
        return 0
    if options.check:
        parser.error("checked kernels cannot be stepped through: use `cudaemu run --check`, then debug what it finds")
    launcher.apply(options)
    flags = nvcc_flags.with_environment(["-g", "-G", *nvcc_arguments])
    sources = nvcc_flags.values(flags, nvcc_flags.INPUT)
    if not sources:
        parser.error("name at least one source file")
    if not shutil.which("gdb"):
        raise ToolchainError("`cudaemu debug` needs gdb, which is not on the PATH")

    os.environ.pop("CUDAEMU_CHECK", None)
    os.environ.setdefault("CUDAEMU_THREADS", "1")  # So that blocks come in order, and one at a time.
    # As under `cudaemu run`, argv[0] lies beside the source.
    renaming = shlex.join(["bash", "-c", 'exec -a "$0" "$@"', os.path.splitext(sources[0])[0]])
    commands = [f"set {setting}" for setting in (*_SETTINGS, f"exec-wrapper {renaming}")] + ["start"]
    if choice := [f"{kind} {index}" for kind in ("block", "thread") if (index := getattr(options, kind))]:
        commands.append(f"cuda {' '.join(choice)}")
    gdb = ["gdb", "--quiet", *["--batch"] * options.batch, "--init-command", str(EXTENSION)]
    gdb += [f"--eval-command={command}" for command in (*commands, *options.ex)]
    launcher.become("gdb", [*gdb, "--args", str(run.build(flags)), *program_arguments])
