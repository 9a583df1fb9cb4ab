"""What to do about compiler messages whose cause is not in the message."""

from __future__ import annotations

import re

from cudaemu.toolchain.vendor_libraries import refusal

# Names that CUDA 13 removed, and what replaces each.
_REMOVED_FUNCTIONS = {
    "cudaThreadSynchronize": "cudaDeviceSynchronize",
    "cudaThreadExit": "cudaDeviceReset",
    "cudaThreadGetLimit": "cudaDeviceGetLimit",
    "cudaThreadSetLimit": "cudaDeviceSetLimit",
    "cudaThreadGetCacheConfig": "cudaDeviceGetCacheConfig",
    "cudaThreadSetCacheConfig": "cudaDeviceSetCacheConfig",
    "cudaLaunchCooperativeKernelMultiDevice": "cudaLaunchCooperativeKernel on each device",
    "cudaConfigureCall": "cudaLaunchKernel",
    "cudaSetupArgument": "cudaLaunchKernel",
    "cudaLaunch": "cudaLaunchKernel",
    "cudaBindTexture": "cudaCreateTextureObject",
    "cudaBindTexture2D": "cudaCreateTextureObject",
    "cudaBindTextureToArray": "cudaCreateTextureObject",
    "cudaUnbindTexture": "cudaDestroyTextureObject",
    "cudaBindSurfaceToArray": "cudaCreateSurfaceObject",
    "__shfl": "__shfl_sync",
    "__shfl_up": "__shfl_up_sync",
    "__shfl_down": "__shfl_down_sync",
    "__shfl_xor": "__shfl_xor_sync",
}
_REMOVED_PROPERTIES = {
    "clockRate": "cudaDevAttrClockRate",
    "memoryClockRate": "cudaDevAttrMemoryClockRate",
    "computeMode": "cudaDevAttrComputeMode",
    "deviceOverlap": "cudaDevAttrGpuOverlap",
    "kernelExecTimeoutEnabled": "cudaDevAttrKernelExecTimeout",
    "singleToDoublePrecisionPerfRatio": "cudaDevAttrSingleToDoublePrecisionPerfRatio",
}
_VENDOR_LIBRARIES = "cufft|cusparse|cusolver|cudnn|cutensor|cufile|nccl|npp|nvjpeg|nvml|nvidia-ml"

# A pattern in the compiler's output, and advice that may use its groups.
_ADVICE = [
    *(
        (rf"""identifier "{old}" is undefined|['‘]{old}['’] was not declared""", f"CUDA 13 has no {old}: use {new}")  # noqa: RUF001
        for old, new in _REMOVED_FUNCTIONS.items()
    ),
    *(
        (
            rf"cudaDeviceProp.* has no member (?:named )?.{field}\b",
            f"CUDA 13 has no cudaDeviceProp::{field}: use cudaDeviceGetAttribute with {attribute}",
        )
        for field, attribute in _REMOVED_PROPERTIES.items()
    ),
    (r"curand\w*\.h: No such file", "the cuRAND headers are an extra: pip install 'cudaemu[curand]'"),
    (r"cublas\w*\.h: No such file", "cuBLAS is an extra: pip install 'cudaemu[cublas]'"),
    (
        r"nvToolsExt\.h: No such file|cannot find -lnvToolsExt",
        "CUDA 13 has only NVTX 3: include <nvtx3/nvToolsExt.h>, and link nothing",
    ),
    (rf"(?:cannot find -l|fatal error: )({_VENDOR_LIBRARIES})", refusal(r"\1")),
    (r"undefined reference to .main'", "a program needs a main function; kernels alone can be launched from Python"),
    (r"Don't know what to do with '(.*)'", r"nvcc goes by a file's extension, in lower case: if \1 is CUDA, add -x cu"),
    (r"(?:gcc|g\+\+): (?:No such file|not found)", "nvcc needs a host compiler: install g++"),
]


def advise(output: str) -> str:
    """Lines to add to the `output` of a failed build; empty if there is nothing to add."""
    matches = ((re.search(pattern, output), advice) for pattern, advice in _ADVICE)
    return "".join(f"cudaemu: {match.expand(advice)}\n" for match, advice in matches if match)
