"""What the commands that start a program share: their options, and handing the process over."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from cudaemu.devices import DEVICE_VARIABLE, device_profile
from cudaemu.toolchain import shadow


def parser(command: str, operands: str, description: str | None) -> argparse.ArgumentParser:
    """A parser of the options that `apply` understands."""
    usage = f"%(prog)s [--check[=KINDS]] [--check-json FILE] [--device NAME] {operands}"
    # argparse would read nvcc's -hls as -h.
    options = argparse.ArgumentParser(f"cudaemu {command}", usage, description, allow_abbrev=False, add_help=False)
    options.add_argument("--help", action="help", help="show this help")
    options.add_argument("--check", metavar="KINDS", help="look for bugs that a GPU hides: all kinds, or those listed")
    options.add_argument("--check-json", metavar="FILE", help="check, and also write the findings to this file")
    options.add_argument("--device", metavar="NAME", help="the GPU to emulate; `cudaemu devices` lists them")
    return options


def spell_out(arguments: Sequence[str]) -> list[str]:
    """Give a bare --check its value, so that it cannot swallow the file name after it."""
    return [{"--check": "--check=1", "-h": "--help"}.get(argument, argument) for argument in arguments]


def split_at_dashes(arguments: list[str]) -> tuple[list[str], list[str]]:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    return arguments[:split], arguments[split + 1 :]


def apply(options: argparse.Namespace) -> None:
    """Put the options into the environment, where the compilers and the runtime read them."""
    os.environ[DEVICE_VARIABLE] = device_profile(options.device).name
    if options.check or options.check_json:
        from cudaemu import _checks

        os.environ["CUDAEMU_CHECK"] = options.check or os.environ.get("CUDAEMU_CHECK") or "1"
        _checks.validate(os.environ["CUDAEMU_CHECK"])
    if options.check_json:
        # Each process that the command starts adds to the array.
        Path(options.check_json).write_text("[\n]\n")
        os.environ["CUDAEMU_CHECK_JSON"] = os.environ["CUDAEMU_CHECK_JSON_OPEN"] = os.path.abspath(options.check_json)


def become(program: str | Path, arguments: Sequence[str]) -> NoReturn:
    """Replace this process with `program`, so that its signals and exit status are its own."""
    environment = shadow.environment()
    sys.stderr.flush()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(program, list(arguments), environment)
