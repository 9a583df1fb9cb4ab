"""The shadow toolkit: NVIDIA's compiler and headers beside cudaemu's libraries, laid out like a CUDA install.

bin/      cudaemu's nvcc, and links to the other tools
libexec/  links to NVIDIA's tools; its nvcc takes the folder above for the toolkit, and tells CMake so
include/, nvvm/
lib64/    cudaemu's libraries, under every name that a build may ask for
"""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path

from cudaemu import cache
from cudaemu.clients.environment import client_environment
from cudaemu.toolchain.toolkit import emulated_libraries, toolkit_libraries, toolkit_root
from cudaemu.toolchain.vendor_libraries import VENDOR_LIBRARIES, linker_script

# Builds name these, but cudaemu's runtime holds what they would supply.
EMPTY_LIBRARIES = ("cudadevrt", "culibos")
_DIRECT = "-direct.so"


def emulated_names() -> list[str]:
    """The libraries that cudaemu stands in for, as `-l` names them."""
    files = sorted(os.listdir(emulated_libraries()))
    return [name.removeprefix("lib").removesuffix(_DIRECT) for name in files if name.endswith(_DIRECT)]


def shadow_root() -> Path:
    """The shadow toolkit of this installation, made on first use."""
    identity = toolkit_root(), emulated_libraries(), emulated_names(), VENDOR_LIBRARIES, sys.executable
    root = cache.section(cache.TOOLKITS) / cache.key(*identity)
    if not root.is_dir():
        _create(root)
    return root


def environment() -> dict[str, str]:
    """This process's environment, changed so that commands find the shadow toolkit and cudaemu's libraries first."""
    root = shadow_root()
    variables = dict(os.environ) | client_environment()

    def prepend(name: str, *folders: Path) -> None:
        variables[name] = os.pathsep.join(filter(None, [*map(str, folders), variables.get(name)]))

    prepend("PATH", root / "bin")
    prepend("LIBRARY_PATH", root / "lib64")
    variables |= dict.fromkeys(["CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"], str(root))
    variables["CUDACXX"] = str(root / "bin" / "nvcc")
    return variables


def _create(root: Path) -> None:
    import tempfile

    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        draft = Path(scratch, "toolkit")
        for folder in ("bin", "libexec", "nvvm", "lib64/stubs"):
            (draft / folder).mkdir(parents=True)
        _add_tools(draft)
        _add_libraries(draft)
        try:
            draft.rename(root)
        except OSError:
            if not root.is_dir():  # Otherwise another process was quicker.
                raise


def _add_tools(draft: Path) -> None:
    toolkit = toolkit_root()
    (draft / "include").symlink_to(toolkit / "include")
    for part in (toolkit / "nvvm").iterdir():
        (draft / "nvvm" / part.name).symlink_to(part)
    if not (draft / "nvvm" / "lib64").exists():  # pip's packages keep libNVVM among the other libraries.
        (draft / "nvvm" / "lib64").mkdir()
        for name in ("libnvvm.so", "libnvvm.so.4"):
            (draft / "nvvm" / "lib64" / name).symlink_to(toolkit_libraries() / "libnvvm.so.4")
    for tool in (toolkit / "bin").iterdir():
        (draft / "libexec" / tool.name).symlink_to(tool)
        if tool.name != "nvcc":
            (draft / "bin" / tool.name).symlink_to(tool)
    nvcc = draft / "bin" / "nvcc"
    nvcc.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m cudaemu nvcc "$@"\n'))
    nvcc.chmod(0o755)


def _add_libraries(draft: Path) -> None:
    for name in emulated_names():
        # A linker script in place of the archive makes a request for static linking a shared one.
        script = os.fsencode(f'INPUT("{emulated_libraries() / f"lib{name}{_DIRECT}"}")\n')
        for alias in (f"lib{name}.so", f"lib{name}_static.a", f"stubs/lib{name}.so"):
            (draft / "lib64" / alias).write_bytes(script)
    for name in VENDOR_LIBRARIES:
        for alias in (f"lib{name}.so", f"lib{name}_static.a"):
            (draft / "lib64" / alias).write_text(linker_script(name))
    for name in EMPTY_LIBRARIES:
        (draft / "lib64" / f"lib{name}.a").write_bytes(b"!<arch>\n")
