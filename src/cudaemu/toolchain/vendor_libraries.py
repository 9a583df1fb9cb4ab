"""NVIDIA's closed libraries that cudaemu does not emulate.

Builds often name them without calling them, and CMake refuses to configure a project if any target's library is
missing. So each is there as a linker script, which fails the link only of a program that calls into it.
"""

from __future__ import annotations

# By the name that -l takes: the calls that every use of the library starts with.
_FIRST_CALLS = {
    "cufft": "cufftCreate cufftPlan1d cufftPlan2d cufftPlan3d cufftPlanMany",
    "curand": "curandCreateGenerator curandCreateGeneratorHost curandGetDirectionVectors32 curandGetDirectionVectors64",
    "cusolver": "cusolverDnCreate cusolverSpCreate cusolverRfCreate",
    "cusparse": "cusparseCreate",
    "nvJitLink": "__nvJitLinkCreate_13_0",  # What it makes is machine code.
    "nvjpeg": "nvjpegCreate nvjpegCreateEx nvjpegCreateSimple",
    "nppc": "nppGetLibVersion",
    "npps": "nppsMalloc_8u nppsMalloc_32f",
    "nppisu": "nppiMalloc_8u_C1 nppiMalloc_32f_C1",
    **dict.fromkeys(["nppial", "nppicc", "nppidei", "nppif", "nppig", "nppim", "nppist", "nppitc"], ""),
}
VENDOR_LIBRARIES = tuple(_FIRST_CALLS)


def refusal(name: str) -> str:
    return f"{name} is one of NVIDIA's closed libraries, which need a real GPU: cudaemu does not emulate it"


def linker_script(name: str) -> str:
    """ld evaluates a PROVIDE only if the program needs its symbol."""
    refuse = f'ASSERT(0, "cudaemu: {refusal(name)}")'
    return f"/* {name} */\n" + "".join(f"PROVIDE({call} = {refuse});\n" for call in _FIRST_CALLS[name].split())
