"""The Python facade over the runtime. `import cudaemu` offers every name that is listed here."""

from cudaemu._core import Launcher
from cudaemu.api.arrays import DeviceArray, as_device_array, device_array, to_device
from cudaemu.api.device import Event, Stream, cudaDeviceReset, cudaDeviceSynchronize
from cudaemu.api.errors import CudaError, cudaError_t, cudaGetErrorName, cudaGetErrorString
from cudaemu.api.function_pointers import DeviceFunction
from cudaemu.api.kernels import Kernel
from cudaemu.api.modules import Module, compile, load
from cudaemu.api.symbols import Symbol, cudaMemcpyFromSymbol, cudaMemcpyToSymbol
from cudaemu.clients.installation import install
from cudaemu.toolchain.errors import CompileError

__all__ = [
    "CompileError",
    "CudaError",
    "DeviceArray",
    "DeviceFunction",
    "Event",
    "Kernel",
    "Launcher",
    "Module",
    "Stream",
    "Symbol",
    "as_device_array",
    "compile",
    "cudaDeviceReset",
    "cudaDeviceSynchronize",
    "cudaError_t",
    "cudaGetErrorName",
    "cudaGetErrorString",
    "cudaMemcpyFromSymbol",
    "cudaMemcpyToSymbol",
    "device_array",
    "install",
    "load",
    "to_device",
]
