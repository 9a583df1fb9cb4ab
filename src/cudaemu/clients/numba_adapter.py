"""numba-cuda links its kernels into machine code with nvJitLink. This makes it hand over their PTX instead."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from cuda.core import Linker, ObjectCode
from numba.cuda import dispatcher
from numba.cuda.cudadrv import driver, nvvm

from cudaemu.compiler import wire
from cudaemu.toolchain import nvcc_flags
from cudaemu.toolchain.resources import with_options

# Pieces for the driver to link, as its own cuLinkComplete returns them: see csrc/runtime/image.cpp.
_BUNDLE_MAGIC = b"\x7fcudaemu"


def adapt() -> None:
    if not hasattr(driver, "_Linker"):
        raise ImportError("cudaemu runs Numba's kernels through numba-cuda 0.30: pip install 'numba-cuda>=0.30,<0.31'")
    driver._Linker.complete = _complete
    compile_kernel = dispatcher._Kernel.__init__

    @functools.wraps(compile_kernel)
    def compile_with_lines(kernel: Any, *arguments: Any, **options: Any) -> None:
        """So that a fault names the Python line."""
        if not (options.get("lineinfo") or options.get("debug")):
            # Numba cannot describe every type. An error of the kernel's own is raised by the second attempt.
            with contextlib.suppress(Exception):
                compile_kernel(kernel, *arguments, **options | {"lineinfo": True})
                # nvJitLink cannot optimise Numba's line information together with NVRTC's.
                if not (options.get("lto") and kernel._codelibrary._linking_files):
                    return
        compile_kernel(kernel, *arguments, **options)

    dispatcher._Kernel.__init__ = compile_with_lines
    compile_ir = nvvm.compile_ir

    @functools.wraps(compile_ir)
    def compile_linkable_ir(modules: str | list[str], **options: Any) -> Any:
        """Helpers that Numba has cached may still have lines. nvJitLink refuses them unless marked as NVRTC's are."""
        if "gen-lto" in options:
            texts = [modules] if isinstance(modules, str) else modules
            modules = [text.replace('i32 2, !"Debug Info Version"', 'i32 1, !"Debug Info Version"') for text in texts]
        return compile_ir(modules, **options)

    nvvm.compile_ir = compile_linkable_ir


def _complete(linker: Any) -> Any:
    codes = [code for code in linker._object_codes if code.code_type != "ltoir"]
    linker._info_log = linker._error_log = ""
    if portable := [code for code in linker._object_codes if code.code_type == "ltoir"]:
        linker.linker = Linker(*portable, options=linker._get_linker_options(ptx=True))
        codes.insert(0, linker.linker.link("ptx"))
        linker.close()
    linker.linker = linker._complete = True
    limit = list(nvcc_flags.parse([f"-maxrregcount={linker.max_registers}"] if linker.max_registers else []))
    pieces = wire.encode(tuple(_piece(code, limit) for code in codes))
    return ObjectCode.from_cubin(_BUNDLE_MAGIC + wire.encode(pieces))


def _piece(code: Any, flags: list[nvcc_flags.Flag]) -> bytes:
    if code.code_type != "ptx":
        return bytes(code.code)
    text = code.code if isinstance(code.code, str) else code.code.decode("latin-1")
    return with_options(text.rstrip("\0"), flags).encode("latin-1", "replace")
