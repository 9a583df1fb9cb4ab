"""A kernel's attributes: what the GPU's compiler gave it, and what a program may set."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import NamedTuple

from cudaemu import _functions
from cudaemu.api.errors import CudaError, cudaError_t
from cudaemu.api.function_pointers import DeviceFunction
from cudaemu.api.kernels import Kernel


class cudaFuncAttribute(enum.IntEnum):
    """What `cudaFuncSetAttribute` can be given."""

    cudaFuncAttributeMaxDynamicSharedMemorySize = 8
    cudaFuncAttributePreferredSharedMemoryCarveout = 9
    cudaFuncAttributeClusterDimMustBeSet = 10
    cudaFuncAttributeRequiredClusterWidth = 11
    cudaFuncAttributeRequiredClusterHeight = 12
    cudaFuncAttributeRequiredClusterDepth = 13
    cudaFuncAttributeNonPortableClusterSizeAllowed = 14
    cudaFuncAttributeClusterSchedulingPolicyPreference = 15


class cudaFuncCache(enum.IntEnum):
    """How a multiprocessor should divide its memory between shared memory and the L1 cache."""

    cudaFuncCachePreferNone = 0
    cudaFuncCachePreferShared = 1
    cudaFuncCachePreferL1 = 2
    cudaFuncCachePreferEqual = 3


class cudaSharedCarveout(enum.IntEnum):
    """Names for some values of cudaFuncAttributePreferredSharedMemoryCarveout, which is a percentage."""

    cudaSharedmemCarveoutDefault = -1
    cudaSharedmemCarveoutMaxShared = 100
    cudaSharedmemCarveoutMaxL1 = 0


class cudaClusterSchedulingPolicy(enum.IntEnum):
    """The values of cudaFuncAttributeClusterSchedulingPolicyPreference."""

    cudaClusterSchedulingPolicyDefault = 0
    cudaClusterSchedulingPolicySpread = 1
    cudaClusterSchedulingPolicyLoadBalancing = 2


@dataclass(frozen=True, slots=True)
class cudaFuncAttributes:
    """The fields of the C structure, as they were when `cudaFuncGetAttributes` was called."""

    sharedSizeBytes: int
    """The static shared memory of each block."""
    constSizeBytes: int
    """All the `__constant__` data of the module, whether or not this kernel uses it."""
    localSizeBytes: int
    """Each thread's stack: arrays that it indexes, its callees' frames, and spilled registers."""
    maxThreadsPerBlock: int
    """The largest block that its registers and launch bounds allow."""
    numRegs: int
    ptxVersion: int
    """The architecture that the PTX targets, such as 90."""
    binaryVersion: int
    """The architecture of the device."""
    cacheModeCA: int
    maxDynamicSharedSizeBytes: int
    preferredShmemCarveout: int
    clusterDimMustBeSet: int
    requiredClusterWidth: int
    requiredClusterHeight: int
    requiredClusterDepth: int
    clusterSchedulingPolicyPreference: int
    nonPortableClusterSizeAllowed: int


class ParamInfo(NamedTuple):
    """Where a parameter lies among a kernel's parameters, in bytes."""

    offset: int
    size: int


def cudaFuncGetAttributes(kernel: Kernel) -> cudaFuncAttributes:
    """The kernel's attributes on the emulated GPU. The first call for a kernel runs ptxas, unless that is cached."""
    return cudaFuncAttributes(**_functions.get_attributes(kernel))


def cudaFuncSetAttribute(kernel: Kernel, attribute: cudaFuncAttribute, value: int) -> None:
    """Set an attribute, for later launches and occupancy queries."""
    _functions.set_attribute(kernel, attribute, value)


def cudaFuncSetCacheConfig(kernel: Kernel, config: cudaFuncCache) -> None:
    """Set the kernel's cache preference. It wins over the device's, and a carveout wins over both."""
    _functions.set_cache(kernel, config)


def reset_function_attributes() -> None:
    """Undo every `cudaFuncSetAttribute` and `cudaFuncSetCacheConfig`. As on a GPU, `cudaDeviceReset` does not."""
    _functions.reset_attributes()


def cudaDeviceSetCacheConfig(config: cudaFuncCache) -> None:
    """Set the cache preference of the kernels that have none of their own."""
    _functions.set_device_cache(config)


def cudaDeviceGetCacheConfig() -> cudaFuncCache:
    """The cache preference of the kernels that have none of their own."""
    return cudaFuncCache(_functions.get_device_cache())


def cudaFuncGetName(kernel: Kernel) -> str:
    """The kernel's mangled name."""
    if not isinstance(kernel, Kernel):
        raise not_a_kernel(kernel)
    return kernel.mangled_name


def cudaFuncGetParamInfo(kernel: Kernel, index: int) -> ParamInfo:
    """The offset and size of the kernel's parameter number `index`."""
    parameters = _functions.parameter_layout(kernel)
    if not 0 <= index < len(parameters):
        raise CudaError(cudaError_t.cudaErrorInvalidValue, f"{kernel.signature} has no parameter {index}")
    return ParamInfo(*parameters[index])


def not_a_kernel(given: object) -> CudaError:
    """The GPU's error for a call that wants a kernel, and the fix."""
    if given is None:
        return CudaError(cudaError_t.cudaErrorInvalidDeviceFunction, "the kernel is None")
    if isinstance(given, str | bytes):
        name = given if isinstance(given, str) else given.decode(errors="replace")
        advice = f"{name!r} is a string, and CUDA does not find kernels by name: pass the kernel, module[{name!r}]"
    elif isinstance(given, DeviceFunction):
        advice = f"{given.name} is a __device__ function, and only kernels have attributes: pass one that calls it"
    else:
        advice = f"{given!r} is not a kernel: pass module[name], without a launch shape"
    return CudaError(cudaError_t.cudaErrorInvalidResourceHandle, advice)
