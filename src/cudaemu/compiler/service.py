"""Answers the runtime's requests: directly in a Python process, and otherwise as its child.

A request is an operation, a module and the operation's arguments. The reply is a status and a text.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from cudaemu import cache
from cudaemu.binary.errors import InvalidImage, NoPtx
from cudaemu.compiler import wire
from cudaemu.compiler.layout import static_shared_size
from cudaemu.compiler.manifest import manifest
from cudaemu.compiler.program import Program
from cudaemu.progress import progress
from cudaemu.ptx.errors import InvalidPtx, UndefinedSymbol, UnsupportedPtx, UnsupportedVersion
from cudaemu.toolchain.errors import ToolchainError
from cudaemu.toolchain.toolkit import openblas_libraries, toolkit_libraries

# csrc/runtime/compiler_link.cpp gives each its error code. A subclass comes before its base.
_FAILURES: dict[type[Exception], str] = {
    InvalidImage: "invalid image",
    NoPtx: "no PTX",
    UnsupportedVersion: "unsupported version",
    UndefinedSymbol: "undefined symbol",
    InvalidPtx: "invalid PTX",
    UnsupportedPtx: "unsupported",
    ToolchainError: "system",
    OSError: "system",
}


def _compile(program: Program, kernel: str, variant: str) -> bytes:
    import tempfile

    from cudaemu.compiler.pipeline import compile_kernel

    with progress(f"compiling {kernel}"), tempfile.TemporaryDirectory(prefix="cudaemu-") as folder:
        output = Path(folder, "kernel.so")
        compile_kernel(program.module, kernel, variant, output)
        code = output.read_bytes()
    with contextlib.suppress(OSError):  # The runtime does without a cache that it cannot write.
        cache.trim()
    return code


def _static_shared(program: Program, kernel: str) -> bytes:
    return wire.encode(static_shared_size(program.module, kernel))


def _debuggable(program: Program) -> bytes:
    return wire.encode(program.module.debug)


def _resources(program: Program, kernel: str, capability: str) -> bytes:
    from cudaemu.toolchain import resources

    try:
        return resources.reply(program.texts, program.options, program.relocatable, kernel, int(capability))
    except resources.NewerPtx as error:
        raise UnsupportedVersion(str(error)) from None
    except resources.AssemblerError as error:
        raise InvalidPtx(str(error)) from None


OPERATIONS: dict[str, Callable[..., bytes]] = {
    "manifest": manifest,
    "compile": _compile,
    "static shared": _static_shared,
    "debuggable": _debuggable,
    "resources": _resources,
}


@lru_cache(maxsize=8)
def _program(description: bytes) -> Program:
    capability, relocatable, checked, *pieces = wire.decode_texts(description)
    return Program(pieces, int(capability), relocatable == b"1", checked == b"1")


# Requests that concern no module.
_FOLDERS: dict[bytes, Callable[[], Path]] = {
    b"sources": lambda: Path(__file__).parent.parent,
    b"toolkit libraries": toolkit_libraries,
    b"openblas libraries": openblas_libraries,
}


def _answer(operation: bytes, description: bytes = b"", *arguments: bytes) -> bytes:
    if operation in _FOLDERS:
        return os.fsencode(_FOLDERS[operation]())
    return OPERATIONS[operation.decode()](_program(description), *map(os.fsdecode, arguments))


def serve(request: bytes) -> bytes:
    try:
        return wire.encode(("ok", _answer(*wire.decode_texts(request))))
    except tuple(_FAILURES) as error:
        return wire.encode((next(name for kind, name in _FAILURES.items() if isinstance(error, kind)), str(error)))
    except Exception:
        import traceback

        return wire.encode(("internal", traceback.format_exc()))


def main() -> None:
    """Serves the socket on standard input until the runtime closes it."""
    import gc
    import importlib

    # The program's own files and pipes must close when it closes them.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    gc.disable()
    importlib.import_module("cudaemu.compiler.pipeline")
    gc.freeze()
    gc.enable()
    with open(0, "wb", closefd=False) as replies:
        while header := sys.stdin.buffer.read(8):
            replies.write(wire.encode(serve(sys.stdin.buffer.read(int.from_bytes(header, "little")))))
            replies.flush()
    os._exit(0)
