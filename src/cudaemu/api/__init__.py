"""The Python facade over the runtime. `import cudaemu` offers every name that is listed here."""

from cudaemu._core import Launcher
from cudaemu.api.arrays import DeviceArray, as_device_array, device_array, to_device
from cudaemu.api.attributes import (
    ParamInfo,
    cudaClusterSchedulingPolicy,
    cudaDeviceGetCacheConfig,
    cudaDeviceSetCacheConfig,
    cudaFuncAttribute,
    cudaFuncAttributes,
    cudaFuncCache,
    cudaFuncGetAttributes,
    cudaFuncGetName,
    cudaFuncGetParamInfo,
    cudaFuncSetAttribute,
    cudaFuncSetCacheConfig,
    cudaSharedCarveout,
    reset_function_attributes,
)
from cudaemu.api.checking import CheckError, Finding, check
from cudaemu.api.device import Event, Stream, cudaDeviceReset, cudaDeviceSynchronize
from cudaemu.api.errors import CudaError, cudaError_t, cudaGetErrorName, cudaGetErrorString
from cudaemu.api.function_pointers import DeviceFunction
from cudaemu.api.kernels import Kernel
from cudaemu.api.modules import Module, compile, load
from cudaemu.api.occupancy_advice import OccupancyReport, occupancy_report
from cudaemu.api.occupancy_calls import (
    SuggestedLaunch,
    cudaOccupancyAvailableDynamicSMemPerBlock,
    cudaOccupancyDefault,
    cudaOccupancyDisableCachingOverride,
    cudaOccupancyMaxActiveBlocksPerMultiprocessor,
    cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    cudaOccupancyMaxActiveClusters,
    cudaOccupancyMaxPotentialBlockSize,
    cudaOccupancyMaxPotentialBlockSizeVariableSMem,
    cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags,
    cudaOccupancyMaxPotentialBlockSizeWithFlags,
    cudaOccupancyMaxPotentialClusterSize,
)
from cudaemu.api.occupancy_sweep import Limiter, Occupancy, occupancy
from cudaemu.api.properties import (
    cudaDeviceAttr,
    cudaDeviceGetAttribute,
    cudaDeviceProp,
    cudaGetDeviceProperties,
    use_device,
)
from cudaemu.api.symbols import Symbol, cudaMemcpyFromSymbol, cudaMemcpyToSymbol
from cudaemu.clients.installation import install
from cudaemu.devices import DeviceProfile, device_profile, device_profiles
from cudaemu.toolchain.errors import CompileError

__all__ = [
    "CheckError",
    "CompileError",
    "CudaError",
    "DeviceArray",
    "DeviceFunction",
    "DeviceProfile",
    "Event",
    "Finding",
    "Kernel",
    "Launcher",
    "Limiter",
    "Module",
    "Occupancy",
    "OccupancyReport",
    "ParamInfo",
    "Stream",
    "SuggestedLaunch",
    "Symbol",
    "as_device_array",
    "check",
    "compile",
    "cudaClusterSchedulingPolicy",
    "cudaDeviceAttr",
    "cudaDeviceGetAttribute",
    "cudaDeviceGetCacheConfig",
    "cudaDeviceProp",
    "cudaDeviceReset",
    "cudaDeviceSetCacheConfig",
    "cudaDeviceSynchronize",
    "cudaError_t",
    "cudaFuncAttribute",
    "cudaFuncAttributes",
    "cudaFuncCache",
    "cudaFuncGetAttributes",
    "cudaFuncGetName",
    "cudaFuncGetParamInfo",
    "cudaFuncSetAttribute",
    "cudaFuncSetCacheConfig",
    "cudaGetDeviceProperties",
    "cudaGetErrorName",
    "cudaGetErrorString",
    "cudaMemcpyFromSymbol",
    "cudaMemcpyToSymbol",
    "cudaOccupancyAvailableDynamicSMemPerBlock",
    "cudaOccupancyDefault",
    "cudaOccupancyDisableCachingOverride",
    "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
    "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    "cudaOccupancyMaxActiveClusters",
    "cudaOccupancyMaxPotentialBlockSize",
    "cudaOccupancyMaxPotentialBlockSizeVariableSMem",
    "cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags",
    "cudaOccupancyMaxPotentialBlockSizeWithFlags",
    "cudaOccupancyMaxPotentialClusterSize",
    "cudaSharedCarveout",
    "device_array",
    "device_profile",
    "device_profiles",
    "install",
    "load",
    "occupancy",
    "occupancy_report",
    "reset_function_attributes",
    "to_device",
    "use_device",
]
