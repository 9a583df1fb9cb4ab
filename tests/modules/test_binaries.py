"""Programs that NVIDIA's nvcc and NVRTC build in their own way."""

import subprocess

import pytest

from cudaemu.toolchain.toolkit import tool, toolkit_libraries

MAIN = """
#include <cstdio>
extern __device__ int offset;
__device__ int shifted(int x);
static __device__ int own = 1;
__global__ void kernel() { printf("%d\\n", shifted(own) + offset); }
int main() {
    kernel<<<1, 1>>>();
    printf("%s\\n", cudaGetErrorName(cudaGetLastError()));
    cudaDeviceSynchronize();
}
"""
OTHER = """
__device__ int offset = 100;
static __device__ int own = 20;
__device__ int shifted(int x) { return x + own++; }
"""
NVRTC_CUBIN = """
#include <cuda.h>
#include <nvrtc.h>
#include <string>
int main() {
    nvrtcProgram program;
    nvrtcCreateProgram(&program, "extern \\"C\\" __global__ void k() { printf(\\"ran\\"); }", "k.cu", 0, 0, 0);
    const char* option = "-arch=sm_75";
    nvrtcCompileProgram(program, 1, &option);
    size_t size;
    nvrtcGetCUBINSize(program, &size);
    std::string cubin(size, 0);
    nvrtcGetCUBIN(program, cubin.data());
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    cuInit(0), cuCtxCreate(&context, 0, 0, 0);
    cuModuleLoadData(&module, cubin.data()), cuModuleGetFunction(&kernel, module, "k");
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0) || cuCtxSynchronize();
}
"""


@pytest.fixture
def stock_build(tmp_path, cli):
    def build_and_run(*flags):
        (tmp_path / "libcudart.so").symlink_to(toolkit_libraries() / "libcudart.so.13")
        command = [tool("nvcc"), *flags, "-cudart=shared", "-L.", f"-L{toolkit_libraries()}", "-o", "main"]
        subprocess.run(command, cwd=tmp_path, check=True)
        return cli("exec", "--device", "h100", "--", tmp_path / "main")

    return build_and_run


def test_compressed_relocatable_code_is_linked(stock_build, tmp_path):
    (tmp_path / "main.cu").write_text(MAIN)
    (tmp_path / "other.cu").write_text(OTHER)
    done = stock_build("-rdc=true", "-arch=sm_80", "main.cu", "other.cu")
    assert done.stdout == "cudaSuccess\n121\n", done.stderr


def test_a_program_without_ptx_is_told_how_to_rebuild(stock_build, tmp_path):
    (tmp_path / "main.cu").write_text(OTHER.replace("own", "other") + MAIN.replace("extern __device__ int offset;", ""))
    done = stock_build("-gencode=arch=compute_90,code=sm_90", "main.cu")
    assert (done.stdout, done.returncode) == ("cudaErrorNoKernelImageForDevice\n", 1)
    assert "only machine code for sm_90" in done.stderr


def test_a_cubin_from_nvrtc_runs(cli, tmp_path):
    (tmp_path / "main.cpp").write_text(NVRTC_CUBIN)
    done = cli("run", tmp_path / "main.cpp", "-lcuda", "-lnvrtc")
    assert (done.stdout, done.returncode) == ("ran", 0), done.stderr
