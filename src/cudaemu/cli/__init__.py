"""The `cudaemu` command. Each subcommand is a module with a `main(arguments) -> int`, imported only when it runs."""

from __future__ import annotations

import importlib
import signal
import sys
from collections.abc import Sequence

from cudaemu.toolchain.errors import CompileError, ToolchainError

COMMANDS = {
    "run": "build CUDA sources and run the program",
    "debug": "build CUDA sources and step through the program, kernels included, in gdb",
    "nvcc": "nvcc, for programs that run on cudaemu (also the command cudaemu-nvcc)",
    "exec": "run any command with cudaemu's nvcc and libraries in place of NVIDIA's",
    "occupancy": "show each kernel's registers, shared memory and occupancy, on one GPU or several",
    "devices": "list the GPUs that cudaemu can emulate",
    "cache": "show or clear the cache of compiled code",
}


def main(arguments: Sequence[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if command in ("-h", "--help", "help"):
        print(_usage())
        return 0
    if command == "--version":
        from importlib.metadata import version

        print(f"cudaemu {version('cudaemu')}")
        return 0
    if command not in COMMANDS:
        problem = f"cudaemu: there is no command {command!r}\n\n" if command else ""
        print(problem + _usage(), file=sys.stderr)
        return 2
    return _run(command, rest)


def nvcc_main() -> int:
    return _run("nvcc", sys.argv[1:])


def _run(command: str, arguments: list[str]) -> int:
    try:
        status: int = importlib.import_module(f"cudaemu.cli.{command}").main(arguments)
    except CompileError as error:
        print(error, file=sys.stderr)
        return 1
    except (ToolchainError, OSError, ValueError) as error:
        print(f"cudaemu: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status


def _usage() -> str:
    commands = "".join(f"  {name:<11}{summary}\n" for name, summary in COMMANDS.items())
    return (
        "usage: cudaemu COMMAND ...\n\nRun real, unmodified CUDA on a CPU.\n\n"
        f"{commands}\n`cudaemu COMMAND --help` says more; `cudaemu --version` gives the version."
    )
