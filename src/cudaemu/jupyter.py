"""The `%%cuda` cell magic, which `%load_ext cudaemu` adds to IPython and Jupyter."""

from __future__ import annotations

import argparse
import functools
import re
import shlex
import subprocess
import sys
from typing import Any

import cudaemu
from cudaemu import cache
from cudaemu.toolchain.device_code import line_directive

_COMMENTS_AND_STRINGS = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_MAIN = re.compile(r"\bmain\s*\(")


def register(shell: Any) -> None:
    shell.register_magic_function(functools.update_wrapper(functools.partial(cuda, shell), cuda), "cell", "cuda")
    shell.events.register("post_execute", _finish_launches)


def _finish_launches() -> None:
    """What a cell's kernels print, and their faults, belong under that cell."""
    if "cudaemu.api" in sys.modules:
        try:
            cudaemu.cudaDeviceSynchronize()
        except (cudaemu.CudaError, KeyboardInterrupt) as error:
            print(f"{type(error).__name__}: {error}", file=sys.stderr)


def cuda(shell: Any, line: str, cell: str) -> None:
    """Compile a cell of CUDA C++.

    %%cuda [nvcc flags] [-- program arguments]: a cell with a `main` runs as with `cudaemu run`, whose options it takes.

    %%cuda [--module NAME] [nvcc flags]: otherwise each kernel becomes a Python variable, and the module NAME.
    """
    source = "\n" + cell  # The magic is the cell's first line.
    try:
        if _MAIN.search(_COMMENTS_AND_STRINGS.sub("", cell)):
            _run_program(source, shlex.split(line))
        else:
            shell.push(_define_kernels(source, shlex.split(line)))
    except cudaemu.CompileError as error:
        raise _without_traceback(error) from None


def _run_program(source: str, arguments: list[str]) -> None:
    text = line_directive("cell.cu") + source.encode()
    copy = cache.store("sources", f"{cache.key(text)}.cu", text)
    command = [sys.executable, "-P", "-m", "cudaemu", "run", str(copy), "-I.", *arguments]
    # A notebook shows what goes through sys.stdout, not what a child writes to the file descriptor.
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace") as program:
        try:
            for output in program.stdout or ():
                print(output, end="")
        except KeyboardInterrupt:
            program.kill()
            raise
    if program.returncode:
        raise _without_traceback(RuntimeError(f"the cell ended with status {program.returncode}"))


def _define_kernels(source: str, arguments: list[str]) -> dict[str, object]:
    parser = argparse.ArgumentParser("%%cuda", add_help=False, allow_abbrev=False)
    parser.add_argument("--module")
    options, flags = parser.parse_known_args(arguments)
    module = cudaemu.compile(source, ["-I.", *flags])
    sys.stderr.write(module.warnings)
    variables: dict[str, object] = {name: module[name] for name in module if name.isidentifier()}
    return variables | ({options.module: module} if options.module else {})


def _without_traceback(error: Exception) -> Exception:
    """An error of the cell's, which the frames of this module would only bury."""
    vars(error)["_render_traceback_"] = str(error).splitlines
    return error
