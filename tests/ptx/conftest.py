import subprocess

import pytest

from cudaemu.toolchain.toolkit import tool

SOURCE = b"""
__device__ int table[4] = {1, 2, 3, 4};
__device__ int *cursor = table + 1;
__constant__ float scale = 0.5f;
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ int (*operation)(int) = twice;
__device__ int fetch(const int *values) {
    return values[threadIdx.x];
}
extern "C" __global__ void __launch_bounds__(64) kernel(int *out, float2 pair) {
    __shared__ int tile[64];
    tile[threadIdx.x] = operation(fetch(cursor));
    __syncthreads();
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %0, WARP_SZ; @p trap; }" ::"r"(tile[1]));
    *out = __shfl_sync(~0u, tile[0], 1) * scale + pair.y;
}
"""


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """One program, in each form that NVIDIA's tools give it."""
    folder = tmp_path_factory.mktemp("images")
    (folder / "kernel.cu").write_bytes(SOURCE)

    def make(name, program, *arguments):
        subprocess.run([tool(program), *arguments], cwd=folder, check=True)
        return (folder / name).read_bytes()

    def fatbin(*arguments):
        return make("fatbin", "fatbinary", "--create=fatbin", *arguments)

    ptx = "--image3=kind=ptx,sm=90,file=ptx"
    return {
        "ptx": make("ptx", "nvcc", "-ptx", "-arch=compute_90", "-lineinfo", "kernel.cu", "-o", "ptx"),
        "bare cubin": make("bare", "nvcc", "-cubin", "-arch=sm_90", "kernel.cu", "-o", "bare"),
        "cubin": make("cubin", "ptxas", "-arch=sm_90", "-lineinfo", "ptx", "-o", "cubin"),
        "plain fatbin": fatbin("-compress-mode=none", ptx),
        "lz4 fatbin": fatbin("-compress-mode=speed", ptx),
        "zstd fatbin": fatbin("-compress-mode=size", ptx),
        "fatbin of a cubin": fatbin("--image3=kind=elf,sm=90,file=cubin"),
        "fatbin of a bare cubin": fatbin("--image3=kind=elf,sm=90,file=bare"),
    }
