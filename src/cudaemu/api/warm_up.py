"""Loads the compilers in the background, while the program is still setting up its data."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import threading

from cudaemu.devices import device_profile
from cudaemu.toolchain import nvrtc


@functools.cache
def start() -> None:
    for task in (_load_nvrtc, _load_compiler):
        # Not a daemon: exit must not run NVRTC's destructors under it.
        thread = threading.Thread(target=task, name="cudaemu warm-up")
        thread.start()
        # A child would inherit the locks that it holds.
        os.register_at_fork(before=thread.join)


def _load_nvrtc() -> None:
    with contextlib.suppress(Exception):  # A real compilation will meet the same error, and report it.
        nvrtc.compile_ptx(b"", "empty.cu", [], device_profile().capability)


def _load_compiler() -> None:
    with contextlib.suppress(Exception):
        importlib.import_module("cudaemu.compiler.service")
        importlib.import_module("cudaemu.compiler.pipeline")
