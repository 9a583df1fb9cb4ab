"""Run a command with cudaemu's nvcc first on its PATH, and cudaemu's libraries in place of NVIDIA's."""

from __future__ import annotations

import argparse
import sys

from cudaemu.cli import launcher

NOT_FOUND = 127  # As in a shell.


def main(arguments: list[str]) -> int:
    parser = launcher.parser("exec", "-- COMMAND...", __doc__)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(launcher.spell_out(arguments))
    # Taken from the arguments as they came, since the command may have a --check or -h of its own.
    command = arguments[len(arguments) - len(options.command) :]
    if command[:1] == ["--"]:
        del command[0]
    if not command:
        parser.error("name a command")
    launcher.apply(options)
    try:
        launcher.become(command[0], command)
    except FileNotFoundError:
        print(f"cudaemu: there is no command {command[0]}", file=sys.stderr)
        return NOT_FOUND
