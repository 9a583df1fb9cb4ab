"""Kernel parameters: which Python values each takes, and their bytes. A value that would be misread is refused."""

from __future__ import annotations

import ctypes
import math
import numbers
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudaemu import _core
from cudaemu.api import cxx_types
from cudaemu.api.arrays import as_device_array, host_array
from cudaemu.api.cxx_types import Numbers
from cudaemu.api.function_pointers import DeviceFunction, HostFunctionError

Borrowed = list[NDArray[Any]]
POINTER_SIZE = 8
_INT64_MAX = 2**63 - 1


class Parameter(_core.Slot):
    """One parameter of a kernel. `type` is its C++ type if that is known, and else its PTX type."""

    def __init__(self, offset: int, size: int, type_: str, place: str) -> None:
        super().__init__(offset, size)
        self.offset, self.size, self.type = offset, size, type_
        self._place = f"{place} ({type_})"

    def __repr__(self) -> str:
        return f"<{self._place}>"

    def _refusal(self, value: object, wanted: str) -> TypeError:
        if callable(value) and self.size == POINTER_SIZE:
            return HostFunctionError.about(value, self._place)
        given = f"{type(value).__name__} of {value.dtype}" if getattr(value, "ndim", 0) else type(value).__name__  # type: ignore[attr-defined]
        return TypeError(f"{self._place} takes {wanted}, not {given}")

    def _integer(self, value: Any, size: int, lowest: int, highest: int) -> bytes:
        if not isinstance(value, numbers.Integral | np.bool_):
            raise self._refusal(value, "an integer")
        if not lowest <= int(value) <= highest:
            raise ValueError(f"{self._place} takes {lowest} to {highest}, not {value}")
        return int(value).to_bytes(size, "little", signed=int(value) < 0)

    def _number(self, value: Any, dtype: np.dtype[Any]) -> bytes:
        if dtype.kind != "f":
            return self._integer(value, dtype.itemsize, *_integer_range(dtype))
        if not isinstance(value, numbers.Real):
            raise self._refusal(value, "a real number")
        try:
            return struct.pack(f"<{dtype.char}", float(value))
        except OverflowError:
            raise ValueError(f"{self._place} cannot hold {value}") from None

    def _address(self, value: Any, elements: Numbers | None, borrowed: Borrowed) -> bytes:
        if value is None or isinstance(value, ctypes.c_void_p):
            return struct.pack("<Q", (value and value.value) or 0)
        if isinstance(value, int | np.uint64) and 0 < value < 2**64 and _core.is_allocated(int(value)):
            return struct.pack("<Q", value)
        if not isinstance(value, _core.TypedPointer) and hasattr(value, "__cuda_array_interface__"):
            value = as_device_array(value)
        if isinstance(value, _core.TypedPointer):
            self._check_elements(value.dtype, elements)
            self.pointer_dtype = value.dtype
            return struct.pack("<Q", value.address)
        if not hasattr(value, "__dlpack__"):
            raise self._refusal(value, "an array or None")
        array = host_array(value)
        self._check_elements(array.dtype, elements)
        if not array.flags.c_contiguous:
            raise ValueError(f"{self._place} takes a C-contiguous array: np.ascontiguousarray makes such a copy")
        borrowed.append(array)
        return struct.pack("<Q", array.ctypes.data)

    def _check_elements(self, dtype: np.dtype[Any], elements: Numbers | None) -> None:
        if dtype.hasobject or not dtype.isnative:
            raise TypeError(f"{self._place} takes plain data in this machine's byte order, not {dtype!r}")
        if elements and not elements.matches(dtype):
            fix = "convert it with astype, or reinterpret it with view"
            raise TypeError(f"{self._place} takes an array of {elements.dtype}, not of {dtype}: {fix}")

    def _raw_bytes(self, value: Any, wanted: str) -> bytes:
        is_record = isinstance(value, np.void | np.ndarray) and value.dtype.kind == "V" and not value.dtype.hasobject
        if not is_record and not isinstance(value, bytes | bytearray | ctypes.Structure | ctypes.Union | ctypes.Array):
            raise self._refusal(value, wanted)
        raw = value.tobytes() if is_record else bytes(value)
        if len(raw) != self.size:
            raise ValueError(
                f"{self._place} is {self.size} bytes, not {len(raw)}: check the fields and their alignment"
            )
        return raw


class Scalar(Parameter):
    def __init__(self, offset: int, size: int, type_: str, place: str, dtype: np.dtype[Any]) -> None:
        super().__init__(offset, size, type_, place)
        self._dtype = dtype
        self.scalar_type = dtype.type
        self.takes_float = dtype in (np.float32, np.float64)
        if dtype.kind != "f":
            lowest, highest = _integer_range(dtype)
            self.takes_int, self.lowest, self.highest = True, lowest, min(highest, _INT64_MAX)

    def pack(self, value: Any, borrowed: Borrowed) -> bytes:
        return self._number(value, self._dtype)


class Vector(Parameter):
    """`float4` and its kin, by value."""

    def __init__(self, offset: int, size: int, type_: str, place: str, elements: Numbers) -> None:
        super().__init__(offset, size, type_, place)
        self._elements = elements

    def pack(self, value: Any, borrowed: Borrowed) -> bytes:
        dtype, width = self._elements
        if isinstance(value, complex | np.complexfloating):
            value = value.real, value.imag
        if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1):
            if len(value) != width:
                raise ValueError(f"{self._place} takes {width} numbers, not {len(value)}")
            return b"".join(self._number(item, dtype) for item in value)
        return self._raw_bytes(value, f"{width} numbers")


class BFloat16(Parameter):
    def pack(self, value: Any, borrowed: Borrowed) -> bytes:
        if not isinstance(value, numbers.Real):
            return self._raw_bytes(value, "a real number")
        rounded = float(value)
        if math.isfinite(rounded):
            # To nearest even at 8 significant bits, or at the spacing of denormals; float32 then holds it exactly.
            spacing = 2.0 ** max(math.frexp(rounded)[1] - 8, -133)
            rounded = math.copysign(round(rounded / spacing) * spacing, rounded)
        return self._number(rounded, np.dtype(np.float32))[2:]


class Pointer(Parameter):
    def __init__(self, offset: int, size: int, type_: str, place: str, pointee: str) -> None:
        super().__init__(offset, size, type_, place)
        self._elements = cxx_types.numbers_in(pointee)
        self._is_bfloat16 = pointee == "__nv_bfloat16"
        self._is_void = pointee == "void"

    def pack(self, value: Any, borrowed: Borrowed) -> bytes:
        if self._is_void and isinstance(value, DeviceFunction):
            return struct.pack("<Q", value.address)
        return self._address(value, self._elements, borrowed)

    def _check_elements(self, dtype: np.dtype[Any], elements: Numbers | None) -> None:
        # NumPy has no bfloat16 of its own: take its bits, or the dtype that another package adds.
        if self._is_bfloat16 and (dtype.itemsize != 2 or dtype == np.float16):
            raise TypeError(f"{self._place} takes an array of bfloat16, or its bits as uint16, not of {dtype}")
        super()._check_elements(dtype, elements)


class FunctionPointer(Parameter):
    def pack(self, value: Any, borrowed: Borrowed) -> bytes:
        if isinstance(value, int | np.uint64) and 0 < value < 2**64:
            value = DeviceFunction.at(int(value)) or value
        if value is None:
            return bytes(POINTER_SIZE)
        if not isinstance(value, DeviceFunction):
            raise self._refusal(value, "a DeviceFunction, from cudaMemcpyFromSymbol or module.function_table")
        if not value.fits(self.type):
            raise TypeError(f"{self._place} cannot point to {value.signature}")
        return struct.pack("<Q", value.address)


class Structure(Parameter):
    def pack(self, value: Any, borrowed: Borrowed) -> bytes:
        return self._raw_bytes(value, "a structured NumPy scalar, a ctypes structure or bytes")


class Bits(Parameter):
    """A parameter of which only the PTX type is known, such as an enum. It may hide a sign, a pointer or a float."""

    def __init__(self, offset: int, size: int, type_: str, place: str, may_be_float: bool) -> None:
        super().__init__(offset, size, type_, place)
        self._range = -(2 ** (8 * size - 1)), 2 ** (8 * size) - 1
        self._may_be_float = may_be_float and size in (2, 4, 8)
        if size <= POINTER_SIZE:
            self.takes_int, self.lowest, self.highest = True, self._range[0], min(self._range[1], _INT64_MAX)

    def pack(self, value: Any, borrowed: Borrowed) -> bytes:
        if self._may_be_float and isinstance(value, float | np.floating):
            return self._number(value, np.dtype(f"f{self.size}"))
        if self.size != POINTER_SIZE or isinstance(value, numbers.Number | np.generic):
            return self._integer(value, self.size, *self._range)
        if isinstance(value, DeviceFunction):
            return struct.pack("<Q", value.address)
        return self._address(value, None, borrowed)


def make_parameters(
    kernel: str, layout: Sequence[tuple[int, int, str]], types: Sequence[str] | None
) -> list[Parameter]:
    """From each parameter's offset, size and PTX type, and their C++ `types` if the kernel's name has them."""
    known: Sequence[str | None] = types if types is not None and len(types) == len(layout) else [None] * len(layout)
    return [
        _make_parameter(offset, size, ptx_type, type_, f"argument {number} of {kernel}")
        for number, ((offset, size, ptx_type), type_) in enumerate(zip(layout, known, strict=True), 1)
    ]


def _make_parameter(offset: int, size: int, ptx_type: str, type_: str | None, place: str) -> Parameter:
    common = offset, size, type_ or f".{ptx_type}", place
    if type_ is not None:
        if size == POINTER_SIZE and cxx_types.is_function_pointer(type_):
            return FunctionPointer(*common)
        if size == POINTER_SIZE and (pointee := cxx_types.pointee(type_)):
            return Pointer(*common, pointee)
        if (elements := cxx_types.numbers_in(type_)) and elements.size == size:
            return Scalar(*common, elements.dtype) if elements.width == 1 else Vector(*common, elements)
        if type_ == "__nv_bfloat16":
            return BFloat16(*common)
        if type_.endswith("__int128"):
            return Bits(*common, may_be_float=False)
    if ptx_type == "b8" or ptx_type[1:] != str(8 * size):
        return Structure(*common)
    if ptx_type.startswith("f"):
        return Scalar(*common, np.dtype(f"f{size}"))
    return Bits(*common, may_be_float=ptx_type.startswith("b"))


def _integer_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
