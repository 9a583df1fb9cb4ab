"""A module's `__device__`, `__constant__` and `__managed__` variables."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cudaemu import _core
from cudaemu.api import cxx_types, names
from cudaemu.api.arrays import DeviceArray, host_array
from cudaemu.api.errors import CudaError, cudaError_t
from cudaemu.api.function_pointers import DeviceFunction, HostFunctionError


class Symbol:
    """A variable of a module, from `module.symbol(name)`."""

    def __init__(
        self, module: _core.ModuleHandle, symbol: str, ptx_type: str, size: int, type_of: Callable[[str], str | None]
    ) -> None:
        self.name = names.source_name(symbol)
        self.size = size
        self._module, self._symbol, self._ptx_type, self._type_of = module, symbol, ptx_type, type_of

    def __repr__(self) -> str:
        return f"<Symbol {self.name} of {self.size} bytes>"

    @property
    def address(self) -> int:
        return self._module.locate(self._symbol)

    @functools.cached_property
    def type(self) -> str | None:
        """Its C++ type. PTX does not carry that, so a module from `load` has none."""
        return self._type_of(self.name)

    def array(self, dtype: DTypeLike | None = None) -> DeviceArray:
        """The variable as a device array: flat and of `dtype`, or else as declared. A structure is bytes."""
        raw = DeviceArray(self.address, (self.size,), np.dtype(np.uint8), self._module)
        if dtype is not None:
            return raw.view(dtype)
        if self._elements is None:
            return raw
        element, width = self._elements
        if self.type is None:
            return raw.view(element).reshape(() if self.size == element.itemsize else -1)
        return raw.view(element).reshape(cxx_types.array_shape(self.type)[1] + (width,) * (width > 1))

    @functools.cached_property
    def _elements(self) -> cxx_types.Numbers | None:
        if self.type is not None:
            return cxx_types.numbers_in(cxx_types.array_shape(self.type)[0])
        if typed := re.fullmatch(r"([usf])(8|16|32|64)", self._ptx_type):
            return cxx_types.Numbers(np.dtype(f"{typed[1].replace('s', 'i')}{int(typed[2]) // 8}"))
        return None

    def _holds_functions(self) -> bool:
        return self.type is not None and cxx_types.is_function_pointer(cxx_types.array_shape(self.type)[0])


def cudaMemcpyFromSymbol(symbol: Symbol, dtype: DTypeLike | None = None) -> Any:
    """The variable's value: a NumPy scalar or array, a DeviceFunction (None if null), or a list of those.

    With `dtype`, a flat array of that.
    """
    value = _require_symbol(symbol).array(dtype).copy_to_host()
    if dtype is None and (functions := _as_functions(symbol, value)) is not None:
        return functions.tolist()
    return value[()]


def cudaMemcpyToSymbol(symbol: Symbol, value: Any, *, offset: int = 0) -> None:
    """Write an array, a number, a DeviceFunction or a list, starting `offset` bytes into the variable."""
    elements = _require_symbol(symbol)._elements
    for item in value if isinstance(value, list | tuple) else [value]:
        if callable(item):
            raise HostFunctionError.about(item, symbol.name)
    if isinstance(value, DeviceFunction | DeviceArray | None) and elements and elements.dtype == np.uint64:
        is_pointer = isinstance(value, DeviceFunction | None) or "*" in (symbol.type or "")
        value = np.uint64(value.address if value is not None else 0) if is_pointer else value
    elif isinstance(value, DeviceFunction):
        value = [value]
    if elements is None and isinstance(value, int | float):
        raise TypeError(f"the type of {symbol.name} is not known, so give a NumPy scalar such as np.float32({value})")
    source = host_array(
        np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value, elements and elements.dtype
    )
    if symbol.type is not None and elements and not isinstance(value, bytes) and not elements.matches(source.dtype):
        raise TypeError(f"{symbol.name} ({symbol.type}) takes {elements.dtype}, not {source.dtype}")
    if not 0 <= offset <= symbol.size - source.nbytes:
        explanation = f"{source.nbytes} bytes at offset {offset} do not fit in the {symbol.size} of {symbol.name}"
        raise CudaError(cudaError_t.cudaErrorInvalidValue, explanation)
    DeviceArray(symbol.address + offset, source.shape, source.dtype, symbol).copy_from_host(source)


def _as_functions(symbol: Symbol, value: NDArray[Any]) -> NDArray[np.object_] | None:
    """The functions that `value` points to. Without a type to go by, it must hold one, and nothing else but nulls."""
    if not symbol._holds_functions() and (symbol.type is not None or symbol.size % 8):
        return None
    addresses = value if value.dtype == np.uint64 else value.reshape(-1).view(np.uint64)
    functions = np.empty(addresses.shape, object)
    for position, address in np.ndenumerate(addresses):
        functions[position] = DeviceFunction.at(int(address))
        if address and functions[position] is None:
            return None
    return functions if symbol.type is not None or addresses.any() else None


def _require_symbol(symbol: Symbol) -> Symbol:
    if not isinstance(symbol, Symbol):
        explanation = f'{symbol!r} is not a symbol: pass module.symbol("name")'
        raise CudaError(cudaError_t.cudaErrorInvalidSymbol, explanation)
    return symbol
