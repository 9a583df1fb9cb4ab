"""The addresses of device functions, as Python values."""

from __future__ import annotations

from dataclasses import dataclass, field

from cudaemu import _core
from cudaemu.api import names
from cudaemu.api.cxx_types import split_signature
from cudaemu.api.errors import CudaError, cudaError_t


@dataclass(frozen=True)
class DeviceFunction:
    """A `__device__` function's address. Pass it to a kernel of the same module, or store it in a symbol or array."""

    name: str
    address: int
    signature: str = field(repr=False, compare=False)

    def __index__(self) -> int:
        return self.address

    @classmethod
    def at(cls, address: int) -> DeviceFunction | None:
        """The function at a device address, if there is one."""
        symbol = _core.function_at(address)
        return None if symbol is None else cls(names.source_name(symbol), address, names.readable(symbol))

    def fits(self, pointer_type: str) -> bool:
        """Whether its parameters are those of a function pointer type, as far as its name tells."""
        own = split_signature(self.signature)[1]
        return own is None or own == split_signature(pointer_type)[1]


class HostFunctionError(CudaError, TypeError):
    """A Python callable was given for a device function. A GPU would fault on its address."""

    def __init__(self, code: int = cudaError_t.cudaErrorIllegalAddress, explanation: str = "") -> None:
        super().__init__(code, explanation)

    @classmethod
    def about(cls, function: object, place: str) -> HostFunctionError:
        name = getattr(function, "__name__", repr(function))
        return cls(
            explanation=f"{place}: {name} is a host function, which device code cannot call. "
            "Take the address of a __device__ function in device code, and capture it:\n"
            "  __device__ float (*my_op)(float) = twice;\n"
            '  op = cudaemu.cudaMemcpyFromSymbol(module.symbol("my_op"))'
        )
