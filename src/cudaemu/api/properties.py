"""Which GPU is emulated, and what it says of itself."""

from __future__ import annotations

import enum
import os
from types import SimpleNamespace
from typing import TYPE_CHECKING

from cudaemu import _functions
from cudaemu.devices import DEVICE_VARIABLE, DeviceProfile, device_profile


def use_device(name: str) -> DeviceProfile:
    """Emulate the GPU `name` from now on, here and in child processes. Returns the profile that was in use.

    It sets the properties, the limits and the target of later compilations. Memory and modules stay.
    """
    previous, chosen = device_profile(), device_profile(name)
    _functions.use_profile(chosen.name)
    os.environ[DEVICE_VARIABLE] = chosen.name
    return previous


class _AttributeTable(enum.EnumType):
    if TYPE_CHECKING:

        def __getattr__(cls, name: str) -> cudaDeviceAttr: ...


class cudaDeviceAttr(enum.IntEnum, metaclass=_AttributeTable):
    """What `cudaDeviceGetAttribute` can be asked."""

    vars().update({f"cudaDevAttr{name}": number for name, number in _functions.attribute_numbers().items()})


class cudaDeviceProp(SimpleNamespace):
    """The name and every numeric field of the C structure. Its arrays are tuples."""

    name: str
    major: int
    minor: int
    multiProcessorCount: int
    totalGlobalMem: int
    warpSize: int
    maxThreadsPerBlock: int
    maxThreadsDim: tuple[int, int, int]
    maxGridSize: tuple[int, int, int]
    maxThreadsPerMultiProcessor: int
    maxBlocksPerMultiProcessor: int
    regsPerBlock: int
    regsPerMultiprocessor: int
    sharedMemPerBlock: int
    sharedMemPerBlockOptin: int
    sharedMemPerMultiprocessor: int
    reservedSharedMemPerBlock: int


def cudaGetDeviceProperties(device: int = 0) -> cudaDeviceProp:
    """The properties of the emulated GPU."""
    fields = {
        name: tuple(value) if len(value) > 1 else value[0] for name, value in _functions.properties(device).items()
    }
    return cudaDeviceProp(name=device_profile().product, **fields)


def cudaDeviceGetAttribute(attribute: cudaDeviceAttr, device: int = 0) -> int:
    """One attribute of the emulated GPU."""
    return _functions.attribute_of_device(attribute, device)
