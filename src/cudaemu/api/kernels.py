"""Kernels, and launching them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NoReturn

from cudaemu import _core
from cudaemu.api import cxx_types, names
from cudaemu.api.device import Stream
from cudaemu.api.parameters import Parameter, make_parameters

Dimensions = int | Sequence[int]


class Kernel(_core.KernelHandle):
    """A `__global__` function. Launch it with `kernel[grid, block](...)` or `kernel[grid, block, shared, stream](...)`.

    A launch returns at once, unless an argument is a host array: the kernel uses that in place, so the launch waits.
    """

    def __init__(self, module: _core.ModuleHandle, symbol: str, type_of: Callable[[str], str | None]) -> None:
        super().__init__(module, symbol)
        self.mangled_name = symbol
        self.name = names.source_name(symbol)
        self._type_of = type_of

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        signature = names.readable(self.mangled_name)
        if signature == self.mangled_name:  # It is extern "C".
            signature = self._type_of(self.name) or signature
        return make_parameters(self.name, self._layout(), cxx_types.split_signature(signature)[1])

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(parameter.type for parameter in self.parameters)})"

    def configure(
        self,
        grid: Dimensions,
        block: Dimensions,
        shared_bytes: int = 0,
        stream: Stream | None = None,
        *,
        cluster: Dimensions | None = None,
        cooperative: bool = False,
    ) -> _core.Launcher:
        """Like `kernel[grid, block]`, with the attributes of cudaLaunchKernelEx."""
        return self._configure((grid, block, shared_bytes, stream), cluster, cooperative)

    def __call__(self, *arguments: object) -> NoReturn:
        raise TypeError(f"a kernel needs a launch shape: {self.name}[grid, block](...)")

    def __repr__(self) -> str:
        return f"<Kernel {names.readable(self.mangled_name)}>"

    def _wrong_count(self, given: int) -> TypeError:
        count = len(self.parameters)
        return TypeError(f"{self.signature} takes {count} argument{'s' * (count != 1)}, not {given}")
