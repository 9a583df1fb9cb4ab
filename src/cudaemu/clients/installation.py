"""`cudaemu.install`."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys

from cudaemu.clients import hooks
from cudaemu.clients.environment import client_environment
from cudaemu.toolchain.toolkit import emulated_libraries

_DRIVER = "libcuda.so.1"
_REMEDY = "Restart Python and call it first, or run the program with `cudaemu exec -- python ...`"


def install() -> None:
    """Make Numba, Triton and cuda-python run their kernels on cudaemu, in this process and those that it starts.

    Call it before they look for a GPU. It raises RuntimeError if that has happened already.
    """
    path = str(emulated_libraries() / _DRIVER)
    loaded, ours = _handle_if_loaded(_DRIVER), _handle_if_loaded(path)
    if loaded not in (None, ours):
        raise RuntimeError(f"cudaemu.install() is too late: another {_DRIVER} is loaded. {_REMEDY}")
    if loaded is None and "numba.cuda.cudadrv.driver" in sys.modules:
        raise RuntimeError(f"cudaemu.install() is too late: Numba has already looked for a GPU. {_REMEDY}")
    # Whoever asks for that name from now on is given this library.
    ctypes.CDLL(path)
    os.environ.update(client_environment())
    hooks.watch_imports()


def _handle_if_loaded(library: str) -> int | None:
    with contextlib.suppress(OSError):
        return ctypes.CDLL(library, os.RTLD_NOLOAD)._handle
    return None
