"""Loads the compilers in the background, while the program sets up its data and NVRTC runs without the GIL."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import threading

from cudaemu.toolchain import nvrtc


@functools.cache
def start() -> None:
    thread = threading.Thread(target=_load, name="cudaemu warm-up")
    thread.start()
    # A child would inherit the import locks that it holds.
    os.register_at_fork(before=thread.join)


def _load() -> None:
    with contextlib.suppress(Exception):  # A real compilation will meet the same error, and report it.
        nvrtc.library()
        importlib.import_module("cudaemu.compiler.service")
        importlib.import_module("cudaemu.compiler.pipeline")
