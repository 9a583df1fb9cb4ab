"""Where NVIDIA's tools and cudaemu's own libraries are installed."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path

from cudaemu.toolchain.errors import ToolchainError

CUDA_MAJOR = 13


def toolkit_root() -> Path:
    """The CUDA toolkit that `CUDAEMU_TOOLKIT` names, or else the one from pip."""
    if chosen := os.environ.get("CUDAEMU_TOOLKIT"):
        if not Path(chosen, "bin", "nvcc").is_file():
            raise ToolchainError(f"CUDAEMU_TOOLKIT is {chosen}, which has no bin/nvcc")
        return Path(chosen).absolute()
    namespace = importlib.util.find_spec("nvidia")
    for folder in (namespace and namespace.submodule_search_locations) or ():
        if (root := Path(folder, f"cu{CUDA_MAJOR}")).joinpath("bin", "nvcc").is_file():
            return root
    raise ToolchainError("NVIDIA's compiler is missing: install cudaemu with its dependencies, or set CUDAEMU_TOOLKIT")


def tool(name: str) -> Path:
    """A program of the toolkit, such as ptxas."""
    return toolkit_root() / "bin" / name


def toolkit_libraries() -> Path:
    """The folder of NVIDIA's libraries. The installers call it lib64, and pip's packages lib."""
    root = toolkit_root()
    return root / "lib64" if (root / "lib64").is_dir() else root / "lib"


def emulated_libraries() -> Path:
    """The folder of cudaemu's libcudart, libcuda and core. An editable install keeps it apart from the sources."""
    import cudaemu

    for folder in cudaemu.__path__:
        if Path(folder, "lib", "libcudaemu.so").is_file():
            return Path(folder, "lib")
    raise ToolchainError("cudaemu's runtime is not built: install the package with pip")


def openblas_libraries() -> Path:
    """The folder of the OpenBLAS that cuBLAS runs on. Importing its package would load it into this process."""
    package = importlib.util.find_spec("scipy_openblas32")
    if package is None or package.origin is None:
        raise ToolchainError("cuBLAS is an extra: pip install 'cudaemu[cublas]'")
    return Path(package.origin).with_name("lib")
