"""Arrays in device memory."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cudaemu import _core
from cudaemu.api import warm_up
from cudaemu.api.device import Stream
from cudaemu.api.function_pointers import DeviceFunction

Shape = SupportsIndex | Sequence[SupportsIndex]

# As cudaMemcpyKind numbers them.
HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE = 1, 2, 3


class DeviceArray(_core.TypedPointer):
    """A C-contiguous array that only kernels can read and write. Make one with `to_device` or `device_array`."""

    def __init__(self, address: int, shape: tuple[int, ...], dtype: np.dtype[Any], owner: object) -> None:
        super().__init__(address, dtype)
        self._shape = shape
        self._owner = owner

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-dimensional array has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<DeviceArray of shape {self.shape} and dtype {self.dtype} at {self.address:#x}>"

    def copy_from_host(self, array: ArrayLike, stream: Stream | None = None) -> None:
        """Replace the contents with those of `array`, which has the same shape and dtype."""
        source = np.asarray(host_array(array, self.dtype), order="C")
        self._check_twin(source)
        _core.copy(self.address, source.ctypes.data, self.nbytes, HOST_TO_DEVICE, stream)

    def copy_from_device(self, array: DeviceArray, stream: Stream | None = None) -> None:
        """Replace the contents with those of another device array of the same shape and dtype."""
        self._check_twin(array)
        _core.copy(self.address, array.address, self.nbytes, DEVICE_TO_DEVICE, stream)

    def copy_to_host(self, out: NDArray[Any] | None = None, stream: Stream | None = None) -> NDArray[Any]:
        """Wait for the work that is queued, and return the contents in `out` or a new array."""
        if out is None:
            out = np.empty(self.shape, self.dtype)
        self._check_twin(out)
        if out.flags.c_contiguous and out.flags.writeable:
            _core.copy(out.ctypes.data, self.address, self.nbytes, DEVICE_TO_HOST, stream)
        else:
            out[...] = self.copy_to_host(stream=stream)
        return out

    def __getitem__(self, rows: SupportsIndex | slice) -> DeviceArray:
        """A view of one row, or of a run of rows."""
        if not isinstance(rows, slice | SupportsIndex):
            raise TypeError("a DeviceArray takes one index or slice; for more, use copy_to_host()")
        chosen = range(len(self))[rows]
        if isinstance(chosen, range) and chosen.step != 1:
            raise ValueError("a DeviceArray is contiguous, so its slices have a step of 1")
        first, shape = (chosen.start, (len(chosen),)) if isinstance(chosen, range) else (chosen, ())
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        return DeviceArray(self.address + first * row_bytes, shape + self.shape[1:], self.dtype, self._owner)

    def reshape(self, *shape: Any) -> DeviceArray:
        """A view with another shape, as in NumPy."""
        new_shape = np.broadcast_to(0, self.size).reshape(*shape).shape
        return DeviceArray(self.address, new_shape, self.dtype, self._owner)

    def view(self, dtype: DTypeLike) -> DeviceArray:
        """The same bytes as another dtype. If its size differs, so does the last dimension."""
        dtype, shape = _plain_dtype(dtype), self.shape
        if dtype.itemsize != self.dtype.itemsize:
            if not shape or shape[-1] * self.dtype.itemsize % dtype.itemsize:
                raise ValueError(f"the last dimension of {self} is not a whole number of {dtype}")
            shape = (*shape[:-1], shape[-1] * self.dtype.itemsize // dtype.itemsize)
        return DeviceArray(self.address, shape, dtype, self._owner)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("the host can only have a copy of device memory")
        return np.asarray(self.copy_to_host(), dtype)

    def data_ptr(self) -> int:
        """The device address, under the name that Triton asks a tensor for it."""
        return self.address

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "strides": None,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "data": (self.address if self.size else 0, False),
            "stream": 1,  # The legacy default stream, which waits for every Stream.
        }

    def _check_twin(self, other: NDArray[Any] | DeviceArray) -> None:
        if other.dtype != self.dtype:
            raise TypeError(f"cannot copy between {other.dtype} and a device array of {self.dtype}")
        if other.shape != self.shape:
            raise ValueError(f"cannot copy between shape {other.shape} and a device array of shape {self.shape}")


def device_array(shape: Shape, dtype: DTypeLike = np.float64) -> DeviceArray:
    """A new array, whose contents are garbage as after cudaMalloc."""
    warm_up.start()
    dimensions = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    dtype = _plain_dtype(dtype)
    size = math.prod(dimensions) * dtype.itemsize
    if any(dimension < 0 for dimension in dimensions) or size >= 2**64:
        raise ValueError(f"no array can have the shape {dimensions}")
    memory = _core.Allocation(size) if size else None
    return DeviceArray(memory.address if memory else 0, dimensions, dtype, memory)


def to_device(array: ArrayLike, stream: Stream | None = None) -> DeviceArray:
    """A device copy of a NumPy array, a CPU tensor or a list, in C order."""
    source = host_array(array)
    if not source.dtype.isnative:
        source = source.astype(source.dtype.newbyteorder("="))
    copy = device_array(source.shape, source.dtype)
    copy.copy_from_host(source, stream)
    return copy


def as_device_array(array: Any) -> DeviceArray:
    """A view of another library's device array, through its `__cuda_array_interface__`."""
    interface = getattr(array, "__cuda_array_interface__", None)
    if interface is None:
        raise TypeError(f"{type(array).__name__} has no __cuda_array_interface__; for host data, use to_device")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and any(name for name, *_ in interface.get("descr", ())):
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    shape, address = tuple(interface["shape"]), interface["data"][0]
    if interface.get("mask") is not None or not _is_c_contiguous(shape, interface.get("strides"), dtype.itemsize):
        raise ValueError("only a C-contiguous device array without a mask can be shared")
    if math.prod(shape) and not _core.is_allocated(address):
        raise ValueError(f"{address:#x} is not cudaemu's memory: is that library running on a real GPU?")
    if interface.get("stream") not in (None, 1):
        _core.synchronize()
    return DeviceArray(address, shape, dtype, array)


def host_array(array: Any, dtype_of_lists: np.dtype[Any] | None = None) -> NDArray[Any]:
    """An array or CPU tensor as a NumPy array, without a copy. Python's own numbers take `dtype_of_lists`."""
    if isinstance(array, np.ndarray | np.generic | DeviceArray):
        return np.asarray(array)
    if hasattr(array, "__dlpack__"):
        try:
            return np.from_dlpack(array)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"cannot use this {type(array).__name__} through DLPack: {error}") from None
    if _holds_addresses(array):
        return np.array([0 if item is None else getattr(item, "address", item) for item in array], np.uint64)
    natural = np.asarray(array)
    if dtype_of_lists is None or not isinstance(array, int | float | complex | list | tuple):
        return natural
    if natural.dtype.kind in "fc" and dtype_of_lists.kind in "iub":
        raise TypeError(f"{natural.dtype} values cannot be stored as {dtype_of_lists}")
    try:
        return np.asarray(array, dtype_of_lists)
    except OverflowError as error:
        raise ValueError(str(error)) from None


def _holds_addresses(array: object) -> bool:
    """Whether it is a table of device functions."""
    return isinstance(array, list | tuple) and any(isinstance(item, DeviceFunction) for item in array)


def _plain_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype.hasobject or not dtype.isnative or not dtype.itemsize:
        raise TypeError(f"device memory holds plain data in this machine's byte order, not {dtype!r}")
    return dtype


def _is_c_contiguous(shape: tuple[int, ...], strides: tuple[int, ...] | None, itemsize: int) -> bool:
    if strides is None or 0 in shape:
        return True
    return all(n == 1 or strides[axis] == itemsize * math.prod(shape[axis + 1 :]) for axis, n in enumerate(shape))
