"""Adapts other libraries as they are imported. Every Python under `cudaemu exec` loads this, so it imports little."""

from __future__ import annotations

import importlib.util
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def _load_nvrtc() -> None:
    """cuda.pathfinder prefers a library that is loaded already to the one from pip."""
    import ctypes

    from cudaemu.toolchain.toolkit import CUDA_MAJOR, emulated_libraries

    ctypes.CDLL(str(emulated_libraries() / f"libnvrtc.so.{CUDA_MAJOR}"))


def _adapt_numba() -> None:
    from cudaemu.clients import numba_adapter

    numba_adapter.adapt()


_AFTER_IMPORT: dict[str, Callable[[], None]] = {"cuda.pathfinder": _load_nvrtc, "numba.cuda.dispatcher": _adapt_numba}


class _Watcher:
    """A finder that finds nothing of its own, and wraps the loaders of the modules above."""

    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _AFTER_IMPORT or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.remove(name)
        if spec and spec.loader:
            _call_after(spec.loader, _AFTER_IMPORT[name])
        return spec


def _call_after(loader: Loader, adapt: Callable[[], None]) -> None:
    execute = loader.exec_module

    def execute_and_adapt(module: ModuleType) -> None:
        execute(module)
        adapt()

    loader.exec_module = execute_and_adapt  # type: ignore[method-assign]


def watch_imports() -> None:
    if any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _Watcher())
    for name, adapt in _AFTER_IMPORT.items():
        if name in sys.modules:
            adapt()
