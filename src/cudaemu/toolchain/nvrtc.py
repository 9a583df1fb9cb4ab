"""NVRTC: CUDA C++ to PTX inside this process, some 25 times sooner than nvcc, but without host headers."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Sequence

from cudaemu.toolchain import nvcc_flags
from cudaemu.toolchain.errors import CompileError
from cudaemu.toolchain.nvcc_flags import Flag
from cudaemu.toolchain.toolkit import CUDA_MAJOR, toolkit_libraries, toolkit_root


@functools.cache
def library() -> ctypes.CDLL:
    folder = toolkit_libraries()
    # NVRTC opens its builtins by name alone, and their folder is on no search path.
    for builtins in folder.glob(f"libnvrtc-builtins.so.{CUDA_MAJOR}.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(folder / f"libnvrtc.so.{CUDA_MAJOR}"))


def compile_ptx(source: bytes, name: str, flags: Sequence[Flag], capability: int) -> tuple[str, str]:
    """Return the PTX and the warnings. Headers are also looked for beside the file `name`. Raises CompileError."""
    nvrtc = library()
    options = [os.fsencode(option) for option in _options(flags, capability)]
    program = ctypes.c_void_p()
    if status := nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, os.fsencode(name), 0, None, None):
        raise CompileError(f"NVRTC could not start (status {status})")
    try:
        status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
        log = _fetch(program, "ProgramLog")
        if status:
            raise CompileError(log.rstrip())
        return _fetch(program, "PTX"), log
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def _options(flags: Sequence[Flag], capability: int) -> list[str]:
    include = toolkit_root() / "include"
    options = [f"-arch=compute_{nvcc_flags.choose_target(flags, capability)}"]
    if all(flag.name != "G" for flag in flags):
        options.append("-lineinfo")
    for flag in flags:
        if flag.name == "I":
            options += [f"-I{folder}" for folder in nvcc_flags.split_list(flag.value)]
        elif flag.name not in nvcc_flags.REPLACED and flag.name != "O":  # -O is for host code.
            options.append("=".join(flag.words))
    return [*options, f"-I{include}", f"-I{include / 'cccl'}"]


def _fetch(program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    getattr(library(), f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(library(), f"nvrtcGet{what}")(program, text)
    return text.value.decode(errors="replace")
